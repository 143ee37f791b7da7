"""Changes to files as numbered lines. All that is returned is safe to print."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from nodwyn.cli.render.ansi import Style
from nodwyn.cli.render.summaries import counted, one_line
from nodwyn.log import events as ev
from nodwyn.text import printable

# Limit on the diff of one call in the chat and in `run`: the rest is counted; /diff shows it all.
MAX_DIFF_LINES = 40
# Limit on a new or removed file's text in the chat and in `run`: the rest is counted.
MAX_WHOLE_FILE_LINES = 10
# Limit on the files of one call that the chat and `run` name: the rest are counted.
MAX_FILES_SHOWN = 12

_FEWEST_LINES = 8  # of a file, however many files share the room
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)
_GIT_HEADING = "diff --git "
_STYLES: dict[str, Style] = {"+": "green", "-": "red", " ": "dim"}


class DiffLine(NamedTuple):
    gutter: str
    text: str
    style: Style = "dim"


def diff_stat(diff: str) -> str:
    """Where a long diff was cut short, its last hunk's heading still says how long that was."""
    styles = [line.style for line in _numbered(diff)]
    added, removed = styles.count("green"), styles.count("red")
    *_, last = None, *_HUNK.finditer(diff)
    if last is None:
        return f"+{added} -{removed}"
    old, new, rest = int(last[2] or 1), int(last[4] or 1), diff[last.end() :]
    same = rest.count("\n ")
    old_unseen, new_unseen = old - same - rest.count("\n-"), new - same - rest.count("\n+")
    grown = new_unseen - old_unseen
    is_exact = (old_unseen <= 0 and new_unseen <= 0) or not (old and new)
    return f"{'' if is_exact else 'at least '}+{added + max(grown, 0)} -{removed + max(-grown, 0)}"


def diff_lines(diff: str, most: int | None = MAX_DIFF_LINES) -> list[DiffLine]:
    first = _HUNK.search(diff)
    if most and first and "0" in (first[1], first[3]):
        most = min(most, MAX_WHOLE_FILE_LINES)
    rows = _numbered(diff)
    shown = list(islice(rows, most))
    width = max((len(line.gutter) for line in shown), default=0)
    lines = [DiffLine(f"{gutter:>{width}} ", _shown(text), style) for gutter, text, style in shown]
    if more := sum(1 for _ in rows):
        lines.append(DiffLine("", f"… {counted(more, 'more line')}"))
    return lines


def file_title(file: ev.FileChange) -> str:
    facts = [
        {"added": "new", "removed": "removed"}.get(file.change),
        file.binary and "binary",
        (file.added or file.removed) and f"+{file.added} -{file.removed}",
        not file.kept and "cannot be undone",
    ]
    return f"{one_line(file.path)} → {', '.join(map(str, filter(None, facts))) or 'changed'}"


def file_lines(files: Sequence[ev.FileChange], more: int, *, whole: bool) -> list[DiffLine]:
    """Each file's name, and under it its diff: all of it, or its share of one call's room."""
    shown = files if whole else files[:MAX_FILES_SHOWN]
    most = None if whole else max(MAX_DIFF_LINES // max(len(shown), 1), _FEWEST_LINES)
    lines = []
    for file in shown:
        lines.append(DiffLine("", file_title(file), "bold"))
        lines += diff_lines(file.diff.removeprefix(_GIT_HEADING), most)  # it is named already
        if file.cut and whole:
            lines.append(DiffLine("", "… too long to show; nodwyn diff prints it all"))
    if more := more + len(files) - len(shown):
        lines.append(DiffLine("", f"… {counted(more, 'more file')}"))
    return lines


def caveats_of(event: ev.FilesChanged) -> list[str]:
    caveats = []
    if event.missed:
        caveats.append(f"What this changed is not known, and cannot be undone: {event.missed}")
    if event.unclear and event.files:
        caveats.append("It is not clear who changed these: you, or a command in the background.")
    return list(map(printable, caveats))


def _shown(text: str) -> str:
    """Tab stops count from after the mark, or the first level of indentation would vanish."""
    return printable(text[:1] + text[1:].removesuffix("\r").expandtabs(4))


def _numbered(diff: str) -> Iterator[DiffLine]:
    """A removed line has its number in the old file, and any other in the new.

    Hunks are counted out, since a removed line "-- x" looks like a file's heading.
    """
    old = new = old_left = new_left = 0
    begun = False
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        if old_left + new_left > 0 and (style := _STYLES.get(line[:1])):
            yield DiffLine(str(old if line[0] == "-" else new), line, style)
            old, old_left = (old, old_left) if line[0] == "+" else (old + 1, old_left - 1)
            new, new_left = (new, new_left) if line[0] == "-" else (new + 1, new_left - 1)
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(count or 1) for count in hunk.groups())
            if begun:
                yield DiffLine("⋮", "")
            begun = True
        elif line.startswith(_GIT_HEADING):  # as in the patch of a command in a workspace
            yield DiffLine("", line.rpartition(" b/")[2], "bold")
            begun = False
        elif begun or line.startswith(("old mode ", "new mode ")):
            yield DiffLine("", line)
