"""From a server's address, as people write it, to its endpoints."""

import re
from urllib.parse import urlsplit

_CHAT = "/chat/completions"
_API_ROOTS = {
    "openrouter.ai": "/api/v1",
    "api.groq.com": "/openai/v1",
    "generativelanguage.googleapis.com": "/v1beta/openai",
}


def openai_endpoint(url: str, path: str = _CHAT) -> str:
    """A bare host gets its usual root. A whole chat endpoint is taken at its word."""
    parts = urlsplit(url)
    root = parts.path.rstrip("/") or _API_ROOTS.get(parts.hostname or "", "/v1")
    return parts._replace(path=root.removesuffix(_CHAT) + path).geturl()


def native_endpoint(url: str, path: str) -> str:
    """An endpoint of the server's own API, which lies beside /v1."""
    parts = urlsplit(url)
    root = re.sub(rf"/(v1({_CHAT})?|api(/chat)?)$", "", parts.path.rstrip("/"))
    return parts._replace(path=root + path).geturl()
