"""Any part of a file as a model sees it: LF endings, no BOM, no secrets, nothing undecodable."""

import os
from codecs import BOM_UTF8
from functools import cached_property

import trio

from nodwyn.egress.redact import MARKER, Redactor
from nodwyn.tools.files.encoding import UTF8, Encoding, encoding_of, shown

# Limit on how far around a page or a hit a secret is looked for: a longer one may be missed.
CONTEXT_BYTES = 32 * 1024
SCAN_BYTES = 256 * 1024
_LINE_BYTES = 1024  # a first guess at how far away a newline is

Span = tuple[int, int]


def secret_spans(data: bytes, redactor: Redactor) -> list[Span]:
    """Where the secrets are. It goes in overlapping blocks, so as not to copy a large file."""
    spans: list[Span] = []
    for start in range(0, len(data), SCAN_BYTES):
        offset = max(start - CONTEXT_BYTES, 0)
        text, at = UTF8.decode(data[offset : start + SCAN_BYTES + CONTEXT_BYTES]), 0
        for first, last in redactor.spans(text):
            begins = offset + len(UTF8.encode(text[at:first]))
            at, offset = last, begins + len(UTF8.encode(text[first:last]))
            if start <= begins < start + SCAN_BYTES and not (spans and begins < spans[-1][1]):
                spans.append((begins, offset))
    return spans


class Excerpts:
    """Parts of an open file, each redacted as if all of the file had been read.

    With `data`, the whole file, it reads nothing more. Without, it must be used in a thread.
    """

    def __init__(self, file: int, size: int, redactor: Redactor, data: bytes | None = None) -> None:
        self.size = size
        self.data = data
        self._file = file
        self._redactor = redactor
        self._searched: Span = (0, 0)  # the bytes for which `_secrets` is complete
        self._secrets: list[Span] = []

    def read(self, start: int, end: int) -> bytes:
        if self.data is not None:
            return self.data[start:end]
        trio.from_thread.check_cancelled()
        return os.pread(self._file, max(min(end, self.size) - start, 0), start)

    @cached_property
    def encoding(self) -> Encoding:
        head = self.read(0, 4 * SCAN_BYTES) if self.data is None else self.data
        return encoding_of(head if len(head) == self.size else head[: UTF8.whole_length(head)])

    def text(self, start: int, end: int) -> str:
        if start == 0 and self.read(0, len(BOM_UTF8)) == BOM_UTF8:
            start = len(BOM_UTF8)
        pieces = []
        for first, last in self.secrets_in(start, end):
            pieces += [self._decode(start, first), MARKER]
            start = last
        return shown("".join([*pieces, self._decode(start, end)]))

    def _decode(self, start: int, end: int) -> str:
        data = self.read(start, end)
        return data.decode() if data.isascii() else self.encoding.decode(data)

    def secrets_in(self, start: int, end: int) -> list[Span]:
        if not self._searched[0] <= start <= end <= self._searched[1]:
            # A caller that has come back for more is likely to do so again.
            reach = end + (CONTEXT_BYTES if self._searched[1] else _LINE_BYTES)
            self._searched, origin = (start, reach), max(start - CONTEXT_BYTES, 0)
            found = secret_spans(self.read(origin, reach + CONTEXT_BYTES), self._redactor)
            self._secrets = [(origin + first, origin + last) for first, last in found]
        return [(first, last) for first, last in self._secrets if first < end and last > start]

    def whole_end(self, start: int, end: int) -> int:
        """`end`, or a little before it, so that no character from `start` on is split."""
        return start + self.encoding.whole_length(self.read(start, end))

    def line_end(self, offset: int) -> int:
        """Just past the next newline, or the file's end."""
        length = _LINE_BYTES
        while block := self.read(offset, offset + length):
            if (at := block.find(b"\n")) >= 0:
                return offset + at + 1
            offset, length = offset + len(block), SCAN_BYTES
        return self.size

    def lines_back(self, end: int, lines: int) -> int:
        """Just past the `lines`th newline before `end`, or the file's start."""
        length = _LINE_BYTES
        while end > 0:
            start = max(end - length, 0)
            block = self.read(start, end)
            if (count := block.count(b"\n")) >= lines:
                return start + len(block.rsplit(b"\n", lines)[0]) + 1
            lines, end, length = lines - count, start, SCAN_BYTES
        return 0

    def lines_on(self, start: int, lines: int) -> tuple[int, int]:
        """Where the line that comes `lines` later begins, and how many lines short the file is."""
        while lines and (block := self.read(start, min(start + SCAN_BYTES, self.size - 1))):
            if (count := block.count(b"\n")) >= lines:
                return start + len(block) - len(block.split(b"\n", lines)[-1]), 0
            start, lines = start + len(block), lines - count
        return start, lines
