"""What servers say about their models. The caller's `Lookup` does the asking."""

from contextlib import suppress
from typing import Any, Protocol
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from nodwyn.errors import ModelError
from nodwyn.models.protocols.addresses import native_endpoint
from nodwyn.models.protocols.values import amount, count, dig, listed
from nodwyn.text import well_formed

# Limit on the pages of a server's list of models: later ones are not read.
MAX_PAGES = 50

_MAKERS = {"llamacpp": "llama.cpp", "organization_owner": "LM Studio", "library": "Ollama"}
_PRICES = {
    "price_input": "prompt",
    "price_cached_input": "input_cache_read",
    "price_cache_write": "input_cache_write",
    "price_output": "completion",
}


class Lookup(Protocol):
    async def get(self, url: str, body: bytes = b"") -> Any:
        """The JSON at `url`. With a body, the request is a POST."""

    def nonsense(self, url: str, why: str) -> ModelError:
        """The error for an answer that is not of the kind expected."""


class OfferedModel(Struct, frozen=True, omit_defaults=True):
    """A model as its server lists it. Most servers give little more than the id."""

    id: str
    num_ctx: int | None = None
    max_output: int | None = None
    vision: bool | None = None
    efforts: tuple[str, ...] = ()
    thinking_modes: tuple[str, ...] | None = None
    prices: dict[str, float] = {}  # USD per million tokens, by their keys in config.toml


class Listing(Struct):
    models: list[OfferedModel]
    maker: str | None  # the program that wrote it, where that matters

    @property
    def native_provider(self) -> str | None:
        """Ollama cuts long prompts in silence on all endpoints but its own."""
        return "ollama" if self.maker == "Ollama" else None


class Description(Struct, frozen=True):
    """One model, as its server has it now."""

    entry: OfferedModel | None = None  # absent if it is not listed
    state: str = "listed"
    others: tuple[str, ...] = ()  # the ids that are listed
    preset: int | None = None  # the context that the server would give it unasked
    takes_tools: bool = True
    native_provider: str | None = None  # as a Listing's
    cutting: str | None = None  # if the server may cut a long prompt in silence: what to do


async def read_list(lookup: Lookup, url: str) -> Listing:
    entries, page_url = [], url
    for _ in range(MAX_PAGES):
        page = await lookup.get(page_url)
        if (found := _entries(page)) is None:
            raise lookup.nonsense(url, "its answer holds no list of models")
        entries += found
        if not (dig(page, "has_more") is True and isinstance(last := page.get("last_id"), str)):
            break
        page_url = f"{url}?limit=1000&after_id={quote(well_formed(last), safe='')}"
    models = {model.id: model for model in map(_offered, entries) if model}
    owners = [dig(entry, "owned_by") for entry in entries]
    maker = next((name for owner, name in _MAKERS.items() if owner in owners), None)
    return Listing(list(models.values()), maker)


async def describe(lookup: Lookup, server_url: str, list_url: str, model: str) -> Description:
    listing = await read_list(lookup, list_url)
    entry = _entry_for(model, listing)
    with suppress(ModelError):  # it is listed all the same
        if entry and listing.maker == "LM Studio":
            own = await read_list(lookup, native_endpoint(server_url, "/api/v0/models"))
            entry = _entry_for(model, own) or entry
        elif entry and listing.maker == "llama.cpp" and not entry.num_ctx:
            props = await lookup.get(native_endpoint(server_url, "/props"))
            context = count(dig(props, "default_generation_settings", "n_ctx"))
            entry = replace(entry, num_ctx=context or None)
    ids = tuple(other.id for other in listing.models)
    return Description(entry, others=ids, native_provider=listing.native_provider)


def _entry_for(id: str, listing: Listing) -> OfferedModel | None:
    by_id = {entry.id: entry for entry in listing.models}
    # As Gemini and Ollama list them, and without a routing suffix such as ":nitro".
    for spelling in (id, f"models/{id}", f"{id}:latest", id.partition(":")[0]):
        if spelling in by_id:
            return by_id[spelling]
    if listing.maker == "llama.cpp" and len(by_id) == 1:  # any name will do
        return listing.models[0]
    # An alias such as claude-haiku-4-5 is listed with its date.
    dated = (name for name in by_id if name[:-9] == id and name[-8:].isdigit())
    return by_id.get(max(dated, default=""))


def _entries(document: Any) -> list[Any] | None:
    for key in ("data", "models"):
        if isinstance(document, dict) and key in document:
            return listed(document[key])  # Ollama with no models says null
    return document if isinstance(document, list) else None


def _offered(entry: Any) -> OfferedModel | None:
    if not isinstance(id := dig(entry, "id") or dig(entry, "name"), str):
        return None
    # llama.cpp's meta.n_ctx_train is not the size in force.
    keys = ("context_length", "max_model_len", "context_window", "max_context_length")
    sizes = map(entry.get, (*keys, "max_input_tokens"))
    context = count(entry.get("loaded_context_length"), dig(entry, "meta", "n_ctx"), *sizes)
    longest = count(entry.get("max_tokens"), dig(entry, "top_provider", "max_completion_tokens"))
    able, takes = entry.get("capabilities"), listed(dig(entry, "architecture", "input_modalities"))
    sees = "image" in takes if takes else dig(able, "image_input", "supported")
    modes = dig(able, "thinking", "types")
    return OfferedModel(
        well_formed(id),
        context or None,
        longest or None,
        vision=sees if isinstance(sees, bool) else None,
        efforts=_supported(dig(able, "effort")),
        thinking_modes=None if modes is None else _supported(modes),
        prices=_prices(entry.get("pricing")),
    )


def _supported(choices: Any) -> tuple[str, ...]:
    names = choices if isinstance(choices, dict) else {}
    return tuple(well_formed(name) for name in names if dig(choices, name, "supported") is True)


def _prices(pricing: Any) -> dict[str, float]:
    """OpenRouter gives each as text, for one token."""
    prices = {}
    for key, theirs in _PRICES.items():
        with suppress(ValueError):
            if isinstance(text := dig(pricing, theirs), str) and amount(float(text)) is not None:
                prices[key] = round(float(text) * 1e6, 6)
    return prices
