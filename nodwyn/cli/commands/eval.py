"""`nodwyn eval`: Scheme from an argument, a file or a REPL, all in one open turn."""

import argparse
import re
import signal
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

import trio

from nodwyn.cli.main import INTERRUPTED
from nodwyn.cli.render.ansi import is_terminal
from nodwyn.cli.render.plain import PlainScreen, streams_meet
from nodwyn.cli.render.transcript import Transcript
from nodwyn.cli.terminal.flags import add_session_flags
from nodwyn.cli.terminal.local_session import direct_session
from nodwyn.cli.terminal.scheme_forms import FormReader
from nodwyn.cli.terminal.signals import on_stop_signal
from nodwyn.cli.terminal.stdin import read_lines
from nodwyn.config.paths import Paths, expand_user
from nodwyn.errors import NodwynError
from nodwyn.interpreter.sources import Source, read_source
from nodwyn.journal.journal import Item
from nodwyn.log.events import Output
from nodwyn.session.session import Session
from nodwyn.text import printable, well_formed

GREETING = "nodwyn's Scheme. Tab completes, (describe 'name) explains, Ctrl-D leaves."


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("expr", metavar="EXPR", nargs="?", help="Scheme to evaluate; with none, a REPL")
    add("-f", "--file", metavar="FILE", action="append", default=[], help="load first; repeatable")
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    sources = [read_source(Path(name)) for name in args.file]
    if args.expr is not None:
        sources.append(Source("eval", well_formed(args.expr)))
    interactive = not sources and sys.stdin.isatty() and is_terminal(sys.stdout)
    evaluator = _Evaluator(args, interactive)
    if interactive:
        from nodwyn.cli.terminal.asyncio_guest import run_beside_asyncio

        return run_beside_asyncio(evaluator.run, sources)
    return trio.run(evaluator.run, sources)


class _Evaluator:
    def __init__(self, args: argparse.Namespace, interactive: bool) -> None:
        self.args = args
        self.interactive = interactive
        self.results = PlainScreen(sys.stdout)
        self.progress = self.results if streams_meet() else PlainScreen(sys.stderr)
        self.transcript = Transcript(self.progress)
        self.lifetime = trio.CancelScope()
        self.session: Session | None = None

    async def run(self, sources: list[Source]) -> int:
        async with on_stop_signal(self._stop):
            with self.lifetime:
                opened = direct_session(self.args, self.progress, self._show, deferred=True)
                async with opened as session:
                    self.session = session
                    if not sources:
                        return await self._loop(session)
                    for source in sources:
                        value = await session.evaluate(source.text, source.name, hold=True)
                    self._print(value)
                    return 0
        return INTERRUPTED

    async def _loop(self, session: Session) -> int:
        failed = False
        forms = self._typed_forms(session) if self.interactive else _piped_forms()
        async with aclosing(forms):
            async for source in forms:
                try:
                    meant = _loaded_by(source) or Source("repl", source)
                    self._print(await session.evaluate(meant.text, meant.name, hold=True))
                except NodwynError as error:
                    failed = True
                    self.progress.note(f"error: {printable(str(error))}", "red")
        return int(failed and not self.interactive)

    async def _typed_forms(self, session: Session) -> AsyncGenerator[str, None]:
        from nodwyn.cli.terminal.repl import SchemePrompt

        prompt = SchemePrompt(Paths.find().data_dir / "eval-history", session.names)
        self.progress.note(GREETING)
        while (source := await prompt.read()) is not None:
            if source.strip():
                yield source
                self.results.end_line()

    def _stop(self, number: int) -> None:
        if self.session and self.interactive and number == signal.SIGINT:
            self.session.abort()
        else:
            self.lifetime.cancel()

    def _show(self, item: Item) -> None:
        if isinstance(item, Output):
            self.results.output(printable(item.text))
        else:
            self.transcript.show(item)

    def _print(self, value: str | None) -> None:
        if value is not None:
            self.results.end_line()
            print(printable(value), flush=True)


def _loaded_by(form: str) -> Source | None:
    """Scheme has no files, so `(load "FILE")` is the REPL's, and works only as a whole form."""
    found = re.fullmatch(r'\s*\(load\s+"([^"]+)"\s*\)\s*', form)
    return read_source(expand_user(found[1])) if found else None


async def _piped_forms() -> AsyncGenerator[str, None]:
    reader, lines = FormReader(), []
    async for line in read_lines():
        lines.append(line)
        if reader.feed(line).whole:
            if (source := "\n".join(lines)).strip():
                yield source
            reader, lines = FormReader(), []
    if lines:
        yield "\n".join(lines)  # the interpreter says what is left open
