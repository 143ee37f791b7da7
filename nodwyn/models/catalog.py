"""Asks servers about their models: which they offer, how large a context, and whether they see."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import trio
from msgspec import Struct

from nodwyn.config.schema import CONTROL, Model, Server
from nodwyn.egress.door import Door, Record
from nodwyn.errors import ConfigError, ModelError, NodwynError, Refused
from nodwyn.log.events import EgressCheck
from nodwyn.models.exchange import MAX_ERROR_BYTES, outbound
from nodwyn.models.protocols.failures import Failures
from nodwyn.models.protocols.listings import Description
from nodwyn.models.protocols.listings import OfferedModel as OfferedModel
from nodwyn.models.protocols.table import protocol_for
from nodwyn.models.protocols.values import dig, parse
from nodwyn.protocol_table import PROTOCOLS
from nodwyn.text import did_you_mean

# Limit on the wait for a server's list of models: an error, or an unknown context size.
LOOKUP_SECONDS = 10
# Limit on one page of a server's list of models: an error, or an unknown context size.
MAX_LISTING_BYTES = 16 * 2**20
SMALL_CONTEXT = 4096  # below it, the default prompt and tools leave little room for a task


class Facts(Struct, frozen=True):
    num_ctx: int | None
    vision: bool
    note: str | None = None  # how the context was found, unless the config simply gave it
    output_limit: int | None = None
    thinking_modes: tuple[str, ...] | None = None
    cuts_silently: bool = False  # the server would cut a prompt that is too long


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
        self._described: dict[object, Description] = {}

    async def facts(self, model: Model, record: Record) -> Facts:
        """The config's word comes first. What a server has answered is remembered."""
        protocol = protocol_for(model.provider)
        if model.num_ctx and not protocol.describes_always:
            return Facts(model.num_ctx, bool(model.vision))
        if model.identity not in self._described:
            try:
                self._described[model.identity] = await self._describe(model, record)
            except (ModelError, Refused) as error:  # the request itself will say what is wrong
                if protocol.needs_context and not model.num_ctx:
                    raise
                if error.kind in ("unreachable", "auth", "key"):  # its list may yet give a size
                    return Facts(model.num_ctx, bool(model.vision))
                if error.kind == "request" and not protocol.needs_context:  # it keeps no list
                    self._described[model.identity] = Description()
        described = self._described.get(model.identity, Description())
        if described.native_provider and not model.num_ctx:
            self.forget(model)
            raise ConfigError(_not_native(model, described.native_provider))
        context, note = protocol.context(model.model, model.num_ctx, described)
        note = " ".join(filter(None, (note, described.cutting))) or None
        entry = described.entry or OfferedModel(model.model)
        sees = {model.vision, entry.vision} - {None} == {True}
        cuts = bool(described.cutting)
        return Facts(context, sees, note, entry.max_output, entry.thinking_modes, cuts)

    def forget(self, model: Model) -> None:
        self._described.pop(model.identity, None)

    async def offered(self, server: Server) -> Offered:
        try:
            lookup = _Lookup(self._door, server, unrecorded)
            models = await lookup.protocol.models(lookup, server.url)
        except NodwynError as error:
            return Offered([], str(error))
        return Offered(sorted(models, key=lambda model: model.id))

    async def status(self, model: Model) -> Status:
        """Whether the model's server answers and has it. No tokens are spent."""
        try:
            return _status(model, await self._describe(model, unrecorded))
        except NodwynError as error:
            # A key may be good for asking, and not for listing.
            is_withheld = error.kind in ("request", "auth")
            can_do_without = not protocol_for(model.provider).needs_context
            return Status(False, str(error), is_doubtful=is_withheld and can_do_without)

    async def native_provider(self, server: Server) -> str | None:
        """The provider that suits this server better, if its list of models gives it away."""
        lookup = _Lookup(self._door, server, unrecorded)
        with suppress(NodwynError):
            return await lookup.protocol.native_provider(lookup, server.url)
        return None

    async def statuses(self, models: Sequence[Model]) -> list[Status]:
        found: dict[int, Status] = {}

        async def ask(place: int) -> None:
            found[place] = await self.status(models[place])

        async with trio.open_nursery() as nursery:
            for place in range(len(models)):
                nursery.start_soon(ask, place)
        return [found[place] for place in range(len(models))]

    async def _describe(self, model: Model, record: Record) -> Description:
        lookup = _Lookup(self._door, model, record)
        return await lookup.protocol.describe(lookup, model.url, model.model)


class _Lookup:
    """A protocol's questions to one server, through the door."""

    def __init__(self, door: Door, host: Model | Server, record: Record) -> None:
        self.protocol = protocol_for(host.provider)
        self._door, self._host, self._record = door, host, record

    async def get(self, url: str, body: bytes = b"") -> Any:
        protocol = self.protocol
        got = await self._door.fetch(
            outbound(protocol, url, body, protocol.headers, self._host.credential),
            self._record,
            timeout=LOOKUP_SECONDS,
            max_bytes=MAX_LISTING_BYTES,
        )
        failures, start = self._failures(url), got.body[:MAX_ERROR_BYTES]
        if got.status >= 300:
            raise failures.refusal(got.status, got.headers, start)
        try:
            document = parse(got.body)
        except ValueError:
            raise failures.nonsense(start) from None
        if dig(document, "error"):
            raise failures.reported(document)
        return document

    def nonsense(self, url: str, why: str) -> ModelError:
        return self._failures(url).nonsense(why.encode())

    def _failures(self, url: str) -> Failures:
        model = self._host.model if isinstance(self._host, Model) else ""
        return self.protocol.failures(url, model, self._door.redactor.redact)


def unrecorded(check: EgressCheck) -> None:
    """Listings, statuses and trials belong to no session."""


def _not_native(model: Model, provider: str) -> str:
    return (
        f"{model.url} is {PROTOCOLS[provider].title}, which cuts long prompts there without saying "
        f'so. Set provider = "{provider}"; or set num_ctx to the context that the server really '
        "gives"
    )


def _status(model: Model, described: Description) -> Status:
    state, entry = described.state, described.entry
    if entry is None:
        near = did_you_mean(model.model, described.others)
        detail = f"the server answers, but does not list {model.model}{near}"
        return Status(False, detail, is_doubtful=True)
    if described.cutting:
        return Status(False, described.cutting)
    if (native := described.native_provider) and not model.num_ctx:
        return Status(False, _not_native(model, native))
    if native:
        title = PROTOCOLS[native].title
        return _but(state, f'{title} cuts long prompts here; set provider = "{native}"')
    if not described.takes_tools:
        way_out = "; `--strategy small` suits it" if model.name == CONTROL else ""
        return _but(state, f"it cannot call tools{way_out}")
    context, _ = protocol_for(model.provider).context(model.model, model.num_ctx, described)
    if context is None:
        return _but(state, "the server gives no context size; set num_ctx")
    if entry.num_ctx and entry.num_ctx < context:
        return _but(state, f"its context is {entry.num_ctx} tokens; lower num_ctx to that")
    if context < SMALL_CONTEXT:
        return _but(state, f"a context of {context} tokens leaves little room for a task")
    return Status(True, state)


def _but(state: str, doubt: str) -> Status:
    return Status(True, f"{state}, but {doubt}", is_doubtful=True)
