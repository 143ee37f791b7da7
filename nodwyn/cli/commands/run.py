"""`nodwyn run`: one task, with progress on stderr and the answer on stdout."""

import argparse
import sys
from collections.abc import Callable

import msgspec
import trio

from nodwyn.cli.main import INTERRUPTED
from nodwyn.cli.render.plain import PlainScreen, streams_meet
from nodwyn.cli.render.summaries import failure_of
from nodwyn.cli.render.transcript import Transcript
from nodwyn.cli.terminal.flags import add_session_flags, not_blank
from nodwyn.cli.terminal.local_session import direct_session
from nodwyn.cli.terminal.signals import on_stop_signal
from nodwyn.cli.terminal.stdin import read_all
from nodwyn.errors import UsageError
from nodwyn.journal.journal import Item
from nodwyn.log.events import Event, Output, TurnEnd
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
    return trio.run(_Run(args).do, task)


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
                async with direct_session(self.args, self.screen, show) as session:
                    self.abort = session.abort
                    end = await session.run_turn(task, until=self.args.until)
                    answer = session.answer_of(end)
                return self._report(end, answer, session.id)
        return INTERRUPTED

    def _stop(self, _signal: int) -> None:
        self.interrupted = True
        self.abort()

    def _print_event(self, item: Item) -> None:
        if isinstance(item, Output):
            self.transcript.show(item)
        elif isinstance(item, Event) and not self.reader_left:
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
            self.screen.note(f"{tally.summary()} · session {session_id}")
        if tally.exit_status:
            self.screen.note(f'To go on: nodwyn run --resume {session_id} "continue"')
        return INTERRUPTED if self.interrupted and tally.exit_status else tally.exit_status
