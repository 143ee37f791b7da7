"""The chat on a terminal."""

import argparse
import math
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from rich.text import Text

from nodwyn.cli.chat.actions.context import Chat, Option, Quit
from nodwyn.cli.chat.actions.dispatch import perform
from nodwyn.cli.chat.actions.mentions import attach_clipboard
from nodwyn.cli.chat.completion import ChatCompleter
from nodwyn.cli.chat.composer import Composer
from nodwyn.cli.chat.confirm_keys import Answering
from nodwyn.cli.chat.drawing.canvas import Canvas
from nodwyn.cli.chat.drawing.menu import Menu
from nodwyn.cli.chat.drawing.panels import TICK_SECONDS, View
from nodwyn.cli.chat.drawing.styled import StyledScreen
from nodwyn.cli.chat.keys import chat_keys
from nodwyn.cli.chat.link import SessionLink, linked
from nodwyn.cli.chat.picker import pick_session
from nodwyn.cli.main import INTERRUPTED
from nodwyn.cli.render.ansi import wants_colour
from nodwyn.cli.render.summaries import one_line
from nodwyn.cli.terminal.asyncio_guest import on_asyncio
from nodwyn.cli.terminal.confirm_prompt import OWN_TOPIC, Response
from nodwyn.cli.terminal.signals import on_stop_signal
from nodwyn.config.paths import Paths
from nodwyn.daemon.client import Client, Item, connect
from nodwyn.errors import NodwynError, first_cause
from nodwyn.log import events as ev
from nodwyn.log.labels import ENDINGS
from nodwyn.session.commands import looks_like_command
from nodwyn.text import printable, well_formed

DOUBLE_ESCAPE_SECONDS = 1
LONG_TURN_SECONDS = 20  # by then a person may be looking at another window


async def chat(paths: Paths, args: argparse.Namespace) -> int:
    async with connect(paths) as client:
        if args.resume == "":
            args.resume = await pick_session(client)
        return await _Terminal(client, paths, args).run()


