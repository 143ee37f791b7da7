"""Numbers, names and tables as people read them. All that is returned is safe to print."""

import time
from collections.abc import Iterable, Sequence

from nodwyn.cli.render.ansi import Style
from nodwyn.log import events as ev
from nodwyn.session.commands import Command
from nodwyn.text import printable

SUMMARY_CHARS = 200


def one_line(text: str, width: int = SUMMARY_CHARS) -> str:
    start = text[: width * 4]
    line = printable(" ".join(start.split()))
    return line if len(line) <= width and len(start) == len(text) else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def short_number(number: int) -> str:
    if number < 1000:
        return str(number)
    value, unit = (number / 1e3, "k") if number < 999_500 else (number / 1e6, "M")
    return f"{value:.{0 if value >= 100 else 1}f}".removesuffix(".0") + unit


def dollars(cost: float) -> str:
    return f"${cost:.2f}" if cost >= 0.1 or cost == 0 else f"${cost:.4f}"


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def aligned(rows: Sequence[Sequence[str]], *, figures: bool = False) -> list[str]:
    """Rows of cells as lines of columns. With `figures`, all but the first align on the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    pad = str.rjust if figures else str.ljust
    return [
        "  ".join([name.ljust(first), *map(pad, cells, others)]).rstrip() for name, *cells in rows
    ]


def progress_label(progress: ev.Progress) -> str:
    count = f": {progress.done:,} of {progress.total:,}" if progress.total > 1 else ""
    return one_line(progress.text) + count


def command_rows(commands: Iterable[Command]) -> list[tuple[str, str]]:
    """The table that /help shows."""
    rows = []
    for command in commands:
        also = f"; also /{command.aliases[0]}" if command.aliases else ""
        rows.append((one_line(command.usage), one_line(command.doc + also)))
    return rows


def choice_label(choice: ev.Choice) -> str:
    """Such as `strong (vendor/model-id) high`."""
    if choice.name and choice.name != "control" and "/" not in choice.name:
        label = f"{choice.name} ({choice.model})" if choice.model else choice.name
    else:
        label = choice.model or choice.name or ""
    return one_line(f"{label} {choice.effort or ''}")


def _diff_style(line: str) -> Style:
    if line.startswith("@@"):
        return "cyan"
    return "green" if line.startswith("+") else "red" if line.startswith("-") else ""


def confirm_lines(confirm: ev.Confirm) -> list[tuple[Style, str]]:
    """All of the command or diff that an answer would cover."""
    lines = printable(confirm.detail).removesuffix("\n").split("\n") if confirm.detail else []
    is_diff = confirm.topic in ("write", "strategy")
    return [(_diff_style(line) if is_diff else "", line) for line in lines]
