"""What servers say about their models."""

import re
from typing import Any

from msgspec import Struct

from nodwyn.models.protocols.values import count, dig, listed
from nodwyn.text import well_formed

NO_TRUNCATION_SINCE = (0, 12, 6)  # the first Ollama that can be told not to cut a prompt


class OfferedModel(Struct, frozen=True):
    id: str
    num_ctx: int | None = None


class OllamaModel(Struct, frozen=True):
    trained: int | None  # the largest context that Ollama will give it
    preset: int | None  # the num_ctx in its Modelfile
    capabilities: tuple[str, ...]


def offered_models(document: Any) -> list[OfferedModel] | None:
    """The models in any server's list, or None if this is no such list."""
    entries = _entries(document)
    if entries is None:
        return None
    found = {}
    for entry in entries:
        if isinstance(id := dig(entry, "id") or dig(entry, "name"), str):
            found[id] = OfferedModel(well_formed(id), _context(entry))
    return list(found.values())


def maker(document: Any) -> str | None:
    """Which program wrote this /models list, where that matters."""
    owners = [dig(entry, "owned_by") for entry in _entries(document) or ()]
    known = {"llamacpp": "llama.cpp", "organization_owner": "LM Studio", "library": "Ollama"}
    return next((name for owner, name in known.items() if owner in owners), None)


def llama_context(props: Any) -> int | None:
    return count(dig(props, "default_generation_settings", "n_ctx")) or None


def ollama_model(shown: Any) -> OllamaModel:
    info = dig(shown, "model_info")
    trained = count(dig(info, f"{dig(info, 'general.architecture')}.context_length"))
    preset = re.search(r"^num_ctx\s+([0-9]{1,9})\b", str(dig(shown, "parameters")), re.MULTILINE)
    able = tuple(name for name in listed(dig(shown, "capabilities")) if isinstance(name, str))
    return OllamaModel(trained or None, (int(preset[1]) or None) if preset else None, able)


def ollama_cuts_prompts(version: Any) -> bool:
    found = re.match(r"([0-9]{1,6})\.([0-9]{1,6})\.([0-9]{1,6})", str(dig(version, "version")))
    # A build from source, and Ollama's hosted service, say 0.0.0.
    return found is not None and (0, 0, 0) < tuple(map(int, found.groups())) < NO_TRUNCATION_SINCE


def _entries(document: Any) -> list[Any] | None:
    for key in ("data", "models"):
        if isinstance(document, dict) and key in document:
            return listed(document[key])  # Ollama with no models says null
    return document if isinstance(document, list) else None


def _context(entry: dict[str, Any]) -> int | None:
    # llama.cpp's meta.n_ctx_train is not the size in force.
    keys = ("context_length", "max_model_len", "context_window", "max_context_length")
    loaded = (entry.get("loaded_context_length"), dig(entry, "meta", "n_ctx"))
    return count(*loaded, *map(entry.get, keys)) or None