class _Terminal:
    attended = True

    def __init__(self, client: Client, paths: Paths, args: argparse.Namespace) -> None:
        self.canvas = Canvas(lambda: self.composer.columns(), colour=wants_colour())
        self.screen = StyledScreen(self.canvas)
        self.link = SessionLink(client, args, self.screen)
        self.chat = Chat(self.link, self)
        self.completer = ChatCompleter(self.chat)
        self.answering = Answering()
        self.view = View(self.link, self.screen, self.answering)
        history = paths.data_dir / "chat-history"
        self.composer: Composer = Composer(self.view, self.completer, history)
        self.composer.app.key_bindings = chat_keys(self.composer, self)
        self.composer.buffer.on_text_changed += lambda _: self._drafted()
        self.composer.buffer.on_text_insert += lambda _: self.answering.typed()
        self._lines, self._unsent = trio.open_memory_channel[tuple[str, str]](math.inf)
        self._command: trio.CancelScope | None = None
        self._stirred = trio.Event()
        self._aside = ""
        self._escaped_at = -math.inf
        self._answered: ev.Confirm | None = None
        self._own_question: ev.Confirm | None = None  # a command's, which is in no log
        self._status = 0

    async def run(self) -> int:
        link = self.link
        async with linked(link, recall=True) as self._nursery:
            await self._greet()
            link.listeners.append(self._heard)
            await link.begin()
            if (link.args.task or "").strip():
                self._lines.send_nowait((well_formed(link.args.task), "queue"))
            self._nursery.start_soon(self._submit_in_order)
            self._nursery.start_soon(self._animate)
            try:
                async with on_stop_signal(self._signalled):
                    await self._edit()
            finally:
                with suppress(OSError):  # the terminal may be what went away
                    self.screen.end_reply()
                    if farewell := link.farewell():
                        self.screen.add("farewell", [self.canvas.line(Text(farewell, "dim"))])
                    self.composer.print_finished()
        return self._status

    async def _edit(self) -> None:
        app = self.composer.app
        try:
            await on_asyncio(app.run_async(lambda: self._heard(None), False, handle_sigint=False))
        except (EOFError, OSError):
            self._status = INTERRUPTED

    async def _greet(self) -> None:
        folder = self.link.details.repo
        if Path(folder).is_relative_to(Path.home()):
            folder = str("~" / Path(folder).relative_to(Path.home()))
        where = f"{' on the daemon,' * self.link.client.remote} in {one_line(folder)}"
        title = Text.assemble(("nodwyn", "bold"), (where, "dim"))
        hint = Text("/help lists commands and keys", "dim")
        lines = [self.canvas.line(title)]
        with suppress(NodwynError):  # a strategy that fails here says so in its first turn
            if loaded := await self.link.call("session.loaded"):
                told = Text(one_line(f"with {', '.join(loaded)}", 500), "dim")
                lines += self.canvas.wrapped(told, Text())
        self.screen.add("greeting", [*lines, self.canvas.line(hint)])

    # What a command asks.

    async def agrees(self, question: str, detail: str) -> bool:
        self._own_question = ev.Confirm(OWN_TOPIC, question, detail)
        self._own_answers, answers = trio.open_memory_channel[ev.Answer](1)
        self._heard(None)
        try:
            answer = await answers.receive()
        finally:
            self._own_question = None
        self.screen.answered(ev.ConfirmAnswer(0, answer, "local"))
        return answer == "yes"

    async def picks(self, question: str, options: list[Option]) -> str | None:
        self.view.menu = menu = Menu(question, options)
        menu.narrow(self.composer.buffer.text)
        self.composer.changed()
        try:
            return await menu.picked()
        finally:
            self.view.menu = None
            self.composer.buffer.text = ""

    def hand_back(self, text: str) -> None:
        self.composer.restore(text)

    # What the keys do.

    def open_menu(self) -> Menu | None:
        """A session's question comes before it."""
        return None if self.answering.confirm else self.view.menu

    def send(self, mode: str) -> None:
        if answer := self.answering.entered():
            self._answer(answer)
        elif self.answering.explaining or self.answering.is_feedback():
            self._answer("no", self.composer.take_draft().strip() or None)
        elif menu := self.open_menu():
            menu.pick()
        elif (text := self.composer.take_draft()).strip():
            self._lines.send_nowait((text, mode))
        self._drafted()

    def interrupt(self) -> None:
        if self._own_question:
            self._answer("no")
        elif menu := self.open_menu():
            menu.cancel()
        elif self.link.turn or self._command:
            self._stop()
        elif not self.composer.take_draft():
            self.view.hint = "Ctrl-D or /quit leaves"

    def escape(self) -> None:
        now, last, self._escaped_at = time.monotonic(), self._escaped_at, -math.inf
        if self.answering.explaining:
            self.composer.buffer.text = ""
            self.answering.ask(self.answering.confirm, now)
        elif self._own_question or self.answering.ready(now):
            self._answer("no")
        elif menu := self.open_menu():
            menu.cancel()
        elif self.link.turn or self._command:
            self._stop()
        elif now - last < DOUBLE_ESCAPE_SECONDS:
            self.view.hint = ""
            self._lines.send_nowait((":rewind", "queue"))
        elif self.link.state.title and not self.composer.buffer.text:
            self._escaped_at, self.view.hint = now, "Esc again goes back to an earlier message"

    def next_mode(self) -> None:
        self._act(self.link.next_mode)

    def edit(self) -> None:
        """The plan that waits for an answer, or else the message."""
        confirm = self.answering.confirm

        def accept(plan: str) -> None:
            if confirm is self.answering.confirm:
                self._answer("yes", plan)

        if confirm and confirm.topic == "plan" and not self.composer.buffer.text:
            self.composer.edit(confirm.detail, accept)
        else:
            self.composer.edit_draft()

    def paste_image(self) -> None:
        self._act(partial(attach_clipboard, self.chat))

    def make_room(self) -> None:
        """For an answer, if a half-written message is in its way; otherwise for output."""
        if self.answering.confirm and self.composer.buffer.text:
            self._aside = "\n".join(filter(None, [self._aside, self.composer.buffer.text]))
            self.composer.buffer.text = ""
        else:
            self.screen.expand()

    def quit(self) -> None:
        app = self.composer.app
        if app.is_running and not app.is_done:
            app.exit()

    def _signalled(self, number: int) -> None:
        if number == signal.SIGINT:
            self.interrupt()
        else:
            self._status = INTERRUPTED
            self.quit()

    def _stop(self) -> None:
        self.view.stopping = bool(self.link.turn)
        if self._command:
            self._command.cancel()
        while self._unsent.statistics().current_buffer_used:
            self.link.dropped.append(self._unsent.receive_nowait()[0])
        self._act(partial(self.link.call, "session.abort"))

    def _drafted(self) -> None:
        self.view.hint, self._escaped_at = "", -math.inf
        self.answering.drafted(self.composer.buffer.text, time.monotonic())
        if self.view.menu:
            self.view.menu.narrow(self.composer.buffer.text)
        elif self.composer.buffer.text in ("/resume ", ":resume "):
            self._nursery.start_soon(self.completer.fetch_sessions, self.composer.buffer)

    def _answer(self, response: Response, reason: str | None = None) -> None:
        confirm = self.answering.confirm
        assert confirm
        self.composer.buffer.text = ""
        if response == "reason":
            self.answering.explaining = True
        elif self._own_question:
            self._own_question = None
            self._own_answers.send_nowait(response)
        else:
            self._answered = confirm
            params = {"confirm": confirm.seq, "answer": response, "reason": reason}
            self._act(partial(self.link.call, "session.answer", **params))
        self._heard(None)

    # What the session does.

    def _heard(self, item: Item | None) -> None:
        link = self.link
        if isinstance(item, ev.TurnEnd):
            self.view.stopping, self.screen.waiting_for = False, ""
            self._nursery.start_soon(self.completer.refresh)
            self._announce(item)
        elif isinstance(item, ev.ConfirmAnswer) and item.by:
            self.screen.answered(item)
        waiting = (each for each in link.state.confirms.values() if each is not self._answered)
        confirm = self._own_question or next(waiting, None)
        if confirm != self.answering.confirm:
            self.answering.ask(confirm, time.monotonic())
            if confirm:
                self.screen.confirm(link.transcript.as_asked(confirm))
                self.composer.app.output.bell()
            elif self._aside:
                self.composer.restore(self._aside)
                self._aside = ""
        if not link.turn:  # as after leaving a session that is still at work
            self.screen.running.clear()
        if link.dropped:
            self.composer.restore("\n".join(link.dropped))
            link.dropped.clear()
        if not link.connected:
            self._status = 1
            self.quit()
        self.view.submitting = bool(self._command)
        self._stirred.set()
        self.composer.changed()

    def _announce(self, end: ev.TurnEnd) -> None:
        if self.link.transcript.tally.seconds >= LONG_TURN_SECONDS and end.outcome != "stopped":
            ending = ENDINGS.get(end.outcome, "has ended")
            self.composer.notify(f"nodwyn: the turn {ending}")

    def _act(self, call: Callable[[], Awaitable[object]]) -> None:
        """Ahead of any lines that wait to be submitted."""

        async def act() -> None:
            try:
                await call()
            except NodwynError as error:
                self._report(error)

        self._nursery.start_soon(act)

    def _report(self, error: BaseException) -> None:
        self.screen.note(printable(str(error)), "red")
        self.composer.changed()

    async def _submit_in_order(self) -> None:
        await self.completer.refresh()
        async for text, mode in self._unsent:
            with trio.CancelScope() as self._command:
                self._heard(None)
                await self._submit(text, mode)
            if looks_like_command(text):
                if self._command.cancelled_caught:
                    self.screen.note("Stopped.", "yellow")
                self._nursery.start_soon(self.completer.refresh)
            elif self._command.cancelled_caught:  # at a question about a file that it names
                self.link.dropped.insert(0, text)
            self._command = None
            self._heard(None)

    async def _submit(self, text: str, mode: str) -> None:
        """What is sent is shown when its event comes. Any other line is shown here."""
        try:
            typed = await self.link.resolve(text)
        except NodwynError as error:
            self.screen.message(text)
            self._report(error)
            return
        is_sent = typed is None or bool(typed.message)
        if not is_sent:
            self.screen.message(text)
        try:
            await perform(self.chat, text, typed, mode)
        except* Quit:
            self.quit()
        except* NodwynError as errors:
            self._report(first_cause(errors))
            if is_sent:
                self.composer.restore(text)

    async def _animate(self) -> None:
        """An idle chat does not wake."""
        while True:
            await self._stirred.wait()
            self._stirred = trio.Event()
            while self.link.turn or self._command or self.answering.confirm:
                await trio.sleep(TICK_SECONDS)
                if answer := self.answering.settled(time.monotonic()):
                    self._answer(answer)
                elif not self.answering.confirm:
                    self.composer.changed()
