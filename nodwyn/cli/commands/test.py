"""`nodwyn test`: run a strategy's Scheme tests."""

import argparse
from pathlib import Path
from textwrap import indent

import msgspec

from nodwyn.errors import UsageError
from nodwyn.text import clip, printable
from nodwyn.workbench.testing.runner import TEST_SUFFIX, Verdict, find_test_files, run_file

SHOWN_BYTES = 4000  # of a failure's message, and of its output


def configure(parser: argparse.ArgumentParser) -> None:
    what = f"a test file, or a folder to search for *{TEST_SUFFIX}"
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help=what)
    parser.add_argument("-k", default="", metavar="TEXT", help="only tests with TEXT in the name")
    parser.add_argument("-v", "--verbose", action="store_true", help="name the tests that pass too")
    parser.add_argument("--json", action="store_true", help="print a JSON line for each test")


async def main(args: argparse.Namespace) -> int:
    verdicts: list[Verdict] = []

    def report(verdict: Verdict) -> None:
        verdicts.append(verdict)
        if args.json:
            print(msgspec.json.encode(verdict).decode(), flush=True)
        elif verdict.failure is not None or args.verbose:
            print(printable(_shown(verdict)), flush=True)

    for file in [file for path in args.paths for file in find_test_files(path)]:
        await run_file(file, args.k, report)
    if not verdicts:
        raise UsageError(f"no test has {args.k!r} in its name")
    failed = sum(verdict.failure is not None for verdict in verdicts)
    if not args.json:
        print(f"{len(verdicts) - failed} passed, {failed} failed")
    return int(failed > 0)


def _shown(verdict: Verdict) -> str:
    place = f"{verdict.file}:{verdict.line}" if verdict.line else verdict.file
    lines = [f"{place}: {'ok' if verdict.failure is None else 'FAILED'}: {verdict.name}"]
    for text, margin in ((verdict.failure, "    "), (verdict.output, "    | ")):
        if text:
            lines.append(indent(clip(text.rstrip(), SHOWN_BYTES), margin))
    return "\n".join(lines)
