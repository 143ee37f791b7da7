"""One client of the hub, over any transport that carries frames.

Requests start in the order in which they arrive, and run in the hub, so they outlive their
client. A quick method has finished before the next request for the same session starts, even
if it had to resume that session first. A slow method holds up nothing.
"""

import sys
import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar
from weakref import WeakValueDictionary

import msgspec
import trio
from msgspec import Raw, Struct, UnsetType

from nodwyn.daemon import wire
from nodwyn.daemon.hub import NOT_FORWARDED, Hub
from nodwyn.daemon.outbox import Outbox, Send, Subscription
from nodwyn.daemon.table import METHODS
from nodwyn.errors import NodwynError, Refused, first_cause
from nodwyn.log.events import Event, Via
from nodwyn.session.mentions import Completions
from nodwyn.text import did_you_mean

# Limit on calls under way on one connection: slow ones are refused, and quick ones still run.
MAX_CALLS_UNDER_WAY = 256

_LAST_WORDS_SECONDS = 5

Receive = Callable[[], Awaitable[bytes | None]]


async def serve_connection(
    hub: Hub,
    via: Via,
    receive: Receive,
    send: Send,
    *,
    joined: bool = False,
    device: str | None = None,
) -> None:
    """Serve one client until it leaves, stops reading, or the hub closes.

    `receive` gives None at the end. `send` raises trio.BrokenResourceError once the client has
    gone. With `joined`, one `send` may carry several frames, a line each.
    """
    connection = Connection(hub, via, device)
    try:
        with hub.serving(connection.outbox):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(connection.read, receive)
                try:
                    await connection.outbox.deliver(send, joined=joined)
                except (trio.BrokenResourceError, trio.ClosedResourceError):
                    connection.outbox.discard()
                    with trio.move_on_after(_LAST_WORDS_SECONDS):  # do what it asked before it left
                        await connection.left.wait()
                nursery.cancel_scope.cancel()
    finally:
        connection.close()


