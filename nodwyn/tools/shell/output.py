"""A command's output: redacted as it arrives, kept in a file, and shown by its head and tail."""

import codecs
import os
import re
from pathlib import Path
from typing import BinaryIO

from nodwyn.egress.redact import Redactor

MAX_KEPT_BYTES = 64 * 1024 * 1024
MAX_ESCAPE = 32
GAP_BYTES = 150  # for the line that says what was left out, without its path

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")
_UNFINISHED = re.compile(r"(\x1b(\[[0-9;?]*)?|\r)\Z")


class Output:
    def __init__(self, path: Path, redactor: Redactor, max_bytes: int) -> None:
        self.path = path
        self._max_bytes = max_bytes
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._redacting = redactor.stream()
        self._file: BinaryIO | None = None
        self._unfinished = ""
        self._head = self._tail = b""
        self._bytes = self._lines = 0
        self._lost = False  # the file lacks the end

    def take(self, chunk: bytes) -> None:
        # Colours go first: one in the middle of a key would hide it from the redactor.
        text = self._unfinished + self._decoder.decode(chunk)
        found = _UNFINISHED.search(text, max(len(text) - MAX_ESCAPE, 0))
        text, self._unfinished = (text[: found.start()], found[0]) if found else (text, "")
        if "\x1b" in text or "\r" in text:
            text = _COLOUR.sub("", text)
        self._keep(self._redacting.feed(text.replace("\0", "\ufffd")))

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="ignore")

    def close(self, last_words: str) -> None:
        """`last_words` go only to the file."""
        rest = self._redacting.feed(self._decoder.decode(b"", final=True))
        self._keep(rest + self._redacting.finish())
        if self._file:
            self._write(last_words.encode())
            self._file.close()

    def open_file(self) -> None:
        """Short output needs no file, so there is none until this is called."""
        if self._file is None:
            self._file = self.path.open("wb", buffering=0)
            self._write(self._head)

    def _write(self, data: bytes) -> None:
        try:
            if self._file:
                self._file.write(data)
        except OSError:  # a full disk must not stop the command
            self._lost = True

    def _keep(self, text: str) -> None:
        data = text.encode()
        self._bytes += len(data)
        self._lines += data.count(b"\n")
        if self._bytes > self._max_bytes and not self._lost:
            try:
                self.open_file()
            except OSError:
                self._lost = True
        if not self._lost:
            self._write(data)
            if self._bytes > MAX_KEPT_BYTES:
                self._write(b"\n[later output was not kept]\n")
                self._lost = True
        self._head += data[: self._max_bytes - len(self._head)]
        self._tail = (self._tail + data)[-self._max_bytes :]

    def summary(self, ending: str) -> str:
        """The output, then `ending` on a line of its own, within the size."""
        room = self._max_bytes - len(ending.encode()) - 1
        if self._bytes <= room:
            return _lines(self._head, ending.encode())
        if self._file is None and not self._lost:
            self.path.write_bytes(self._head)
        third = max((room - len(str(self.path)) - GAP_BYTES) // 3, 1)
        head, tail = self._head[:third], self._tail[-2 * third :].removesuffix(b"\n")
        head = head[: head.rfind(b"\n") + 1] or head
        tail = tail.partition(b"\n")[2] or tail
        next_line = head.count(b"\n") + 1
        gap = (
            f"[{self._bytes - len(head) - len(tail):,} bytes left out, of {self._lines:,} lines in"
            f" all; fs-read {self.path} with offset={next_line}"
            f" for {'more' if self._lost else 'the rest'}]"
        )
        return _lines(head, os.fsencode(gap), tail, ending.encode())


def _lines(*parts: bytes) -> str:
    """A character that a cut has split is dropped."""
    lines = (part.removesuffix(b"\n") for part in parts)
    return b"\n".join(filter(None, lines)).decode(errors="ignore")
