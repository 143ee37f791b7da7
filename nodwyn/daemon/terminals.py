"""Sessions that a chat or a run holds in its own process, as the daemon's clients reach them.

The daemon follows each as one subscriber, and passes on what it hears. A call goes to the terminal
on a connection of its own, which names the caller, so a device may do there only what it may here.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
import trio
from msgspec import Struct, structs

from nodwyn.daemon.client import Client, talking
from nodwyn.daemon.greeting import TERMINAL_PATIENCE_SECONDS, Greeting, greet, terminals_dir
from nodwyn.daemon.hub import CHANGES_A_ROW, NOT_FORWARDED, Hub, Mirror
from nodwyn.daemon.views import row_with
from nodwyn.errors import NodwynError, Refused
from nodwyn.log.events import Event, Via
from nodwyn.log.store import log_path, read_log
from nodwyn.session.details import Details

_POLL_SECONDS = 0.5
_STAYS_HERE = {
    *("subscribe", "unsubscribe", "request", "image"),
    *("rename", "resume", "close", "delete"),
}
_FOR_A_RUN = {"info", "diff", "messages", "jobs", "abort", "commands.list", "commands.resolve"}


class _Line(Struct):
    client: Client
    kind: str


class Terminals:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._folder = terminals_dir(hub.paths)
        self._joining: dict[str, trio.Event] = {}  # each is set once joined, or given up on

    async def keep_finding(self) -> None:
        while True:
            await trio.sleep(_POLL_SECONDS)
            if self._hub.has_audience:
                await self.join_all()

    async def join_all(self) -> None:
        async with trio.open_nursery() as nursery:
            for socket in self._folder.glob("*"):
                nursery.start_soon(self.join, socket.name)

    async def join(self, session_id: str) -> None:
        """Afterwards the hub has a mirror of the session, if a terminal holds it and answers."""
        hub = self._hub
        if session_id not in self._joining:
            is_shared = (self._folder / session_id).exists() and session_id not in hub.sessions
            if not (is_shared and hub.has_log(session_id)):
                return
            self._joining[session_id] = trio.Event()
            hub.nursery.start_soon(self._follow, session_id)
        with trio.move_on_after(TERMINAL_PATIENCE_SECONDS):
            await self._joining[session_id].wait()

    async def _follow(self, session_id: str) -> None:
        hub, log = self._hub, log_path(self._hub.paths.sessions_dir, session_id)
        try:
            async with _dial(self._folder / session_id, Greeting()) as line:
                # Inside, or the client's nursery would wrap the error in a group.
                with suppress(NodwynError, OSError, msgspec.ValidationError):
                    if line:
                        events = await trio.to_thread.run_sync(read_log, log)
                        await self._mirror(session_id, line, events)
        finally:
            self._joining.pop(session_id).set()
            mirror = hub.mirrors.pop(session_id, None)
        if mirror and session_id not in hub.sessions:
            with suppress(NodwynError):  # the terminal may have gone before it sent its last
                hub.relay(session_id, await trio.to_thread.run_sync(read_log, log), None)
            row = structs.replace(mirror.row, open=False, busy=False, waiting=0, terminal=None)
            hub.tell_watchers([row])

    async def _mirror(self, session_id: str, line: _Line, events: list[Event]) -> None:
        hub, client = self._hub, line.client

        async def refresh() -> None:
            details = msgspec.convert(await client.call("session.info", id=session_id), Details)
            row = structs.replace(row_with(details, events), open=True, terminal=line.kind)
            hub.mirrors[session_id] = Mirror(events, row)
            hub.tell_watchers([row])

        with suppress(NodwynError):  # it has gone
            await client.call("session.subscribe", id=session_id, after=len(events))
            await refresh()
            hub.relay(session_id, events, None)
            self._joining[session_id].set()
            async for _, item in client.events:
                if isinstance(item, Event) and item.seq:
                    events.append(item)
                hub.relay(session_id, events, item)
                if isinstance(item, CHANGES_A_ROW):
                    await refresh()

    async def forward(self, name: str, params: Struct, via: Via, device: str | None) -> object:
        """The terminal's answer to a call about its session, or else NOT_FORWARDED."""
        given, short = getattr(params, "id", None), name.removeprefix("session.")
        if not isinstance(given, str) or short in _STAYS_HERE:
            return NOT_FORWARDED
        try:
            session_id = self._hub.resolve(given)
        except NodwynError:  # the method itself says so, or its `id` is not a session's
            return NOT_FORWARDED
        if session_id in self._hub.sessions or not (self._folder / session_id).exists():
            return NOT_FORWARDED
        async with _dial(self._folder / session_id, Greeting(via, device)) as line:
            if line is None:
                return NOT_FORWARDED
            try:
                if line.kind == "run" and short not in _FOR_A_RUN:
                    raise Refused(
                        "this session is a `nodwyn run` in a terminal; you can follow it or stop "
                        "it, and go on with it once it has ended",
                        kind="locked",
                    )
                return await line.client.call(
                    name, **msgspec.to_builtins(params) | {"id": session_id}
                )
            except NodwynError as error:
                failure = error  # raised outside, or the client's nursery would wrap it in a group
        if failure.kind != "disconnected":
            raise failure
        if short == "abort":  # a run that is stopped may exit before it answers
            return None
        raise Refused("the terminal that held this session has just closed; try again")


@asynccontextmanager
async def _dial(path: Path, greeting: Greeting) -> AsyncIterator[_Line | None]:
    async with greet(path, greeting) as answer:
        if answer is None:
            yield None
            return
        stream, kind = answer
        async with talking(stream, remote=True) as client:
            yield _Line(client, kind)
