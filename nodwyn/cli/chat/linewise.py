"""The chat in a pipe or on a dumb terminal: a line is a message, and its answer goes to stdout."""

import argparse
import sys
from contextlib import aclosing, suppress

import trio

from nodwyn.cli.chat.actions.context import Chat, Option, Quit
from nodwyn.cli.chat.actions.dispatch import perform
from nodwyn.cli.chat.link import SessionLink, linked
from nodwyn.cli.main import INTERRUPTED
from nodwyn.cli.render.diffs import DiffLine
from nodwyn.cli.render.plain import PlainScreen, streams_meet
from nodwyn.cli.render.summaries import aligned, one_line
from nodwyn.cli.terminal.confirm_prompt import OWN_TOPIC, Asker, ask_at_keyboard, person_present
from nodwyn.cli.terminal.signals import on_stop_signal
from nodwyn.cli.terminal.stdin import read_lines
from nodwyn.config.paths import Paths
from nodwyn.daemon.client import Client, Item, connect
from nodwyn.errors import NodwynError, Refused, UsageError, first_cause
from nodwyn.log import events as ev
from nodwyn.text import printable


async def chat(paths: Paths, args: argparse.Namespace) -> int:
    if args.resume == "":
        raise UsageError("the list needs a terminal; give --resume an id, or `last`")
    async with connect(paths) as client:
        return await _LineReader(client, args).run()


class _Screen(PlainScreen):
    def message(self, text: str) -> None:
        if not sys.stdin.isatty():
            self.note(f"› {printable(text)}", "bold")

    def table(self, rows: list[tuple[str, str]]) -> None:
        self.result("\n".join(aligned(rows)))

    def result(self, text: str) -> None:
        self.end_line()
        print(text, flush=True)

    def patch(self, lines: list[DiffLine]) -> None:
        self.result("\n".join(gutter + text for gutter, text, _ in lines))

    def turn_done(self, answer: str, *, shown: bool, took: str) -> None:
        if answer and not (shown and streams_meet()):
            self.result(answer.removesuffix("\n"))


class _LineReader:
    def __init__(self, client: Client, args: argparse.Namespace) -> None:
        self.screen = _Screen(sys.stderr)
        self.link = SessionLink(client, args, self.screen)
        self.attended = person_present()
        self.chat = Chat(self.link, self)
        self._reading = trio.CancelScope()
        self._ours = False  # whether the work under way is what this chat asked for
        self._status = 0

    async def run(self) -> int:
        link = self.link
        async with linked(link, recall=False) as nursery:
            self._asker = Asker(
                self.screen, lambda asked: link.transcript.as_asked(asked), nursery, self._answer
            )
            link.listeners.append(self._heard)
            await link.begin()
            async with on_stop_signal(lambda _: self._reading.cancel()):
                with self._reading:
                    await self._read()
                if self._reading.cancelled_caught:
                    self._status = INTERRUPTED
                    if self._ours:
                        await link.call("session.abort")
                        await self._idle()
            if farewell := link.farewell():
                self.screen.note(farewell)
        return self._status

    async def agrees(self, question: str, detail: str) -> bool:
        if not self.attended:
            return True
        answer, _ = await ask_at_keyboard(self.screen, ev.Confirm(OWN_TOPIC, question, detail))
        return answer == "yes"

    async def picks(self, question: str, options: list[Option]) -> str | None:
        self.screen.note(f"{question} Add one of these to the command:")
        self.screen.table(options)
        return None

    def hand_back(self, text: str) -> None:
        self.screen.note(f"Taken back: {one_line(text)}")

    async def _read(self) -> None:
        self._prompt()
        async with aclosing(read_lines()) as lines:
            async for line in lines:
                if line.strip() and not await self._submit(line):
                    break
                self._prompt()

    def _prompt(self) -> None:
        if self.attended:
            self.screen.write("› ")

    async def _submit(self, line: str) -> bool:
        """Whether to go on."""
        if self.link.turn:
            self.screen.note("Waiting for the turn that another client began.")
        await self._idle()
        go_on, self._ours = True, True
        try:
            await perform(self.chat, line, await self.link.resolve(line), "queue")
        except* Quit:
            go_on = False
        except* NodwynError as errors:
            self.screen.note(printable(str(first_cause(errors))), "red")
            self._status = 1
        await self._idle()
        self._ours = False
        if not self.link.connected:
            self._status = 1
        return go_on and self.link.connected

    async def _idle(self) -> None:
        await self.link.until(lambda: not (self.link.turn or self.link.state.queue))

    def _heard(self, item: Item | None) -> None:
        if self._ours:
            self._asker.hear(item)
        if isinstance(item, ev.TurnEnd):
            self._status = self._status or self.link.transcript.tally.exit_status

    async def _answer(self, confirm: int, answer: ev.Answer, reason: str | None) -> None:
        with suppress(Refused, UsageError):  # another client was first, or the turn has ended
            await self.link.call("session.answer", confirm=confirm, answer=answer, reason=reason)
