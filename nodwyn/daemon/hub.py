"""The sessions that one process holds open, and the clients that follow them.

A session that is not open is read from its log, with no lock and no interpreter. It is resumed
when something has to act on it.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

import trio
from msgspec import Struct

from nodwyn.daemon import memory, wire
from nodwyn.daemon.outbox import Outbox, Subscription
from nodwyn.daemon.views import SessionRow, row_of
from nodwyn.errors import Refused, UsageError
from nodwyn.journal.journal import Item
from nodwyn.log import events as ev
from nodwyn.log.index import resolve_id
from nodwyn.log.store import log_path, read_log
from nodwyn.services import Services
from nodwyn.session.session import Options, Session
from nodwyn.tools.project import project_scope

# Limit on sessions open in one daemon: opening another is refused.
MAX_OPEN_SESSIONS = 2000
# Limit on opening a session in the daemon: it is refused.
MAX_OPENING_SECONDS = 120

_FLUSH_SECONDS = 1
_TIDY_SECONDS = 0.5
_SETTLE_SECONDS = 0.02  # changes that come together are announced once
CHANGES_A_ROW = (ev.UserMsg, ev.Eval, ev.TurnEnd, ev.Confirm, ev.ConfirmAnswer, ev.SessionModel)


NOT_FORWARDED = object()


class Mirror(Struct):
    """A session that a terminal holds, as far as the daemon has heard."""

    events: list[ev.Event]
    row: SessionRow


class OtherProcesses(Protocol):
    """The daemon's way to the sessions that terminals hold. See `terminals.py`."""

    async def join(self, session_id: str) -> None: ...

    async def join_all(self) -> None: ...

    async def forward(
        self, name: str, params: Struct, via: ev.Via, device: str | None
    ) -> object: ...


@asynccontextmanager
async def open_hub(services: Services) -> AsyncIterator["Hub"]:
    async with trio.open_nursery() as nursery:
        hub = Hub(services, nursery)
        try:
            yield hub
        finally:
            await hub.aclose()
            nursery.cancel_scope.cancel()


