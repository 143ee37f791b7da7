"""From a server's address, as people write it, to its endpoints."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

_ENDPOINT = r"/(chat/completions|responses|messages)$"
_API_ROOTS = {
    "openrouter.ai": "/api/v1",
    "api.groq.com": "/openai/v1",
    "generativelanguage.googleapis.com": "/v1beta/openai",
    "api.z.ai": "/api/paas/v4",
    "open.bigmodel.cn": "/api/paas/v4",
}
_AZURE = (".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com")


@lru_cache
def host_in(url: str) -> str:
    return urlsplit(url).hostname or ""


def api_endpoint(url: str, path: str) -> str:
    """A bare host gets its usual root. An address that ends in an endpoint gives the root."""
    parts, host = urlsplit(url), host_in(url)
    usual = "/openai/v1" if host.endswith(_AZURE) else _API_ROOTS.get(host, "/v1")
    root = re.sub(_ENDPOINT, "", parts.path.rstrip("/") or usual)
    return parts._replace(path=root + path).geturl()


def native_endpoint(url: str, path: str) -> str:
    """An endpoint of the server's own API, which lies beside /v1."""
    parts = urlsplit(url)
    root = re.sub(r"/(v1|api(/chat)?)$", "", re.sub(_ENDPOINT, "", parts.path.rstrip("/")))
    return parts._replace(path=root + path).geturl()
