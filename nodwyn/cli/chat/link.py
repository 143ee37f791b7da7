"""The chat's link to its session: what it asks of the daemon, and what it has heard so far."""

import argparse
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec
import trio

from nodwyn.cli.render.summaries import counted, failure_of
from nodwyn.cli.render.transcript import Screen, Transcript
from nodwyn.cli.terminal.flags import choice_of, read_attachment
from nodwyn.daemon.client import Client, Item
from nodwyn.errors import NodwynError
from nodwyn.log import events as ev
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

    def turn_done(self, answer: str, *, shown: bool, took: str) -> None: ...


@asynccontextmanager
async def linked(link: "Link", *, recall: bool) -> AsyncIterator[trio.Nursery]:
    """Open the session that the flags name, and leave it afterwards."""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(link.follow)
        await link.open(link.args.resume, recall=recall)
        try:
            yield nursery
        finally:
            with trio.move_on_after(_LEAVING_SECONDS, shield=True), suppress(NodwynError):
                await link.leave()
        nursery.cancel_scope.cancel()


class Link:
    details: Details

    def __init__(self, client: Client, args: argparse.Namespace, screen: ChatScreen) -> None:
        self.client = client
        self.args = args
        self.screen = screen
        self.listeners: list[Callable[[Item | None], object]] = []  # None: the details changed
        self.connected = True
        self._attachments = [read_attachment(name) for name in args.attach]
        self._id = ""
        self._stale = trio.Event()
        self._changed = trio.Event()
        self._forget()

    def _forget(self) -> None:
        self.transcript = Transcript(self.screen)
        self.turn: ev.UserMsg | ev.Eval | None = None  # what began the turn that is under way
        self.waiting: dict[int, ev.Confirm] = {}
        self.queued: dict[int, ev.UserQueued] = {}
        self.dropped: list[str] = []
        self.seq = 0
        self._spoken = False
        self._replies: dict[int, str] = {}
        self._past: list[ev.Event] = []
        self._past_until = 0

    async def call(self, method: str, **params: object) -> Any:
        """Act on this session. Whatever that logged has been shown when this returns."""
        try:
            return await self.client.call(method, id=self._id, **params)
        finally:
            await self._caught_up()

    async def open(self, resume: str | None, *, recall: bool, first: bool = True) -> None:
        """Open or resume a session as the flags say. `recall` shows its last turns."""
        args, choice = self.args, choice_of(self.args.model, self.args.effort)
        params: dict[str, object] = {"repo": Path.cwd(), "yes": args.yes}
        params["no_sandbox"] = args.no_sandbox
        if first or resume is None:  # an earlier session keeps its own choices
            params |= msgspec.to_builtins(choice or ev.Choice())
            params |= {"delegates": args.delegate, "judge": args.judge}
            file = Path(args.strategy or "")
            params["strategy"] = file.absolute() if file.is_file() else args.strategy
        if resume is None:
            found = await self.client.call("session.open", deferred=True, remember=False, **params)
        else:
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
        await self.client.call("session.unsubscribe", id=self._id)
        await self.client.call("session.close", id=self._id, unless_used=self.client.remote)

    def farewell(self) -> str:
        resume = f"nodwyn --resume {self._id}"
        if not self.connected:
            return f"The daemon has stopped. To go on: {resume}"
        if self.client.remote and self.turn:
            return f"The turn goes on in the daemon. To join it: {resume}"
        return f"To go on: {resume}" if self._spoken else ""

    async def follow(self) -> None:
        """Show what happens, until the connection ends."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._keep_details_fresh)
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
            self.screen.message(item.text)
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

    def _track(self, item: Item) -> None:
        match item:
            case ev.UserMsg():
                self._spoken = True
                self.queued.pop(item.queued or 0, None)
                if not item.steer:
                    self.turn, self._replies = item, {}
            case ev.Eval():
                self.turn = item
            case ev.TurnEnd():
                self.turn = None
            case ev.LlmResp():
                self._replies[item.seq] = item.content
            case ev.UserQueued():
                self.queued[item.seq] = item
            case ev.UserDropped():
                self.dropped += [self.queued.pop(n).text for n in item.queued if n in self.queued]
            case ev.Confirm():
                self.waiting[item.seq] = item
            case ev.ConfirmAnswer():
                self.waiting.pop(item.confirm, None)
