"""A file's bytes as a model sees them: LF endings, no BOM, no secrets, nothing undecodable."""

import os
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

from nodwyn.egress.redact import MARKER, Redactor
from nodwyn.tools.call import ToolError

SNIFF_BYTES = 8192
CONTEXT_BYTES = 32 * 1024  # how far around an excerpt a secret that crosses its edge is looked for
UNDECODABLE = re.compile("[\udc80-\udcff]")


def require_text(head: bytes, name: str, size: int) -> None:
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ToolError(
            f"{name} is UTF-16, and file tools take UTF-8. Use `iconv -f UTF-16 -t UTF-8` on it."
        )
    if head.find(b"\0", 0, SNIFF_BYTES) >= 0:
        raise ToolError(f"{name} is a binary file of {size:,} bytes. Inspect it with a command.")


def decode(data: bytes) -> str:
    """Reversibly: `encode` gives the same bytes back."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def shown(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text if text.isascii() else UNDECODABLE.sub("\ufffd", text)


class Excerpts:
    """Parts of the bytes `start` to `end` of a file, redacted as if all of it had been read."""

    def __init__(self, file: int, start: int, end: int, redactor: Redactor) -> None:
        self._origin = max(start - CONTEXT_BYTES, 0)
        self._data = os.pread(file, end + CONTEXT_BYTES - self._origin, self._origin)
        self._spans: list[tuple[int, int]] = []
        text, at, offset = decode(self._data), 0, 0
        for first, last in redactor.spans(text):
            begins = offset + len(encode(text[at:first]))
            at, offset = last, begins + len(encode(text[first:last]))
            self._spans.append((begins, offset))

    def part(self, start: int, end: int) -> str:
        if start == 0 and self._data.startswith(BOM_UTF8):
            start = len(BOM_UTF8)
        at, end = start - self._origin, end - self._origin
        pieces = []
        for first, last in self._spans:
            if first < end and last > at:
                pieces += [decode(self._data[at:first]), MARKER]
                at = last
        return shown("".join([*pieces, decode(self._data[at:end])]))


def character_start(data: bytes, at: int) -> int:
    """The nearest place at or before `at` that does not split a UTF-8 character or a CRLF."""
    for place in range(at, max(at - 4, -1), -1):
        if place >= len(data) or data[place] & 0xC0 != 0x80:
            return place - 1 if place and data[place - 1 : place + 1] == b"\r\n" else place
    return at
