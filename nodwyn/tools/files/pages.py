"""One page of a file: numbered lines, with huge lines and a notebook's outputs cut short."""

from bisect import bisect_right
from itertools import accumulate, takewhile

import msgspec
from msgspec import Raw, Struct

from nodwyn.tools.files.excerpts import Excerpts, Span

# Limit on a line in a file that fs-read gives in pages: the rest is skipped unless it is asked for.
MAX_LINE_BYTES = 2000
# Limit on a notebook cell's outputs in fs-read: all but their start is skipped unless asked for.
MAX_OUTPUT_BYTES = 1500
OUTPUT_START_BYTES = 500
FOOTER_BYTES = 160


class _Cell(Struct):
    outputs: Raw = Raw()
    attachments: Raw = Raw()


class _Notebook(Struct):
    cells: list[_Cell]


def notebook_gaps(data: bytes) -> list[Span]:
    """The bytes to skip. A notebook is otherwise shown as it is, so that fs-edit can quote it."""
    try:
        cells = msgspec.json.decode(data, type=_Notebook).cells
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return []
    gaps, end = [], 0
    for part in (part for cell in cells for part in (cell.attachments, cell.outputs)):
        if len(part) > MAX_OUTPUT_BYTES and (start := data.find(bytes(part), end)) >= 0:
            end = start + len(part)
            gaps.append((start + OUTPUT_START_BYTES, end))
    return gaps


class Page:
    """Reads on from a line and a column until its room or its lines are used up."""

    def __init__(
        self, file: Excerpts, line: int, line_start: int, column: int, *, numbered: bool
    ) -> None:
        self.shown: list[Span] = []
        self._file = file
        self._numbered = numbered
        self._first_line = self._line = line  # negative where it is counted from the end
        self._line_start = line_start
        self._start = self._at = line_start + column - 1
        self._rows: list[str] = []
        self._room = 0

    def fill(self, room: int, limit: int | None, gaps: list[Span], *, cuts_lines: bool) -> str:
        size, self._room = self._file.size, max(room - FOOTER_BYTES, 16)
        gaps = [gap for gap in gaps if gap[0] > self._start]  # one that is asked for is shown
        wants_line = limit == 1 or self._at > self._line_start
        most = min(limit or size, size)
        while self._at < size and (left := most - self._line + self._first_line) > 0:
            gap = next(iter(gaps[bisect_right(gaps, (self._at, 0)) :]), (size, size))
            may_cut = cuts_lines and not (wants_line and self._at == self._start)
            if not (self._add_ordinary_lines(left, gap[0]) or self._add_row(gap, may_cut)):
                break
        return "".join(self._rows) if self._at >= size else self._unfinished()

    def _add_ordinary_lines(self, most: int, stop: int) -> bool:
        """All at once: those up to the first that is huge, holds a secret or does not fit."""
        file, at = self._file, self._at
        lines = file.read(at, min(at + self._room, stop)).split(b"\n", most)[:-1]
        if max(map(len, lines), default=0) > MAX_LINE_BYTES:
            lines = list(takewhile(lambda line: len(line) <= MAX_LINE_BYTES, lines))
        ends = list(accumulate((len(line) + 1 for line in lines), initial=at))
        if secrets := file.secrets_in(at, ends[-1]):
            del ends[max(bisect_right(ends, secrets[0][0]), 1) :]
        rows = file.text(at, ends[-1]).encode().split(b"\n")[: len(ends) - 1]
        if self._numbered:
            rows = [b"%d:%s" % row for row in enumerate(rows, self._line)]
        count = bisect_right(list(accumulate(len(row) + 1 for row in rows)), self._room)
        if count:
            self._add(b"\n".join([*rows[:count], b""]).decode(), ends[count], ends[count])
        return count > 0

    def _add_row(self, gap: Span, may_cut: bool) -> bool:
        """One line, or as much of it as is to be shown. False: the page is full."""
        file, at, room = self._file, self._at, self._room
        end = after = self._row_end()
        if gap[0] < end and gap[0] - at <= room:
            end, after = file.whole_end(at, gap[0]), gap[1]
        elif may_cut and self._is_huge(end):
            end = file.whole_end(at, at + MAX_LINE_BYTES)
        label = f"{self._line}:" if self._numbered else ""
        if end - at <= 2 * room:  # a secret's marker may be shorter than it is
            row = label + file.text(at, end) + self._skipping(end, after)
            if len(row.encode()) <= room:
                self._add(row, end, after)
                return True
        if not self._rows:
            self._add_start_of_row(label, end)
        return False

    def _row_end(self) -> int:
        """A secret of several lines is one marker, so those lines are one row."""
        file, end = self._file, self._file.line_end(self._at)
        while end < min(file.size, self._at + 2 * self._room) and file.secrets_in(end - 1, end):
            end = file.line_end(end)
        return end

    def _is_huge(self, end: int) -> bool:
        is_long = end - self._at > MAX_LINE_BYTES * 5 // 4  # else the note would save nothing
        return is_long and b"\n" not in self._file.read(self._at, self._at + MAX_LINE_BYTES)

    def _skipping(self, start: int, end: int) -> str:
        if start == end:
            return ""
        column = start - self._line_start + 1
        return (
            f"… [{end - start:,} bytes skipped; they are at offset={self._line}, column={column}]\n"
        )

    def _add_start_of_row(self, label: str, row_end: int) -> None:
        length = min(self._room, row_end - self._at)
        while True:  # markers and U+FFFD can be longer than what they stand for
            end = self._file.whole_end(self._at, self._at + length)
            row = label + self._file.text(self._at, end)
            if len(row.encode()) <= self._room or length <= 8:
                return self._add(row, end, end)
            length = max(length * 3 // 4, 8)

    def _add(self, row: str, end: int, after: int) -> None:
        """The bytes up to `end` are in `row`, and those from there to `after` are skipped."""
        self._rows.append(row)
        self._room -= len(row.encode())
        start = self.shown.pop()[0] if self.shown and self.shown[-1][1] == self._at else self._at
        self.shown.append((start, end))
        # Only a notebook, which is in memory, has newlines amid what is skipped.
        origin = self._at if self._file.data is not None or after == end else after - 1
        passed = self._file.read(origin, after)
        if newlines := passed.count(b"\n"):
            self._line, self._line_start = self._line + newlines, origin + passed.rfind(b"\n") + 1
        self._at = after

    def _unfinished(self) -> str:
        text, line, data = "".join(self._rows).removesuffix("\n"), self._line, self._file.data
        if self._at > self._line_start:
            column = self._at - self._line_start + 1
            return f"{text}\n[the line goes on; continue with offset={line}, column={column}]"
        whole = f"{data.count(10, 0, -1) + 1} lines" if data else f"{self._file.size:,} bytes"
        lines = f"lines {self._first_line} to {line - 1} of {whole}"
        return f"{text}\n[{lines}; continue with offset={line}]"
