"""The chat's link to its session: what it asks of the daemon, and what it has heard so far."""

import argparse
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec
import trio

from nodwyn.cli.render.diffs import DiffLine
from nodwyn.cli.render.notices import failure_of, way_back
from nodwyn.cli.render.summaries import counted, one_line
from nodwyn.cli.render.transcript import Screen, Transcript
from nodwyn.cli.terminal.flags import choice_of, read_attachment, strategies_of
from nodwyn.daemon.client import PATIENCE_SECONDS, SILENCE, Client, Item
from nodwyn.errors import NodwynError
from nodwyn.journal.state import State
from nodwyn.log import events as ev
from nodwyn.log.labels import MODES
from nodwyn.session.commands import Command, Typed, as_typed, looks_like_command
from nodwyn.session.details import Details
from nodwyn.text import printable

RECALLED_TURNS = 5
_REFRESH_SECONDS = 0.1
_LEAVING_SECONDS = 10
_BATCH = 100


class ChatScreen(Screen, Protocol):
    def message(self, text: str) -> None: ...

    def table(self, rows: list[tuple[str, str]]) -> None: ...

    def result(self, text: str) -> None:
        """What a command was asked for."""

    def patch(self, lines: list[DiffLine]) -> None:
        """A diff that a command was asked for."""

    def turn_done(self, answer: str, *, shown: bool, took: str) -> None: ...


@asynccontextmanager
async def linked(link: "SessionLink", *, recall: bool) -> AsyncIterator[trio.Nursery]:
    """Open the session that the flags name, and leave it afterwards."""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(link.follow)
        if link.client.passed_over:
            link.screen.note(f"{SILENCE} Working without it.", "yellow")
        await link.open(link.args.resume, recall=recall)
        try:
            yield nursery
        finally:
            with trio.move_on_after(_LEAVING_SECONDS, shield=True), suppress(NodwynError):
                await link.leave()
        nursery.cancel_scope.cancel()


