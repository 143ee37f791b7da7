"""Calls, results and events in one line each. All that is returned is safe to print."""

import re
import time
from collections.abc import Sequence

import msgspec

from nodwyn.cli.render.ansi import Style
from nodwyn.log import events as ev
from nodwyn.text import printable

SUMMARY_CHARS = 200

_ENDING = re.compile(r"^\[(exit -?\d+|timed out after [^;]*|stopped)[^\n]*(?:\n\[[^\n]*)*\Z", re.M)
_ENDING_CHARS = 1000
_SHORT_ANSWER_CHARS = 30

# The arguments that say what a built-in tool does. Another tool shows all of its own.
_SUBJECTS = {
    "fs-read": ("path",),
    "fs-write": ("path",),
    "fs-edit": ("path",),
    "fs-search": ("pattern", "glob"),
    "shell-exec": ("command",),
    "delegate": ("task",),
}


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


def choice_label(choice: ev.Choice) -> str:
    """Such as `strong (vendor/model-id) high`."""
    if choice.name and choice.name != "control" and "/" not in choice.name:
        label = f"{choice.name} ({choice.model})" if choice.model else choice.name
    else:
        label = choice.model or choice.name or ""
    return one_line(f"{label} {choice.effort or ''}")


def call_subject(call: ev.Call) -> str:
    """What a call acts on: its path, command or pattern, else its arguments."""
    try:
        args = msgspec.json.decode(call.args)
    except (ValueError, RecursionError, msgspec.DecodeError):
        args = None
    if not isinstance(args, dict):
        return one_line(call.args)
    shown = [str(args[key]) for key in _SUBJECTS.get(call.name, ()) if args.get(key)]
    return one_line(" ".join(shown or (f"{key}={value}" for key, value in args.items())))


def result_summary(result: ev.ToolResult) -> str:
    if result.status == "declined":
        return "declined"
    if result.diff:
        changes = diff_body(result.diff)
        return "+{} -{}".format(changes.count("\n+"), changes.count("\n-"))
    text, ending = split_ending(result.text)
    if ending and result.status == "error":
        return one_line(ending)
    lines = text.count("\n") + 1
    if result.status in ("ok", "answered") and lines > 1:
        return counted(lines, "line")
    if result.status == "answered" and len(text) > _SHORT_ANSWER_CHARS:
        return counted(len(text.split()), "word")  # as a rule, a helper has just said them
    return one_line(text.partition("\n")[0]) or "no output"


def result_style(result: ev.ToolResult) -> Style:
    if result.status in ("ok", "answered"):
        return "green"
    return "red" if result.status == "error" else "yellow"


def split_ending(result: str) -> tuple[str, str]:
    """A command's output, and how it ended; another result has no ending."""
    start = max(len(result) - _ENDING_CHARS, 0)
    if ending := _ENDING.search(result, start):
        return result[: ending.start()].strip(), ending[1]
    return result.strip(), ""


def diff_body(diff: str) -> str:
    """A unified diff from its first hunk on."""
    return diff[diff.find("\n@@") + 1 :] if diff.startswith("--- ") else diff


def diff_style(line: str) -> Style:
    if line.startswith("@@"):
        return "cyan"
    return "green" if line.startswith("+") else "red" if line.startswith("-") else ""


def confirm_lines(confirm: ev.Confirm) -> list[tuple[Style, str]]:
    """All of the command or diff that an answer would cover."""
    lines = printable(confirm.detail).removesuffix("\n").split("\n") if confirm.detail else []
    is_diff = confirm.topic in ("write", "strategy")
    return [(diff_style(line) if is_diff else "", line) for line in lines]


def failure_of(end: ev.TurnEnd) -> tuple[str, Style]:
    """Why a turn ended without an answer."""
    if end.outcome == "stopped":
        return "Stopped.", "yellow"
    if end.outcome == "crashed":
        return "nodwyn ended in the middle of this turn.", "yellow"
    return printable(end.error or end.outcome), "red"


def event_summary(event: ev.Event) -> str | None:
    """What to tell a person about an event that is not a message, a reply or a call."""
    match event:
        case ev.Note():
            return printable(event.text)
        case ev.LlmError(retry_in=float() | int() as wait):
            return f"{one_line(event.message).rstrip('.')}; trying again in {wait:.2g} s"
        case ev.SessionModel():
            return f"model: {choice_label(event.model)}"
        case ev.ModelQueued(choice=ev.Choice() as choice):
            return f"model after this turn: {choice_label(choice)}"
        case ev.SessionResume(unavailable=str() as reason):
            return printable(reason)
        case ev.SessionDelegates():
            return f"delegates: {one_line(', '.join(event.names)) or 'none'}"
        case ev.Attach():
            return f"attached {one_line(event.name)} ({counted(event.size, 'byte')})"
    return None
