"""Asks servers about their models: which they offer, how large a context, and whether they see."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import trio
from msgspec import Struct
from msgspec.json import encode

from nodwyn.config.schema import CONTROL, Model, Server
from nodwyn.egress.door import Door, Outbound, Record
from nodwyn.errors import ConfigError, ModelError, NodwynError, Refused
from nodwyn.log.events import EgressCheck
from nodwyn.models.exchange import JSON_HEADERS, MAX_ERROR_BYTES
from nodwyn.models.protocols import listings
from nodwyn.models.protocols.addresses import native_endpoint, openai_endpoint
from nodwyn.models.protocols.failures import Failures
from nodwyn.models.protocols.listings import OfferedModel as OfferedModel
from nodwyn.models.protocols.listings import OllamaModel
from nodwyn.models.protocols.values import dig, parse
from nodwyn.text import did_you_mean

LOOKUP_SECONDS = 10
MAX_LISTING_BYTES = 16 * 2**20
DEFAULT_OLLAMA_CONTEXT = 32768  # the trained size of a large model would not fit in memory
SMALL_CONTEXT = 4096  # below it, the default prompt and tools leave little room for a task

_OLD_OLLAMA = "This Ollama cuts a long prompt without saying so; upgrade it to 0.12.6 or later."


class Facts(Struct, frozen=True):
    num_ctx: int | None
    vision: bool
    note: str | None = None  # how the context was found, unless the config simply gave it


class Offered(Struct):
    models: list[OfferedModel]
    error: str | None = None  # why the server gave no list


class Status(Struct):
    ok: bool
    detail: str
    is_doubtful: bool = False  # if ok, `detail` has a warning; if not, it may answer all the same


class Catalog:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._contexts: dict[object, int | None] = {}
        self._shown: dict[object, tuple[OllamaModel, bool]] = {}  # and whether it cuts prompts

    async def facts(self, model: Model, record: Record) -> Facts:
        """The config's word comes first. What a server has answered is remembered."""
        if model.provider == "ollama":
            return await self._ollama_facts(model, record)
        if model.num_ctx:
            return Facts(model.num_ctx, bool(model.vision))
        if model.identity not in self._contexts:
            try:
                listing = await self._list(model, record)
                self._contexts[model.identity] = await self._context(model, *listing, record)
            except (ModelError, Refused) as error:  # the request itself will say what is wrong
                if error.kind == "request":  # it keeps no list
                    self._contexts[model.identity] = None
        if context := self._contexts.get(model.identity):
            note = f"{model.model} has a context of {context} tokens, by its server's model list."
        else:
            note = f"The server gives no context size for {model.model}; set the model's num_ctx."
        return Facts(context, bool(model.vision), note)

    def forget(self, model: Model) -> None:
        self._contexts.pop(model.identity, None)
        self._shown.pop(model.identity, None)

    async def offered(self, server: Server) -> Offered:
        try:
            models, _ = await self._list(server, unrecorded)
        except NodwynError as error:
            return Offered([], str(error))
        return Offered(sorted(models, key=lambda model: model.id))

    async def status(self, model: Model) -> Status:
        """Whether the model's server answers and has it. No tokens are spent."""
        try:
            if model.provider == "ollama":
                return _ollama_status(model, *await self._show(model, unrecorded))
            return await self._listed_status(model)
        except NodwynError as error:
            # A key may be good for asking, and not for listing.
            is_withheld = model.provider == "openai" and error.kind in ("request", "auth")
            return Status(False, str(error), is_doubtful=is_withheld)

    async def is_ollama(self, server: Server) -> bool:
        """Whether a chat-completions server is Ollama, by its list of models."""
        with suppress(NodwynError):
            return (await self._list(server, unrecorded))[1] == "Ollama"
        return False

    async def statuses(self, models: Sequence[Model]) -> list[Status]:
        found: dict[int, Status] = {}

        async def ask(place: int) -> None:
            found[place] = await self.status(models[place])

        async with trio.open_nursery() as nursery:
            for place in range(len(models)):
                nursery.start_soon(ask, place)
        return [found[place] for place in range(len(models))]

    async def _ollama_facts(self, model: Model, record: Record) -> Facts:
        if model.identity not in self._shown:
            try:
                self._shown[model.identity] = await self._show(model, record)
            except (ModelError, Refused):
                if not model.num_ctx:
                    raise
                return Facts(model.num_ctx, bool(model.vision))
        shown, cuts = self._shown[model.identity]
        context, note = _ollama_context(model, shown)
        if cuts:
            note = f"{note or ''} {_OLD_OLLAMA}".lstrip()
        return Facts(context, "vision" in shown.capabilities and model.vision is not False, note)

    async def _show(self, model: Model, record: Record) -> tuple[OllamaModel, bool]:
        url, version = native_endpoint(model.url, "/api/show"), None
        shown = await self._ask(model, url, record, encode({"model": model.model}))
        with suppress(ModelError):
            version = await self._ask(model, native_endpoint(model.url, "/api/version"), record)
        return listings.ollama_model(shown), listings.ollama_cuts_prompts(version)

    async def _listed_status(self, model: Model) -> Status:
        models, maker = await self._list(model, unrecorded)
        if _entry_for(model, models, maker) is None:
            near = did_you_mean(model.model, [entry.id for entry in models])
            detail = f"the server answers, but does not list {model.model}{near}"
            return Status(False, detail, is_doubtful=True)
        if maker == "Ollama" and model.num_ctx:
            return _but("listed", 'Ollama cuts long prompts here; set provider = "ollama"')
        offered = None
        with suppress(ModelError):
            offered = await self._context(model, models, maker, unrecorded)
        if offered and model.num_ctx and offered < model.num_ctx:
            return _but("listed", f"its context is {offered} tokens; lower num_ctx to that")
        return _sized("listed", model.num_ctx or offered)

    async def _context(
        self, model: Model, models: list[OfferedModel], maker: str | None, record: Record
    ) -> int | None:
        if maker == "LM Studio":
            url = native_endpoint(model.url, "/api/v0/models")
            models = listings.offered_models(await self._ask(model, url, record)) or []
        if maker == "Ollama":
            raise ConfigError(
                f"{model.url} is Ollama, which cuts long prompts there without saying so. Set "
                'provider = "ollama"; or set num_ctx to the context that the server really gives'
            )
        entry = _entry_for(model, models, maker)
        if maker == "llama.cpp" and not (entry and entry.num_ctx):
            props = await self._ask(model, native_endpoint(model.url, "/props"), record)
            return listings.llama_context(props)
        return entry.num_ctx if entry else None

    async def _list(
        self, host: Model | Server, record: Record
    ) -> tuple[list[OfferedModel], str | None]:
        if host.provider == "ollama":
            url = native_endpoint(host.url, "/api/tags")
        else:
            url = openai_endpoint(host.url, "/models")
        document = await self._ask(host, url, record)
        models = listings.offered_models(document)
        if models is None:
            raise self._failures(host, url).nonsense(b"its answer holds no list of models")
        maker = listings.maker(document)
        if host.provider == "ollama" and maker == "llama.cpp":  # some builds imitate the list
            raise self._failures(host, url).nonsense(b"it is llama.cpp")
        return models, maker

    async def _ask(self, host: Model | Server, url: str, record: Record, body: bytes = b"") -> Any:
        method, headers = ("POST", JSON_HEADERS) if body else ("GET", {})
        outbound = Outbound(method, url, body, headers, host.credential)
        got = await self._door.fetch(
            outbound, record, timeout=LOOKUP_SECONDS, max_bytes=MAX_LISTING_BYTES
        )
        failures, start = self._failures(host, url), got.body[:MAX_ERROR_BYTES]
        if got.status >= 300:
            raise failures.refusal(got.status, got.headers, start)
        try:
            document = parse(got.body)
        except ValueError:
            raise failures.nonsense(start) from None
        if dig(document, "error"):
            raise failures.reported(document)
        return document

    def _failures(self, host: Model | Server, url: str) -> Failures:
        model = host.model if isinstance(host, Model) else ""
        return Failures(host.provider, url, model, self._door.redactor.redact)