class Hub:
    def __init__(self, services: Services, nursery: trio.Nursery) -> None:
        self.services = services
        self.paths = services.paths
        self.nursery = nursery
        self.closed = False  # and the nursery with it
        self.sessions: dict[str, Session] = {}
        self.options: dict[str, Options] = {}  # what each was opened with
        self.watchers: set[Outbox] = set()  # of the list of sessions
        self.editing = trio.Lock()  # of the settings: a key and its table are saved together
        self.terminals: OtherProcesses | None = None  # only in the daemon
        self.mirrors: dict[str, Mirror] = {}
        # In a terminal, this runs beside each session for as long as it is open.
        self.share: Callable[[Session], Awaitable[None]] | None = None
        self._sharing: dict[str, trio.CancelScope] = {}
        self._outboxes: set[Outbox] = set()
        self._followers: dict[str, set[Subscription]] = {}
        self._streaming: dict[str, dict[int, list[ev.Live]]] = {}  # by session, then request
        self._changed: dict[str, Session] = {}
        self._locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._opening: set[trio.CancelScope] = set()
        self._closings = self._tidied_at = 0
        self._stop = trio.Event()

    def stop(self) -> None:
        self._stop.set()
        for scope in self._opening:
            scope.cancel()

    async def stopped(self) -> None:
        await self._stop.wait()

    def resolve(self, name: str, repo: Path | None = None) -> str:
        """The id that an id, a prefix or `last` stands for."""
        if name in self.sessions:
            return name
        if name == "last" and repo is None:
            raise UsageError("`last` needs a project: give session.resume a repo, or use an id")
        return resolve_id(self.paths.sessions_dir, name, project_scope(repo or "/"))

    def has_log(self, session_id: str) -> bool:
        """A deferred session has none until it is used."""
        return log_path(self.paths.sessions_dir, session_id).exists()

    async def events(self, session_id: str) -> list[ev.Event]:
        if self.terminals:
            await self.terminals.join(session_id)
        if mirror := self.mirrors.get(session_id):
            return mirror.events
        if session_id not in self.sessions:
            path = log_path(self.paths.sessions_dir, session_id)
            events = await trio.to_thread.run_sync(read_log, path)
            if session_id not in self.sessions:
                return events
        return self.sessions[session_id].events

    async def create(self, options: Options) -> Session:
        return await self._open(partial(Session.create, self.services), options)

    async def resume(self, session_id: str, options: Options) -> Session:
        """The open session. `options` apply only if this is the call that opens it."""
        if session_id in self.sessions:
            return self.sessions[session_id]
        async with self._lock(session_id):
            if session_id in self.sessions:
                return self.sessions[session_id]
            return await self._open(partial(Session.resume, self.services, session_id), options)

    async def close(self, session_id: str, unless: Callable[[Session], bool] | None = None) -> None:
        """`unless` is asked at the last moment, so that no message can slip in after it."""
        async with self._lock(session_id):
            session = self.sessions.get(session_id)
            if session and not (unless and unless(session)):
                del self.sessions[session_id], self.options[session_id]
                await session.close()
                if sharing := self._sharing.pop(session_id, None):
                    sharing.cancel()
                self._announce(session)
                self._closings += 1
                self.nursery.start_soon(self._tidy_after, self._closings)

    async def aclose(self) -> None:
        """End every turn, then give the clients a moment to hear of it."""
        self.stop()
        with trio.CancelScope(shield=True):
            async with trio.open_nursery() as closing:
                for session_id in {*self.sessions, *self._locks}:
                    closing.start_soon(self.close, session_id)
            for outbox in self._outboxes:
                outbox.finish()
            with trio.move_on_after(_FLUSH_SECONDS):
                while self._outboxes:
                    await trio.sleep(0.005)
        self.closed = True

    @contextmanager
    def serving(self, outbox: Outbox) -> Iterator[None]:
        self._outboxes.add(outbox)
        try:
            yield
        finally:
            self._outboxes.discard(outbox)
            self.watchers.discard(outbox)

    def follow(self, subscription: Subscription, events: Sequence[ev.Event]) -> None:
        """Send what has been logged, then what has streamed of unfinished replies, then news."""
        self._followers.setdefault(subscription.session_id, set()).add(subscription)
        subscription.catch_up(events)
        for pieces in self._streaming.get(subscription.session_id, {}).values():
            text = "".join(piece.text for piece in pieces)
            thinking = "".join(piece.thinking for piece in pieces)
            subscription.pass_on(ev.Live(pieces[0].req, pieces[0].ctx, text, thinking))

    def unfollow(self, subscription: Subscription) -> None:
        followers = self._followers.get(subscription.session_id, set())
        followers.discard(subscription)
        if not followers:
            self._followers.pop(subscription.session_id, None)

    def subscribers(self, session_id: str) -> set[Outbox]:
        return {subscription.outbox for subscription in self._followers.get(session_id, ())}

    @property
    def has_audience(self) -> bool:
        return bool(self.watchers or self._followers)

    def row(self, session: Session) -> SessionRow:
        return row_of(session, is_open=self.sessions.get(session.id) is session)

    def _lock(self, session_id: str) -> trio.Lock:
        """Opening and closing one session take turns."""
        return self._locks.setdefault(session_id, trio.Lock())

    async def _open(
        self, begin: Callable[[Options], Awaitable[Session]], options: Options
    ) -> Session:
        if len(self.sessions) + len(self._opening) >= MAX_OPEN_SESSIONS:
            raise Refused(f"{MAX_OPEN_SESSIONS} sessions are open; close one with session.close")
        if not self._stop.is_set():
            with trio.move_on_after(MAX_OPENING_SECONDS) as scope:
                self._opening.add(scope)
                try:
                    session = await begin(options)
                finally:
                    self._opening.remove(scope)
                if not self._stop.is_set():
                    return self.hold(session, options)
                await session.close()
        if self._stop.is_set():
            raise Refused("the daemon is stopping; start it again, and resume", kind="stopping")
        raise Refused(
            f"the session did not open in {MAX_OPENING_SECONDS} seconds; "
            "look for an endless loop at the top level of a strategy file"
        )

    def hold(self, session: Session, options: Options) -> Session:
        self.sessions[session.id] = session
        self.options[session.id] = options
        session.listen(partial(self._relay, session))
        for subscription in self._followers.get(session.id, ()):
            subscription.catch_up(session.events)
        self._announce(session)
        if self.share:
            self._sharing[session.id] = scope = trio.CancelScope()
            self.nursery.start_soon(_run_within, scope, partial(self.share, session))
        return session

    async def _tidy_after(self, closing: int) -> None:
        """Tidying costs in proportion to what is open, so it waits for as many to have closed."""
        await trio.sleep(_TIDY_SECONDS)
        if closing == self._closings and closing - self._tidied_at >= len(self.sessions):
            self._tidied_at = closing
            memory.give_back()

    def relay(self, session_id: str, events: Sequence[ev.Event], item: Item | None) -> None:
        """Bring the session's followers up to date. `item` is the news, if there is any."""
        for subscription in self._followers.get(session_id, ()):
            subscription.catch_up(events)
            if item and not (isinstance(item, ev.Event) and item.seq):  # or the log had no room
                subscription.pass_on(item)
        if isinstance(item, ev.Live):
            self._streaming.setdefault(session_id, {}).setdefault(item.req, []).append(item)
        elif isinstance(item, ev.LlmResp | ev.LlmError | ev.LlmCut):
            self._streaming.get(session_id, {}).pop(item.req, None)
        elif item is None or isinstance(item, ev.TurnEnd):
            self._streaming.pop(session_id, None)

    def _relay(self, session: Session, item: Item) -> None:
        self.relay(session.id, session.events, item)
        if self.watchers and isinstance(item, CHANGES_A_ROW):
            self._announce(session)
            if isinstance(item, ev.TurnEnd):
                self.nursery.start_soon(self._announce_when_idle, session)

    def _announce(self, session: Session) -> None:
        if self.watchers and self.has_log(session.id):
            if not self._changed:
                self.nursery.start_soon(self._send_changes)
            self._changed[session.id] = session

    async def _announce_when_idle(self, session: Session) -> None:
        await session.idle()
        self._announce(self.sessions.get(session.id, session))

    async def _send_changes(self) -> None:
        await trio.sleep(_SETTLE_SECONDS)
        changed, self._changed = self._changed, {}
        # One that was closed in order to be deleted must not come back as a row.
        if rows := [self.row(one) for one in changed.values() if self.has_log(one.id)]:
            self.tell_watchers(rows)

    def tell_watchers(self, rows: Sequence[SessionRow] = (), **more: object) -> None:
        frame = wire.notification("sessions.changed", {"rows": rows, **more})
        for outbox in self.watchers:
            outbox.put(frame)

    def drop_queued(self, device: str, via: ev.Via) -> None:
        """Drop what a revoked device has queued in the sessions held here."""
        for session in self.sessions.values():
            journal = session.journal
            if queued := [seq for seq, one in journal.state.queue.items() if one.device == device]:
                journal.append(ev.UserDropped(queued))
            # A choice of model does not say which passkey made it, so any passkey's is dropped.
            if (choice := journal.state.queued_choice) and choice.by == via:
                journal.append(ev.ModelQueued(None, choice.by))


async def _run_within(scope: trio.CancelScope, work: Callable[[], Awaitable[None]]) -> None:
    with scope:
        await work()