class Connection:
    """What a handler knows of its caller."""

    def __init__(self, hub: Hub, via: Via, device: str | None = None) -> None:
        self.hub = hub
        self.device = device  # the id of a paired device
        self.via = via
        self.outbox = Outbox()
        self.completions = Completions()
        self.left = trio.Event()  # set once no more requests can come
        self._subscriptions: dict[str, Subscription] = {}
        self._backlogs: list[tuple[Subscription, Sequence[Event]]] = []
        self._lanes: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._under_way = 0
        self._closed = False

    def subscribe(self, session_id: str, events: Sequence[Event], after: int) -> None:
        """Follow a session. What it has already logged is sent after the answer to this call."""
        self.unsubscribe(session_id)
        if not self._closed:
            subscription = Subscription(self.outbox, session_id, after)
            self._subscriptions[session_id] = subscription
            self._backlogs.append((subscription, events))

    def unsubscribe(self, session_id: str) -> None:
        if subscription := self._subscriptions.pop(session_id, None):
            subscription.active = False
            self.hub.unfollow(subscription)

    def close(self) -> None:
        self._closed = True
        self.left.set()
        self.outbox.discard()
        for session_id in list(self._subscriptions):
            self.unsubscribe(session_id)

    async def read(self, receive: Receive) -> None:
        while (frame := await receive()) is not None and not self.hub.closed:
            await self._accept(frame)
            await trio.lowlevel.checkpoint()  # a flood of requests must leave others their turn
        self.left.set()
        self._finish_if_done()

    async def _accept(self, frame: bytes) -> None:
        raw = None
        try:
            raw = wire.split(frame)
            request = raw if isinstance(raw, list) else wire.read_request(raw)
        except wire.Fault as fault:
            self._answer(wire.failure(wire.id_of(raw) if isinstance(raw, Raw) else None, fault))
            return
        if self._under_way < MAX_CALLS_UNDER_WAY:
            await self.hub.nursery.start(self._work, request)
        elif isinstance(request, list):
            self._answer(wire.failure(None, _too_many()))
        elif not _is_slow(request):  # such as the abort that would free the others
            await self._work(request)
        elif not isinstance(request.id, UnsetType):
            self._answer(wire.failure(request.id, _too_many()))

    async def _work(
        self,
        request: wire.Request | list[Raw],
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        self._under_way += 1
        task_status.started()
        try:
            if isinstance(request, list):
                self._answer(await self._perform_batch(request))
            else:
                self._answer(await self._perform_in_turn(request))
        finally:
            self._under_way -= 1
            self._finish_if_done()

    async def _perform_in_turn(self, request: wire.Request) -> bytes | None:
        lane = self._lanes.setdefault(_peek(request, _Aimed).id, trio.Lock())
        try:
            lane.acquire_nowait()  # with no checkpoint, so that quick answers keep their order
        except trio.WouldBlock:
            await lane.acquire()
        try:
            if not _is_slow(request):
                return await self._perform(request)
        finally:
            lane.release()
        return await self._perform(request)

    async def _perform_batch(self, batch: list[Raw]) -> bytes | None:
        answers: list[bytes | None] = []
        for raw in batch:
            if self._closed:  # a revoked device starts nothing more
                break
            try:
                answers.append(await self._perform(wire.read_request(raw)))
            except wire.Fault as fault:
                answers.append(wire.failure(wire.id_of(raw), fault))
            self._answer(None)  # a subscription cannot wait for the batch's slow calls
        return b"[%b]" % b",".join(filter(None, answers)) if any(answers) else None

    async def _perform(self, request: wire.Request) -> bytes | None:
        request_id = None if isinstance(request.id, UnsetType) else request.id
        try:
            answer = wire.success(request_id, await self._call(request))
        except Exception as raised:
            error = _explained(raised, request)
            answer = wire.failure(request_id, error, _without_key(str(error), request))
        return None if isinstance(request.id, UnsetType) else answer

    async def _call(self, request: wire.Request) -> object:
        method = METHODS.get(request.method)
        if method is None:
            name = request.method[:100]
            raise wire.Fault(
                wire.NO_SUCH_METHOD, f"no method {name!r}{did_you_mean(name, METHODS)}"
            )
        params = method.admit(self.via, request.params)
        if terminals := self.hub.terminals:
            answer = await terminals.forward(method.name, params, self.via, self.device)
            if answer is not NOT_FORWARDED:
                return answer
        return await method.handler(self, params)

    def _answer(self, frame: bytes | None) -> None:
        if frame:
            self.outbox.put(frame)
        while self._backlogs:
            subscription, events = self._backlogs.pop(0)
            if subscription.active:
                self.hub.follow(subscription, events)

    def _finish_if_done(self) -> None:
        """A client that has only stopped writing still gets its answers."""
        if self.left.is_set() and not self._under_way:
            self.outbox.finish()


def _is_slow(request: wire.Request) -> bool:
    return request.method in METHODS and METHODS[request.method].slow


def _too_many() -> Refused:
    return Refused(f"{MAX_CALLS_UNDER_WAY} of your calls are under way; wait for an answer")


def _explained(error: BaseException, request: wire.Request) -> NodwynError:
    error = first_cause(error)
    if isinstance(error, NodwynError):
        return error
    if isinstance(error, OSError):
        return NodwynError(str(error), kind="system")
    with suppress(OSError):  # the terminal that started the daemon may be gone
        print(_without_key("".join(traceback.format_exception(error)), request), file=sys.stderr)
    return NodwynError(
        f"{request.method} met a fault in nodwyn ({type(error).__name__}); "
        "the daemon's standard error has the trace",
        kind="internal",
    )


class _Aimed(Struct):
    id: str = ""


class _Keyed(Struct):
    key: str = ""


_Peeked = TypeVar("_Peeked", _Aimed, _Keyed)


def _peek(request: wire.Request, field: type[_Peeked]) -> _Peeked:
    """One parameter, however wrong the rest may be."""
    try:
        return msgspec.json.decode(request.params, type=field)
    except (msgspec.DecodeError, RecursionError):
        return field()


def _without_key(text: str, request: wire.Request) -> str:
    key = _peek(request, _Keyed).key.strip() if request.method.startswith("settings.") else ""
    return text.replace(key, "[key]").replace(repr(key)[1:-1], "[key]") if key else text
