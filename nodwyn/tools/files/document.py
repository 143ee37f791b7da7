"""Turns a change to what a model saw into a change to a file's bytes. No I/O.

A model sees a view: LF endings, no BOM, the marker for each secret, U+FFFD for each byte that is
not UTF-8. A line whose view is unchanged keeps its bytes. On a changed line, what the view hid is
put back if there is no doubt where it goes; otherwise the change is refused.
"""

import re
from bisect import bisect_right
from collections import Counter
from difflib import SequenceMatcher, get_close_matches
from itertools import accumulate

from msgspec import Struct

from nodwyn.egress.redact import MARKER, Redactor
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.excerpts import decode, encode, shown

MAX_COMPARED_LINES = 3000  # a longer changed stretch counts as one block
MAX_PLACES = 100_000
DIFF_CONTEXT = 3
BOM = "\ufeff"
UNKNOWN = "\ufffd"

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_UNKNOWN_BYTE = re.compile("[\udc80-\udcff\ufffd]")
_CANNOT_PUT_BACK = {
    UNKNOWN: f"Nothing was written: {UNKNOWN} stands for bytes that are not UTF-8, and this change"
    " would destroy them. Edit around them, or convert the file with iconv.",
    MARKER: f"Nothing was written: {MARKER} stands for a secret that you were not shown, and must"
    " not take its place in a file. Leave such lines as they are, or change one at a time. If you"
    " mean that text itself, build it from two strings.",
}


class Hunk(Struct):
    """Lines `start` to `end` of the view become `lines`."""

    start: int
    end: int
    lines: list[str]


