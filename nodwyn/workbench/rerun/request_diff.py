"""Show how two request bodies differ, as text that a person can read."""

import difflib
import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec

MAX_DIFF_LINES = 60
CONTEXT_LINES = 3
WIDTH = 100
GAP = "  ..."

# A long line is cut after a sentence if it can be, so that one changed word moves little else.
_PIECE = re.compile(rf".{{1,{WIDTH}}}$|.{{1,{WIDTH}}}?[.!?] |.{{1,{WIDTH}}} |.{{{WIDTH}}}")


def request_diff(recorded: bytes, now: bytes) -> str:
    before, after = (list(_lines(msgspec.json.decode(body))) for body in (recorded, now))
    # difflib is slow on long inputs, so it is given only the neighbourhood of the first change.
    pairs = enumerate(itertools.zip_longest(before, after))
    first = next((at for at, (old, new) in pairs if old != new), len(before))
    span = slice(max(first - CONTEXT_LINES, 0), first + 10 * MAX_DIFF_LINES)
    _, _, _, *diff = list(difflib.unified_diff(before[span], after[span], lineterm="")) or 3 * [""]
    diff = [GAP if line.startswith("@@") else line for line in diff]
    if len(diff) > MAX_DIFF_LINES:
        diff[MAX_DIFF_LINES:] = [GAP]
    if before[span.start].startswith(" "):
        heading = next(line for line in reversed(before[: span.start]) if line[0] != " ")
        diff[:0] = [f" {heading}", GAP]
    return "\n".join(["--- recorded", "+++ now", *diff])


def _lines(body: dict[str, Any]) -> Iterator[str]:
    """A heading begins at the margin, and what it holds is indented."""
    for key, value in body.items():
        if key == "tools":
            for tool in value:
                yield f"tool {tool['function']['name']}:"
                yield from _fields(tool["function"], "name")
        elif key == "messages":
            for message in value:
                yield f"{message['role']} message:"
                yield from _fields(message, "role")
        else:
            yield f"{key}: {_text(value)}"


def _fields(record: dict[str, Any], heading: str) -> Iterator[str]:
    for key, value in record.items():
        if key != heading and value is not None:
            text = _text(value) if key in ("content", "description") else f"{key}: {_text(value)}"
            for line in text.split("\n"):
                yield from (f"  {piece}" for piece in _PIECE.findall(line) or [""])


def _text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
