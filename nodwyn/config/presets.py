"""The services that set-up offers by name. `init` and the console both show this table."""

import os

from msgspec import Struct

from nodwyn.config.load import base_url
from nodwyn.config.urls import join_host, origin_of, split_host
from nodwyn.errors import UsageError

OLLAMA_PORT = 11434
ANY_SERVER = "openai"  # the protocol that a server is taken to speak when nothing says otherwise


class Preset(Struct, frozen=True):
    name: str  # for --provider, and for the server's table and its key's class
    title: str
    provider: str
    url: str
    sees: bool = False  # its current models all take images, and its list does not say so


OLLAMA = Preset("ollama", "Ollama", "ollama", f"http://localhost:{OLLAMA_PORT}")
HOSTED = {
    preset.name: preset
    for preset in (
        Preset("openrouter", "OpenRouter", "openai", "https://openrouter.ai/api/v1"),
        Preset("openai", "OpenAI", "responses", "https://api.openai.com/v1", sees=True),
        Preset("anthropic", "Anthropic", "anthropic", "https://api.anthropic.com", sees=True),
        Preset(
            "gemini",
            "Gemini",
            "openai",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            sees=True,
        ),
        Preset("deepseek", "DeepSeek", "openai", "https://api.deepseek.com/v1"),
    )
}


def hosted_at(url: str) -> Preset | None:
    return next((one for one in HOSTED.values() if origin_of(one.url) == origin_of(url)), None)


def provider_at(url: str) -> str:
    """The protocol for an address that was given alone."""
    preset = hosted_at(url)
    is_its_root = preset and preset.url.removesuffix("/v1") == url.removesuffix("/v1")
    return preset.provider if preset and is_its_root else ANY_SERVER


def ollama_address() -> str:
    """As Ollama reads OLLAMA_HOST: its own port is the default only when no scheme is written."""
    given = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    try:
        if "://" in given:
            return base_url(given)
        dest, slash, path = given.partition("/")
        is_port_alone = not dest or (dest.startswith(":") and dest.count(":") == 1)
        host, port = split_host(f"localhost{dest}" if is_port_alone else dest)
        return base_url(f"http://{join_host(host, port or OLLAMA_PORT)}{slash}{path}")
    except UsageError as error:
        raise UsageError(f"OLLAMA_HOST: {error}") from None
