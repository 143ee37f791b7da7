"""Show how two request bodies differ, as text that a person can read."""

import difflib
import itertools
import textwrap
from collections.abc import Iterator
from typing import Any

import msgspec

MAX_DIFF_LINES = 60
WIDTH = 100


def request_diff(recorded: bytes, now: bytes) -> str:
    before, after = (list(_lines(msgspec.json.decode(body))) for body in (recorded, now))
    # difflib is slow on long inputs, and all but the end of a long request is usually the same.
    same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(before, after)))  # noqa: B905
    start = max((at for at in range(min(same + 1, len(before))) if before[at][0] != " "), default=0)
    heading = before[start] if same - start > 3 else None
    start = max(start, same - 3)
    spans = (lines[start : same + 10 * MAX_DIFF_LINES] for lines in (before, after))
    diff = [line for line in difflib.unified_diff(*spans, lineterm="")][2:]  # noqa: C416
    diff = ["  ..." if line.startswith("@@") else line for line in diff[1:]]
    if len(diff) > MAX_DIFF_LINES:
        diff[MAX_DIFF_LINES:] = ["  ... and more"]
    return "\n".join(
        ["--- recorded", "+++ now", *([f" {heading}", "  ..."] * bool(heading)), *diff]
    )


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
                pieces = textwrap.wrap(line, WIDTH) if WIDTH < len(line) < 100 * WIDTH else [line]
                yield from (f"  {piece[: 2 * WIDTH]}" for piece in pieces)


def _text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