class Document:
    def __init__(self, data: bytes, redactor: Redactor) -> None:
        text = decode(data)
        self._redactor = redactor
        self._bom = BOM if text.startswith(BOM) else ""
        text = text.removeprefix(self._bom)
        self._raw: list[str] = []  # one for each line of the view; a PEM block joins several
        self._marked: dict[int, list[str]] = {}  # what each marker on a line stands for
        self._open = False  # the last of them has not ended
        self.secrets: list[str] = []
        self._secrets_at: list[int] = []  # in the view
        self._unmoved: set[str] = set()  # the signs whose order the change certainly keeps
        view, at, length = [], 0, 0
        for first, last in [*redactor.spans(text), (len(text), len(text))]:
            plain, secret, at = text[at:first], text[first:last], last
            view.append(shown(plain) + MARKER * bool(secret))
            length += len(view[-1])
            if secret:
                self.secrets.append(secret)
                self._secrets_at.append(length - len(MARKER))
            self._add(plain, secret)
        self.view = "".join(view)
        self._lines: list[str] = _LINE.findall(self.view)

    def _add(self, plain: str, secret: str) -> None:
        lines = _LINE.findall(plain)
        for index, piece in enumerate([*lines, secret] if secret else lines):
            if self._open:
                self._raw[-1] += piece
            else:
                self._raw.append(piece)
            is_secret = index == len(lines)
            self._open = is_secret or piece[-1] != "\n"
            if is_secret or MARKER in piece:
                marked = self._marked.setdefault(len(self._raw) - 1, [])
                marked += [secret] if is_secret else [MARKER] * piece.count(MARKER)

    def rewrite(self, content: str) -> list[Hunk]:
        """The hunks that give the file this content."""
        if not self.view.startswith(BOM):
            content = content.removeprefix(self._bom)
        if self._is_crlf(0) and content != self.view:
            content = shown(content)
        return self._compare(0, len(self._lines), _LINE.findall(content))

    def replace(self, old: str, new: str, everywhere: bool) -> tuple[list[Hunk], list[int]]:
        """The hunks that put `new` for `old`, and the line of the view where each `old` is."""
        old, new = shown(old), shown(new)
        if not old:
            raise ToolError("old is empty. Quote the text to replace, or use fs-write.")
        if old == new:
            raise ToolError("old and new are the same, so there is nothing to change.")
        places = self._find(old, overlapping=not everywhere)
        if not places:
            raise ToolError(f"old is not in the file. {self._nearest(old)}")
        starts = [0, *accumulate(map(len, self._lines))]
        rows = [bisect_right(starts, place) - 1 for place in places]
        if len(places) > 1 and not everywhere:
            lines = ", ".join(str(self.line_number(row)) for row in rows[:10])
            raise ToolError(
                f"old occurs {len(places)} times (lines {lines}). Quote more, or set all."
            )
        hunks: list[Hunk] = []
        start, at, pieces = rows[0], starts[rows[0]], []
        for place, next_row in zip(places, [*rows[1:], None], strict=True):
            pieces += [self.view[at:place], new]
            at = place + len(old)
            end = min(bisect_right(starts, at), len(self._lines))
            if next_row is None or next_row >= end:  # no more places on these lines
                text = "".join([*pieces, self.view[at : starts[end]]])
                hunks += self._compare(start, end, _LINE.findall(text))
                start, at, pieces = next_row or 0, starts[next_row or 0], []
        self._unmoved = {sign for sign in _CANNOT_PUT_BACK if sign not in old + new}
        return hunks, rows

    def _find(self, old: str, *, overlapping: bool) -> list[int]:
        """A secret's marker is no text of the file, so a match never begins or ends inside one."""
        inside = {at + step for at in self._secrets_at for step in range(1, len(MARKER))}
        places, at = [], self.view.find(old)
        while at >= 0:
            is_match = at not in inside and at + len(old) not in inside
            if is_match:
                places.append(at)
            if len(places) > MAX_PLACES:
                raise ToolError(f"old occurs over {MAX_PLACES:,} times. Quote more, or use sed.")
            at = self.view.find(old, at + (len(old) if is_match and not overlapping else 1))
        return places

    def line_number(self, row: int) -> int:
        joined = (s for at, marked in self._marked.items() if at < row for s in marked)
        return row + 1 + sum(secret.count("\n") for secret in joined)

    def _nearest(self, old: str) -> str:
        wanted = max(old.split("\n"), key=lambda line: len(line.strip())).strip()[:200]
        lines = [line.strip()[:200] for line in self._lines[: 10 * MAX_COMPARED_LINES]]
        rows = [row for row, line in enumerate(lines) if wanted and wanted in line]
        if not rows and (near := get_close_matches(wanted, lines[:MAX_COMPARED_LINES], 1, 0.7)):
            rows = [lines.index(near[0])]
        if not rows:
            return "Read the file again, and copy the text exactly."
        before = old[: old.index(wanted)].count("\n")
        start = max(rows[0] - before, 0)
        text = "".join(self._lines[start : start + old.count("\n") + 1])
        return f"Whitespace counts. The nearest text, at line {self.line_number(start)}:\n{text}"

    def _compare(self, start: int, end: int, new: list[str]) -> list[Hunk]:
        old, head, tail = self._lines[start:end], 0, 0
        shorter = min(len(old), len(new))
        while head < shorter and old[head] == new[head]:
            head += 1
        while tail < shorter - head and old[-1 - tail] == new[-1 - tail]:
            tail += 1
        old, new, start = old[head : len(old) - tail], new[head : len(new) - tail], start + head
        if not old or not new or max(len(old), len(new)) > MAX_COMPARED_LINES:
            return [Hunk(start, start + len(old), new)] if old or new else []
        return [
            Hunk(start + i, start + j, new[k:m])
            for tag, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes()
            if tag != "equal"
        ]

    def apply(self, hunks: list[Hunk]) -> bytes:
        restored = iter(self._restore(hunks))
        pieces, at = [self._bom], 0
        for hunk in hunks:
            pieces += self._raw[at : hunk.start]
            for index in range(len(hunk.lines)):
                line = next(restored)
                row = max(min(hunk.start + index, hunk.end - 1), 0)
                if line.endswith("\n") and not line.endswith("\r\n") and self._is_crlf(row):
                    line = line[:-1] + "\r\n"
                pieces.append(line)
            at = hunk.end
        text = "".join([*pieces, *self._raw[at:]])
        if self.secrets:
            visible = self._redactor.redact(text)
            if any(secret in visible and secret not in self.view for secret in set(self.secrets)):
                raise ToolError(f"This would uncover a secret. Keep the text next to {MARKER}.")
        return encode(text)

    def _is_crlf(self, row: int) -> bool:
        """The last line may have no ending, and then takes that of the line before."""
        ended = [line for line in self._raw[max(row - 1, 0) : row + 1] if line.endswith("\n")]
        return bool(ended) and ended[-1].endswith("\r\n")

    def _restore(self, hunks: list[Hunk]) -> list[str]:
        """The hunks' new lines, with what the view hid put back."""
        rows = [row for hunk in hunks for row in range(hunk.start, hunk.end)]
        lines = [line for hunk in hunks for line in hunk.lines]
        hidden = {row: found for row in rows if (found := _UNKNOWN_BYTE.findall(self._raw[row]))}
        if any(byte != UNKNOWN for found in hidden.values() for byte in found):
            lines = self._put_back(UNKNOWN, hidden, lines)
        hidden = {row: self._marked[row] for row in rows if row in self._marked}
        if self._marked and not self.secrets:
            return lines  # here the marker is just text
        return self._put_back(MARKER, hidden, lines)

    def _put_back(self, sign: str, hidden: dict[int, list[str]], lines: list[str]) -> list[str]:
        """Pair each new line that has `sign` with the old line that it came from."""
        wanting = [index for index, line in enumerate(lines) if sign in line]
        if not wanting:
            return lines
        by_text: dict[str, list[int]] = {}
        for row in hidden:
            by_text.setdefault(self._lines[row].strip(), []).append(row)
        counts = Counter(lines[index].strip() for index in wanting)
        moved = {text for text, count in counts.items() if count == len(by_text.get(text, ()))}
        unmoved = sign in self._unmoved
        if unmoved:
            moved = set()
        # What is left was reworded. Only its order could pair it, which is no way to place secrets.
        rest = [v for row in hidden if self._lines[row].strip() not in moved for v in hidden[row]]
        needed = sum(text.count(sign) * n for text, n in counts.items() if text not in moved)
        if needed and (
            needed != len(rest) or (sign == MARKER and len({*rest}) > 1 and not unmoved)
        ):
            raise ToolError(_CANNOT_PUT_BACK[sign])
        lines, others = list(lines), iter(rest)
        for index in wanting:
            text = lines[index].strip()
            values = iter(hidden[by_text[text].pop(0)]) if text in moved else others
            first, *parts = lines[index].split(sign)
            lines[index] = first + "".join(next(values, sign) + part for part in parts)
        return lines

    def diff(self, name: str, hunks: list[Hunk]) -> str:
        """Unified, and of the view, so it holds none of the file's secrets."""
        groups: list[list[Hunk]] = []
        for hunk in hunks:
            if groups and hunk.start - groups[-1][-1].end <= 2 * DIFF_CONTEXT:
                groups[-1].append(hunk)
            else:
                groups.append([hunk])
        out, shift = [f"--- a/{name}\n", f"+++ b/{name}\n"], 0
        for group in groups:
            at = start = max(group[0].start - DIFF_CONTEXT, 0)
            end = min(group[-1].end + DIFF_CONTEXT, len(self._lines))
            grown = sum(len(hunk.lines) - (hunk.end - hunk.start) for hunk in group)
            old, new = end - start, end - start + grown
            first = self.line_number(start) - 1
            out.append(f"@@ -{first + bool(old)},{old} +{first + shift + bool(new)},{new} @@\n")
            for hunk in group:
                out += (" " + line for line in self._lines[at : hunk.start])
                out += ("-" + line for line in self._lines[hunk.start : hunk.end])
                out += ("+" + shown(line) for line in hunk.lines)
                at = hunk.end
            out += (" " + line for line in self._lines[at:end])
            shift += grown
        unended = "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith("\n") else line + unended for line in out)
