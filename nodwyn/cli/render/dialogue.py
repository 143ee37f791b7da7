"""Plain questions and tables. Questions go to stderr, so that stdout holds only results."""

import sys
from collections.abc import Sequence
from getpass import getpass

import msgspec

from nodwyn.cli.render.ansi import painter
from nodwyn.cli.render.summaries import aligned
from nodwyn.egress.vault import MAX_KEY_LENGTH
from nodwyn.errors import UsageError
from nodwyn.text import printable


def say(text: str = "") -> None:
    print(printable(text), file=sys.stderr)


def ask(question: str, default: str = "") -> str:
    """Raises EOFError when nobody is there to answer."""
    prompt = f"{question} [{default}]: " if default else f"{question}: "
    print(printable(prompt), end="", file=sys.stderr, flush=True)
    line = _read_line()
    if not (line and sys.stdin.isatty()):
        say()
    if not line:
        raise EOFError
    return line.strip() or default


def confirm(question: str) -> bool:
    try:
        return ask(f"{question} [y/N]").lower() in ("y", "yes")
    except EOFError:
        return False


def ask_secret(question: str) -> str:
    """From a masked prompt, or the next line of a pipe."""
    try:
        return (
            getpass(f"{question} (not shown): ") if sys.stdin.isatty() else _read_line()
        ).strip()
    except EOFError:
        return ""


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    cells = ([printable(" ".join(cell.split())) for cell in row] for row in rows)
    heading, *lines = aligned([header, *cells])
    print(painter(sys.stdout)("bold", heading), *lines, sep="\n")


def _read_line() -> str:
    line = sys.stdin.buffer.readline(MAX_KEY_LENGTH + 8)
    if len(line.strip()) > MAX_KEY_LENGTH:
        raise UsageError(f"an answer or a key is at most {MAX_KEY_LENGTH} characters long")
    return line.decode("utf-8-sig", "replace")
