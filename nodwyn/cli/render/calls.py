"""A tool's call and its result, in a line or a few. All that is returned is safe to print."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from nodwyn.cli.render.ansi import Style
from nodwyn.cli.render.diffs import diff_stat
from nodwyn.cli.render.summaries import counted, one_line
from nodwyn.journal.closing import OUTPUT_SO_FAR
from nodwyn.log import events as ev
from nodwyn.log.labels import STATUSES, TOOLS

_SHORT_ANSWER_CHARS = 30


class ShownCall(Struct):
    id: str
    name: str
    subject: str
    by_strategy: bool = False
    in_full: bool = False  # its output is what a person asked to see
    margin: str = ""
    changes: list[ev.FilesChanged] = []  # they are logged before the result, and shown after it

    @classmethod
    def of(cls, call: ev.Call, *, by_strategy: bool = False) -> "ShownCall":
        return cls(call.id, one_line(call.name, 60), call_subject(call), by_strategy)

    @property
    def title(self) -> str:
        return "strategy: " * self.by_strategy + self.name

    @property
    def is_command(self) -> bool:
        return self.name == "shell-exec"

    def as_shown(self, result: ev.ToolResult) -> ev.ToolResult:
        if any(event.files for event in self.changes):  # those tell of it, file by file
            result = replace(result, diff=None)
        if self.is_command and result.status == "error" and not result.trailer:
            result = replace(result, trailer=1)  # as the first release logged how it ended
        return result


def observed_call(event: ev.Observed) -> tuple[ShownCall, ev.ToolResult] | None:
    """What a strategy read of the project, put as a call and its result."""
    if not event.shown:
        return None
    name, subject = event.shown
    call = ShownCall(f"observed {event.seq}", one_line(name), one_line(subject), by_strategy=True)
    if event.error:
        return call, ev.ToolResult(call.id, str(event.value), "error")
    if isinstance(event.value, list):
        return call, ev.ToolResult(call.id, counted(len(event.value), "file"))
    if isinstance(event.value, str):
        return call, ev.ToolResult(call.id, counted(len(event.value.splitlines()), "line"))
    return call, ev.ToolResult(call.id, "no such file")


def call_subject(call: ev.Call) -> str:
    """What a call acts on: its path, command or pattern, else its arguments."""
    try:
        args = msgspec.json.decode(call.args)
    except (ValueError, RecursionError, msgspec.DecodeError):
        args = None
    if not isinstance(args, dict):
        return one_line(call.args)
    keys = TOOLS[call.name].subject if call.name in TOOLS else args if len(args) == 1 else ()
    shown = [str(args[key]) for key in keys if isinstance(args.get(key), str) and args[key]]
    return one_line(" ".join(shown or (f"{key}={value}" for key, value in args.items())))


def output_of(result: ev.ToolResult) -> str:
    """The result without the lines that nodwyn added for the model."""
    if result.status == "unknown":
        return result.text.partition(OUTPUT_SO_FAR)[2].rstrip().lstrip("\n")
    if not result.trailer:
        return result.text.rstrip().lstrip("\n")
    lines = result.text.rsplit("\n", result.trailer)
    return lines[0].rstrip().lstrip("\n") if len(lines) > result.trailer else ""


def result_summary(result: ev.ToolResult) -> str:
    if result.status in ("declined", "unknown"):
        return STATUSES[result.status]
    if result.status == "skipped":
        return one_line(f"{STATUSES[result.status]}: {result.text.removeprefix('not executed: ')}")
    if result.exit:
        return f"exit {result.exit}"
    if result.diff and not result.trailer:
        return diff_stat(result.diff)
    if result.trailer and result.exit is None and result.status != "ok":
        return one_line(result.text.rpartition("\n")[2].strip("[]"))  # how a command was ended
    text = output_of(result)
    lines = text.count("\n") + 1
    if result.status in ("ok", "answered") and lines > 1:
        return counted(lines, "line")
    if result.status == "answered" and len(text) > _SHORT_ANSWER_CHARS:
        return counted(len(text.split()), "word")  # as a rule, a helper has just said them
    return one_line(text.partition("\n")[0]) or "no output"


def result_style(result: ev.ToolResult) -> Style:
    if result.status in ("ok", "answered"):
        return "yellow" if result.refused else "green"
    return "red" if result.status == "error" else "yellow"