def unrecorded(check: EgressCheck) -> None:
    """Listings, statuses and trials belong to no session."""


def _ollama_context(model: Model, shown: OllamaModel) -> tuple[int, str | None]:
    wanted = model.num_ctx or shown.preset or DEFAULT_OLLAMA_CONTEXT
    context = min(wanted, shown.trained or wanted)  # Ollama would lower it without notice
    if context == model.num_ctx:
        return context, None
    if model.num_ctx:
        why = f"its trained size, rather than the num_ctx of {wanted}"
    elif context == shown.trained:
        why = "its trained size"
    else:
        why = f"{'from its Modelfile' if shown.preset else 'the default'}; num_ctx sets another"
    return context, f"{model.model} is given a context of {context} tokens: {why}."


def _ollama_status(model: Model, shown: OllamaModel, cuts: bool) -> Status:
    if cuts:
        return Status(False, _OLD_OLLAMA)
    if shown.capabilities and "tools" not in shown.capabilities:
        if model.name == CONTROL:
            return Status(False, "installed, but it cannot call tools; choose one that can")
        return _but("installed", "it cannot call tools")  # which a judge or a planner need not
    return _sized("installed", _ollama_context(model, shown)[0])


def _sized(state: str, context: int | None) -> Status:
    if context is None:
        return _but(state, "the server gives no context size; set num_ctx")
    if context < SMALL_CONTEXT:
        return _but(state, f"a context of {context} tokens leaves little room for a task")
    return Status(True, state)


def _but(state: str, doubt: str) -> Status:
    return Status(True, f"{state}, but {doubt}", is_doubtful=True)


def _entry_for(model: Model, models: list[OfferedModel], maker: str | None) -> OfferedModel | None:
    by_id = {entry.id: entry for entry in models}
    id = model.model
    # As Gemini and Ollama list them, and without a routing suffix such as ":nitro".
    for spelling in (id, f"models/{id}", f"{id}:latest", id.partition(":")[0]):
        if spelling in by_id:
            return by_id[spelling]
    return models[0] if maker == "llama.cpp" and len(models) == 1 else None  # any name will do
