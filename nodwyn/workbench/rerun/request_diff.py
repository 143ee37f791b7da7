"""Show how two request bodies differ, as text that a person can read."""

import difflib
import itertools
import re
from collections.abc import Iterator

import msgspec

from nodwyn.models.protocols.protocol import ShownRequest
from nodwyn.models.protocols.table import protocol_for

MAX_DIFF_LINES = 60
CONTEXT_LINES = 3
WIDTH = 100
GAP = "  ..."

# A long line is cut after a sentence if it can be, so that one changed word moves little else.
_PIECE = re.compile(rf".{{1,{WIDTH}}}$|.{{1,{WIDTH}}}?[.!?] |.{{1,{WIDTH}}} |.{{{WIDTH}}}")


def request_diff(recorded: bytes, now: bytes, providers: tuple[str, str]) -> str:
    bodies = zip(providers, (recorded, now), strict=True)
    before, after = (list(_lines(protocol_for(name).show(body))) for name, body in bodies)
    # difflib is slow on long inputs, so it is given only the neighbourhood of the first change.
    pairs = enumerate(itertools.zip_longest(before, after))
    first = next((at for at, (old, new) in pairs if old != new), len(before))
    span = slice(max(first - CONTEXT_LINES, 0), first + 10 * MAX_DIFF_LINES)
    diff = list(difflib.unified_diff(before[span], after[span], lineterm=""))[3:]  # no headings
    diff = [GAP if line.startswith("@@") else line for line in diff]
    if len(diff) > MAX_DIFF_LINES:
        diff[MAX_DIFF_LINES:] = [GAP]
    if before[span.start].startswith(" "):
        heading = next(line for line in reversed(before[: span.start]) if line[0] != " ")
        diff[:0] = [f" {heading}", GAP]
    return "\n".join(["--- recorded", "+++ now", *diff])


def _lines(request: ShownRequest) -> Iterator[str]:
    """A heading begins at the margin, and what it holds is indented."""
    for key, value in request.options.items():
        yield f"{key}: {_text(value)}"
    for tool in request.tools:
        yield f"tool {tool.name}:"
        yield from _indented(tool.description, f"parameters: {_text(tool.parameters)}")
    for message in request.messages:
        yield f"{message.role} message:"
        calls = (f"calls {name} {args}" for name, args in message.calls)
        rest = (f"{key}: {_text(value)}" for key, value in message.rest.items())
        yield from _indented(message.text, *calls, *rest)


def _indented(*texts: str) -> Iterator[str]:
    for line in "\n".join(filter(None, texts)).split("\n"):
        yield from (f"  {piece}" for piece in _PIECE.findall(line) or [""])


def _text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
