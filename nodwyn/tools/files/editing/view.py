"""A whole file as a model sees it, and the way back from a place in that text to the file's bytes.

The text is kept as UTF-8, and is never split into lines: either would take several times the
file's size.
"""

import io
from bisect import bisect_left, bisect_right
from codecs import BOM_UTF8

from nodwyn.egress.redact import MARKER, Redactor
from nodwyn.tools.files.encoding import encoding_of, shown
from nodwyn.tools.files.excerpts import Span, secret_spans

BLOCK_BYTES = 8192  # a longer line is treated as several, so that no change has to copy all of it


class View:
    """LF endings, no BOM, the marker for each secret, and U+FFFD for each undecodable byte."""

    def __init__(self, data: bytes, redactor: Redactor) -> None:
        self.data = data
        self.encoding = encoding_of(data)
        self.has_crlf = b"\r\n" in data
        self.secrets: dict[int, Span] = {}  # by where its marker is in the text
        # For each block and each secret: its offset in the text, and in the data, and its line.
        self._starts: list[int] = []
        self._sources: list[tuple[int, int]] = []
        self._breaks: list[int] = []  # where a block ends amid a line
        text, line = io.BytesIO(), 1
        at = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0

        def add(end: int, piece: str) -> None:
            nonlocal at, line
            self._starts.append(text.tell())
            self._sources.append((at, line))
            text.write(piece.encode())
            at, line = end, line + data.count(b"\n", at, end)

        for first, last in [*secret_spans(data, redactor), (len(data), len(data))]:
            while at < first:
                block, is_cut = data[at : min(at + BLOCK_BYTES, first)], False
                if at + len(block) < first:
                    is_cut = b"\n" not in block
                    block = block[: block.rfind(b"\n") + 1 or self.encoding.whole_length(block)]
                add(at + len(block), shown(self.encoding.decode(block)))
                self._breaks += [text.tell()] * is_cut
            if last > first:
                self.secrets[text.tell()] = first, last
            add(last, MARKER * (last > first))
        self.text = text.getvalue()
        if self.text == data:
            self.text = data  # as it mostly is: one copy will do

    def line_start(self, offset: int) -> int:
        index = bisect_right(self._breaks, offset)
        floor = self._breaks[index - 1] if index else 0
        return self.text.rfind(b"\n", floor, offset) + 1 or floor

    def line_end(self, offset: int) -> int:
        """Of the line that holds `offset`, after its newline."""
        index = bisect_left(self._breaks, offset + 1)
        ceiling = self._breaks[index] if index < len(self._breaks) else len(self.text)
        return self.text.find(b"\n", offset, ceiling) + 1 or ceiling

    def line_number(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        return self._sources[index][1] + self.text.count(b"\n", self._starts[index], offset)

    def source(self, offset: int) -> int:
        """Where the line that begins at `offset` begins in the data."""
        index = bisect_right(self._starts, offset) - 1
        at = self._sources[index][0]
        if lines := self.text.count(b"\n", self._starts[index], offset):
            block = self.data[at : at + BLOCK_BYTES]
            return at + len(block) - len(block.split(b"\n", lines)[-1])
        return at

    def is_crlf(self, offset: int) -> bool:
        """Of the line that begins there. One with no ending takes that of the line before."""
        if not self.has_crlf:
            return False
        end = self.data.find(b"\n", self.source(offset))
        return self.data.endswith(b"\r", 0, end if end >= 0 else self.data.rfind(b"\n"))
