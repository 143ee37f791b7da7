"""`nodwyn run`: one task, with progress on stderr and the answer on stdout."""

import argparse
import sys
from collections.abc import Callable

import msgspec
import trio

from nodwyn.cli.main import INTERRUPTED
from nodwyn.cli.render.notices import failure_of, is_refusal, way_back
from nodwyn.cli.render.plain import PlainScreen, streams_meet
from nodwyn.cli.render.summaries import aligned, command_rows, counted
from nodwyn.cli.render.transcript import Transcript
from nodwyn.cli.terminal.flags import add_session_flags, not_blank
from nodwyn.cli.terminal.local_session import direct_session
from nodwyn.cli.terminal.signals import on_stop_signal
from nodwyn.cli.terminal.stdin import read_all, read_piped
from nodwyn.errors import UsageError
from nodwyn.journal.journal import Item
from nodwyn.log.events import Event, Output, Progress, TurnEnd
from nodwyn.session import commands
from nodwyn.session.session import MAX_MESSAGE_CHARS, Session
from nodwyn.text import printable, well_formed


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help="what to do; - reads it from stdin")
    add_session_flags(parser)
    parser.add_argument(
        "--until", metavar="CMD", type=not_blank, help="go on until this command passes"
    )
    parser.add_argument("--json", action="store_true", help="print the events, one a line")


def main(args: argparse.Namespace) -> int:
    task = read_all() if args.task == "-" else well_formed(args.task)
    if not task.strip():
        raise UsageError('the task is empty; say what to do, as in: nodwyn run "fix the tests"')
    if args.task != "-" and "/dev/stdin" not in args.attach:
        task += _piped_text()
    return trio.run(_Run(args).do, task)


def _piped_text() -> str:
    """What to add to the task."""
    data, ended = read_piped(MAX_MESSAGE_CHARS)
    if len(data) > MAX_MESSAGE_CHARS:
        raise UsageError(
            f"over {MAX_MESSAGE_CHARS:,} bytes were piped in; save them as a file in the project, "
            "and name that in the task"
        )
    if b"\0" in data:
        raise UsageError("what was piped in is not text; for an image, add --attach /dev/stdin")
    if not ended:
        sent = f"its first {counted(len(data), 'byte')}" if data else "none of it"
        print(
            f"nodwyn: stdin is still open, so the task goes with {sent}. To wait for its end, "
            "add --attach /dev/stdin; to leave it alone, add < /dev/null",
            file=sys.stderr,
        )
    text = data.decode("utf-8-sig", "replace")
    return f"\n\n{text}" if text.strip() else ""


async def _answer_for_the_chat(session: Session, name: str) -> int:
    """Of the chat's own commands, only /help means anything here."""
    own = commands.of_client(console=False)
    if name == "help":
        print(*aligned(command_rows(commands.listing(own, await session.commands()))), sep="\n")
        return 0
    outside = next(command.outside for command in own if command.name == name)
    instead = f"; outside it, use {outside}" if outside else ""
    raise UsageError(f"/{name} is a command of the chat{instead}")


class _Run:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.screen = PlainScreen(sys.stderr)
        self.transcript = Transcript(self.screen)
        self.opening = trio.CancelScope()
        self.abort: Callable[[], None] = self.opening.cancel
        self.interrupted = False
        self.reader_left = False

    async def do(self, task: str) -> int:
        show = self._print_event if self.args.json else self.transcript.show
        async with on_stop_signal(self._stop):
            with self.opening:
                # A mistyped command leaves no session behind.
                is_command = commands.looks_like_command(task) and task[0] != "!"
                opened = direct_session(
                    self.args,
                    self.screen,
                    show,
                    deferred=is_command,
                    reword=self.transcript.as_asked,
                )
                async with opened as session:
                    self.abort = session.abort
                    if is_command and (typed := await commands.resolve_in(session, task)):
                        if not typed.message:
                            return await _answer_for_the_chat(session, typed.name)
                        task = typed.message
                    end = await session.run_turn(task, until=self.args.until)
                    answer = session.answer_of(end)
                return self._report(end, answer, session.id)
        return INTERRUPTED

    def _stop(self, _signal: int) -> None:
        self.interrupted = True
        self.abort()

    def _print_event(self, item: Item) -> None:
        if isinstance(item, Output | Progress) or is_refusal(item):
            self.transcript.show(item)
        if isinstance(item, Event) and not self.reader_left:
            self.transcript.tally.add(item)
            try:
                sys.stdout.buffer.write(msgspec.json.encode(item) + b"\n")
                sys.stdout.buffer.flush()
            except OSError:
                self.reader_left = True
                trio.lowlevel.current_trio_token().run_sync_soon(lambda: self.abort())

    def _report(self, end: TurnEnd, answer: str, session_id: str) -> int:
        if self.reader_left:
            raise BrokenPipeError
        tally = self.transcript.tally
        seen = streams_meet() and self.transcript.has_shown(answer)
        if end.outcome != "done":
            reason, style = failure_of(end)
            self.screen.note(f"nodwyn: {reason}" if end.error else reason, style)
        elif answer and not (self.args.json or seen):
            print(printable(answer).removesuffix("\n"), flush=True)
        if tally.exit_status == UsageError.exit_status:
            return tally.exit_status
        if not self.args.json:
            if tally.refusals:  # the answer may not admit it, and the exit status is still 0
                self.screen.note(
                    f"nodwyn: {counted(tally.refusals, 'request')} declined, as nobody was there "
                    "to ask; see above for what would allow it",
                    "yellow",
                )
            self.screen.note(f"{tally.summary()} · session {session_id}")
        if end.refused:
            self.screen.note(way_back(f"To go back: nodwyn --resume {session_id}, then /rewind"))
        elif tally.exit_status:
            self.screen.note(f'To go on: nodwyn run --resume {session_id} "continue"')
        return INTERRUPTED if self.interrupted and tally.exit_status else tally.exit_status