class SessionLink:
    details: Details

    def __init__(self, client: Client, args: argparse.Namespace, screen: ChatScreen) -> None:
        self.client = client
        self.args = args
        self.screen = screen
        self.listeners: list[Callable[[Item | None], object]] = []  # None: the details changed
        self.connected = True
        self._daemon_silent = False
        self._calls = 0  # under way
        self._attachments = [read_attachment(name) for name in args.attach]
        self._id = ""
        self._changing_mode = trio.Lock()
        self._stale = trio.Event()
        self._changed = trio.Event()
        self._forget()

    def _forget(self) -> None:
        self.transcript = Transcript(self.screen)
        self.state = State()
        self._began: ev.Event | None = None  # the latest turn
        self.dropped: list[str] = []
        self.jobs: list[dict[str, Any]] = []  # rows of `session.jobs`
        self._todo: list[Any] = []  # the `items` of the latest note that has them
        self.seq = 0
        self._replies: dict[int, str] = {}
        self._past: list[ev.Event] = []
        self._past_until = 0

    @property
    def turn(self) -> ev.Event | None:
        """What began the turn that is under way."""
        return self._began if self.state.turn_start else None

    def todo_label(self) -> str:
        """How far a strategy's to-do list has got, unless all of it is done."""
        items = [item for item in self._todo if isinstance(item, dict)]
        left = [item for item in items if item.get("status") != "done"]
        if not left:
            return ""
        current = next((item for item in left if item.get("status") == "doing"), left[0])
        return one_line(
            f"{len(items) - len(left)} of {len(items)} done; now: {current.get('text')}"
        )

    async def call(self, method: str, **params: object) -> Any:
        """Act on this session. Whatever that logged has been shown when this returns."""
        self._calls += 1
        self._changed.set()
        try:
            return await self.client.call(method, id=self._id, **params)
        finally:
            self._calls -= 1
            await self._caught_up()

    async def set_mode(self, mode: ev.Mode) -> None:
        self.details = msgspec.convert(await self.call("session.mode.set", mode=mode), Details)

    async def next_mode(self) -> None:
        async with self._changing_mode:  # the key may be pressed again before the answer
            modes = list(MODES)
            await self.set_mode(modes[(modes.index(self.details.mode or "plan") + 1) % len(modes)])

    async def commands(self) -> list[Command]:
        return msgspec.convert(await self.call("commands.list"), list[Command])

    async def resolve(self, line: str) -> Typed | None:
        """The command on this line, if it is one."""
        if not looks_like_command(line):
            return None
        found = await self.call("commands.resolve", text=line)
        return None if found is None else msgspec.convert(found, Typed)

    async def open(self, resume: str | None, *, recall: bool, first: bool = True) -> None:
        """Open or resume a session as the flags say. `recall` shows its last turns."""
        args, choice = self.args, choice_of(self.args.model, self.args.effort)
        params: dict[str, object] = {"repo": Path.cwd(), "yes": args.yes}
        params["no_sandbox"] = args.no_sandbox
        if self.client.remote:  # or commands would run with the daemon's PATH and variables
            params["environment"] = dict(os.environ)
        if first or resume is None:  # an earlier session keeps its own choices
            params |= msgspec.to_builtins(choice or ev.Choice())
            params |= {"delegates": args.delegate, "judge": args.judge}
            params |= {"mode": args.mode, "add_dirs": args.add_dir}
            params["strategy"] = strategies_of(args.strategy)
        if resume is None:
            found = await self.client.call("session.open", deferred=True, remember=False, **params)
        else:
            params["moved_here"] = first and args.moved_here
            found = await self.client.call("session.resume", id=resume, **params)
        if self._id and self._id != found["id"]:
            await self.leave()
        self.screen.end_reply()
        self._forget()
        self.details = msgspec.convert(found, Details)
        self._id, self._recall = self.details.id, recall
        self._past_until = self.details.seq if resume else 0

    async def begin(self) -> None:
        await self.subscribe()
        for name, data in self._attachments:
            await self.call("session.attach", name=name, data=data, confirmed=True)

    async def subscribe(self) -> None:
        subscribed = await self.call("session.subscribe")
        await self.until(lambda: self.seq >= subscribed["seq"])

    async def until(self, holds: Callable[[], object]) -> None:
        """Wait for what is heard to make this true, or for the connection to end."""
        while self.connected and not holds():
            if self._changed.is_set():
                self._changed = trio.Event()
            await self._changed.wait()

    async def leave(self) -> None:
        """Work in a daemon goes on. Otherwise the session closes, and lets go of its log."""
        if self._daemon_silent:
            return
        await self.client.call("session.unsubscribe", id=self._id)
        await self.client.call("session.close", id=self._id, unless_used=self.client.remote)

    def farewell(self) -> str:
        resume = f"nodwyn --resume {self._id}"
        if not self.connected:
            return f"The daemon has stopped. To go on: {resume}"
        if self.client.remote and self.turn:
            return f"The turn goes on in the daemon. To join it: {resume}"
        ended = self.jobs and not self.client.remote
        jobs = f"Ended {counted(len(self.jobs), 'background job')}. " if ended else ""
        return f"{jobs}To go on: {resume}" if self.state.title else ""

    async def follow(self) -> None:
        """Show what happens, until the connection ends."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._keep_details_fresh)
                if self.client.remote:
                    nursery.start_soon(self._watch_daemon)
                async for heard in self.client.events:
                    self._hear(*heard)
                    for _ in range(min(self._unheard(), _BATCH)):
                        self._hear(*self.client.events.receive_nowait())
                nursery.cancel_scope.cancel()
        finally:
            self.connected = False
        self._tell(None)

    def _unheard(self) -> int:
        return self.client.events.statistics().current_buffer_used

    async def _caught_up(self) -> None:
        """Until `follow` waits again. An empty channel is not enough: it may hold an item."""
        while self.connected and not self.client.events.statistics().tasks_waiting_receive:
            await trio.lowlevel.checkpoint()

    async def _watch_daemon(self) -> None:
        """Tell a suspended daemon from a slow model. An idle chat does not wake."""
        with suppress(NodwynError):  # the connection has ended
            while True:
                await self.until(lambda: self.turn or self._calls)
                await trio.sleep(PATIENCE_SECONDS)
                if not await self.client.answers():
                    self._tell_of_daemon(f"{SILENCE} Ctrl-D leaves.", silent=True)
                    await self.client.call("hello")
                    self._tell_of_daemon("The daemon answers again.", silent=False)

    def _tell_of_daemon(self, text: str, *, silent: bool) -> None:
        self._daemon_silent = silent
        self.screen.note(text, "yellow")
        self._tell(None)

    async def _keep_details_fresh(self) -> None:
        while True:
            await self._stale.wait()
            self._stale = trio.Event()
            try:
                details = await self.client.call("session.info", id=self._id)
            except NodwynError:
                continue  # the status line keeps what it had
            if details["id"] == self._id:
                self.details = msgspec.convert(details, Details)
                with suppress(NodwynError):
                    self.jobs = await self.client.call("session.jobs", id=self._id)
                self._tell(None)
            await trio.sleep(_REFRESH_SECONDS)

    def _hear(self, session_id: str, item: Item) -> None:
        if session_id != self._id:
            return
        if isinstance(item, ev.Event):
            self.seq = max(self.seq, item.seq)
            self._stale.set()
            if 0 < item.seq <= self._past_until:
                self._past.append(item)
                if item.seq == self._past_until:
                    self._show_past()
                return
        self._show(item)
        self._tell(item)

    def _tell(self, item: Item | None) -> None:
        self._changed.set()
        for listener in list(self.listeners):
            listener(item)

    def _show_past(self) -> None:
        past, self._past = self._past, []
        turns = [e.seq for e in past if isinstance(e, ev.UserMsg) and not e.steer]
        start = turns[-RECALLED_TURNS] if len(turns) > RECALLED_TURNS else 0
        if not self._recall:
            start = max((e.seq for e in past if isinstance(e, ev.TurnEnd)), default=0) + 1
        elif start:
            earlier = counted(len(turns) - RECALLED_TURNS, "earlier turn")
            self.screen.note(f"{earlier}: nodwyn log {self._id}")
        for event in past:
            if event.seq >= start:
                self._show(event)
            else:
                self._track(event)
        self.dropped.clear()
        self._tell(None)

    def _show(self, item: Item) -> None:
        began = self.turn
        self._track(item)
        self.transcript.show(item)
        if isinstance(item, ev.UserMsg):
            self.screen.message(as_typed(item.text))
        elif isinstance(item, ev.TurnEnd) and not isinstance(began, ev.Eval):
            self._show_end(item)

    def _show_end(self, end: ev.TurnEnd) -> None:
        if end.outcome == "done":
            answer = self._replies.get(end.reply or 0) or end.answer or ""
            tally = self.transcript.tally
            took = tally.summary() if tally.calls else ""
            shown = self.transcript.has_shown(answer)
            self.screen.turn_done(printable(answer), shown=shown, took=took)
        else:
            self.screen.note(*failure_of(end))
            if end.refused:
                self.screen.note(way_back())

    def _keep_model(self) -> None:
        """`/new` stays on the latest choice, even if that still waits for a turn to end."""
        queued = self.state.queued_choice
        if chosen := queued.choice if queued else self.state.model:
            self.args.model = chosen.name or (chosen.server and f"{chosen.server}/{chosen.model}")
            self.args.effort = chosen.effort

    def _track(self, item: Item) -> None:
        if not isinstance(item, ev.Event):
            return
        if isinstance(item, ev.UserDropped):
            self.dropped += [self.state.queue[seq].text for seq in item.queued]
        elif isinstance(item, ev.SessionMode):
            self.args.mode = item.mode  # `/new` stays in it, whoever chose it and whenever
        elif isinstance(item, ev.Note) and isinstance(item.data.get("items"), list):
            self._todo = item.data["items"]
        self.state.apply(item)
        if isinstance(item, ev.SessionModel | ev.ModelQueued):
            self._keep_model()
        if item.seq == self.state.turn_start:
            self._began, self._replies = item, {}
        if isinstance(item, ev.LlmResp):
            self._replies[item.seq] = item.content
        elif isinstance(item, ev.LlmRevised):
            self._replies[item.seq] = self._replies[item.reply] = item.content
