"""What a connection has yet to send, in the order in which it happened.

Logged events wait as ranges of their session's list and are encoded as they leave, so a client
that is far behind costs no memory. Adding never blocks: a slow client cannot slow a session.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence

import trio
from msgspec import Struct

from nodwyn.daemon import wire
from nodwyn.journal.journal import Item
from nodwyn.log.events import Event

# Limit on answers and live text that a client has not read: it is dropped.
MAX_BACKLOG_BYTES = 64 * 2**20
# Limit on a client that does not read: it is dropped.
MAX_STALL_SECONDS = 60

_BURST_BYTES = 2**16
_SPAN_BYTES = 100  # about what a waiting range occupies

Send = Callable[[bytes], Awaitable[None]]


class Subscription:
    """One connection's place in one session's log. It outlasts closing and resuming."""

    def __init__(self, outbox: "Outbox", session_id: str, after: int) -> None:
        self.session_id = session_id
        self.active = True
        self.outbox = outbox
        self._seq = after

    def catch_up(self, events: Sequence[Event]) -> None:
        if len(events) > self._seq:
            self.outbox.put_span(_Span(self, events, self._seq, len(events)))
            self._seq = len(events)

    def pass_on(self, item: Item) -> None:
        self.outbox.put(self.frame(item))

    def frame(self, item: Item) -> bytes:
        return wire.notification("session.event", {"id": self.session_id, "event": item})


class _Span(Struct):
    subscription: Subscription
    events: Sequence[Event]
    start: int
    end: int


class Outbox:
    def __init__(self) -> None:
        self._waiting: deque[bytes | _Span] = deque()
        self._backlog = 0
        self._finished = False
        self._stirred = trio.Event()
        self._scope = trio.CancelScope()

    def put(self, frame: bytes) -> None:
        self._add(frame, len(frame))

    def put_span(self, span: _Span) -> None:
        last = self._waiting[-1] if self._waiting else None
        if isinstance(last, _Span) and last.subscription is span.subscription:
            last.events, last.end = span.events, span.end
        else:
            self._add(span, _SPAN_BYTES)

    def finish(self) -> None:
        """Let `deliver` return once all that waits has been sent."""
        self._finished = True
        self._stirred.set()

    async def deliver(self, send: Send, *, joined: bool) -> None:
        """Send until finished, or until the client has stopped reading."""
        with self._scope:
            while self._waiting or not self._finished:
                if not self._waiting:
                    self._stirred = trio.Event()
                    await self._stirred.wait()
                    continue
                frames = self._take(_BURST_BYTES if joined else 1)
                self._scope.deadline = trio.current_time() + MAX_STALL_SECONDS
                await (send(b"\n".join(frames)) if frames else trio.lowlevel.checkpoint())
                self._scope.deadline = float("inf")

    def discard(self) -> None:
        self._scope.cancel()
        self._waiting.clear()

    def _add(self, entry: bytes | _Span, size: int) -> None:
        if self._backlog > MAX_BACKLOG_BYTES:
            self.discard()
        if not self._scope.cancel_called:
            self._waiting.append(entry)
            self._backlog += size
            self._stirred.set()

    def _take(self, room: int) -> list[bytes]:
        frames = []
        while self._waiting and room > 0:
            entry = self._waiting[0]
            if isinstance(entry, bytes):
                frame = entry
                self._waiting.popleft()
                self._backlog -= len(entry)
            elif entry.subscription.active and entry.start < entry.end:
                frame = entry.subscription.frame(entry.events[entry.start])
                entry.start += 1
            else:
                self._waiting.popleft()
                self._backlog -= _SPAN_BYTES
                continue
            frames.append(frame)
            room -= len(frame)
        return frames
