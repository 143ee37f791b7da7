"""fs-edit's replacements, one after another, and which parts of the text they have changed."""

import io
import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from nodwyn.egress.redact import MARKER
from nodwyn.text import clip
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.editing.view import View

# Limit on the places that one fs-edit changes: the call fails.
MAX_PLACES = 100_000
_NEAR_LINES = 3000  # how many lines are compared with text that was not found
_NEAR_BYTES = 4000

_MARKER = MARKER.encode()
_NUMBERED = re.compile(rb"(?:\d+:.*\n)*+(?:\d+:.*)?")


class Change(NamedTuple):
    """The view's bytes from `start` to `end` have become `growth` more."""

    start: int
    end: int
    growth: int


def merged(changes: Iterable[Change]) -> list[Change]:
    """In order, with those that overlap made into one."""
    found: list[Change] = []
    for change in sorted(changes):
        if found and change.start < found[-1].end:
            start, end, growth = found.pop()
            change = Change(start, max(end, change.end), growth + change.growth)
        found.append(change)
    return found


class Draft:
    def __init__(self, view: View) -> None:
        self.text = view.text
        self.changes: list[Change] = []
        self.places = 0
        self._view = view

    def replace(self, old: bytes, new: bytes, everywhere: bool) -> None:
        if not old:
            raise ToolError("old is empty. Quote the text to replace, or use fs-write.")
        if old == new:
            raise ToolError("old and new are the same, so there is nothing to change.")
        places = self._find(old, overlapping=not everywhere)
        if not places:
            raise ToolError(f"old is not in the file. {self._nearest(old)}")
        if len(places) > 1 and not everywhere:
            lines = ", ".join(str(self._line_number(place)) for place in places[:10])
            raise ToolError(
                f"old occurs {len(places)} times (lines {lines}). Quote more, or set all."
            )
        text, whole, at = io.BytesIO(), memoryview(self.text), 0
        for place in places:
            text.writelines([whole[at:place], new])
            at = place + len(old)
        text.write(whole[at:])
        starts = self._in_view(places, at_end=False)
        ends = self._in_view([place + len(old) for place in places], at_end=True)
        growth = len(new) - len(old)
        added = (Change(start, end, growth) for start, end in zip(starts, ends, strict=True))
        self.changes = merged([*self.changes, *added])
        self.text, self.places = text.getvalue(), self.places + len(places)

    def _in_view(self, offsets: list[int], *, at_end: bool) -> list[int]:
        """The starts, or the ends, of places in the draft, as offsets in the view. A place that
        reaches into changed text takes in all of that change."""
        found, shift, index = [], 0, 0
        for offset in offsets:
            while index < len(self.changes):
                start, end, growth = self.changes[index]
                if offset < end + shift + growth + at_end:
                    if offset >= start + shift + at_end:
                        offset = (end if at_end else start) + shift
                    break
                shift, index = shift + growth, index + 1
            found.append(offset - shift)
        return found

    def _line_number(self, offset: int) -> int:
        """In the file as it is on disk."""
        return self._view.line_number(self._in_view([offset], at_end=False)[0])

    def _find(self, old: bytes, *, overlapping: bool) -> list[int]:
        places, at = [], self.text.find(old)
        while at >= 0:
            is_match = not (self._splits_marker(at) or self._splits_marker(at + len(old)))
            if is_match:
                places.append(at)
            if self.places + len(places) > MAX_PLACES:
                raise ToolError(f"old occurs over {MAX_PLACES:,} times. Quote more, or use sed.")
            at = self.text.find(old, at + (len(old) if is_match and not overlapping else 1))
        return places

    def _splits_marker(self, offset: int) -> bool:
        """A secret's marker is no text of the file, so a match never begins or ends inside one."""
        start, end = max(offset - len(_MARKER) + 1, 0), offset + len(_MARKER) - 1
        return bool(self._view.secrets) and self.text.find(_MARKER, start, end) >= 0

    def _nearest(self, old: bytes) -> str:
        if _NUMBERED.fullmatch(old):
            return "Leave out the line numbers, which are not part of it."
        wanted = max(map(bytes.strip, old.split(b"\n")), key=len)
        at = self.text.find(wanted[:200]) if wanted else -1
        if at < 0:
            head = islice(io.BytesIO(self.text[: 100 * _NEAR_LINES]), _NEAR_LINES)
            lines = [line.strip()[:200] for line in head]
            near = get_close_matches(wanted[:200], lines, 1, 0.7) if wanted else []
            if not near:
                return "Read the file again, and copy the text exactly."
            at = self.text.find(near[0])
        before = self.text[max(at - _NEAR_BYTES, 0) : at].split(b"\n")
        start = at - len(b"\n".join(before[-1 - old.count(b"\n", 0, old.index(wanted)) :]))
        lines = self.text[start : at + len(old) + _NEAR_BYTES].split(b"\n")[: old.count(b"\n") + 1]
        text = clip(b"\n".join(lines).decode(errors="ignore"), len(old) + _NEAR_BYTES)
        return (
            f"Every character counts. The nearest text, at line {self._line_number(start)}:\n{text}"
        )
