"""A command's output: redacted as it arrives, kept in a file, and shown by its head and tail."""

import codecs
import re
from pathlib import Path
from typing import BinaryIO

from nodwyn.egress.redact import Redactor
from nodwyn.tools.use import first_bytes, last_bytes

MAX_KEPT_BYTES = 64 * 1024 * 1024
MAX_ESCAPE = 32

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
        self._head = self._tail = ""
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

    def close(self, last_words: str = "") -> None:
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
            self._write(self._head.encode())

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
        self._head += text[: self._max_bytes - len(self._head)]
        self._tail = (self._tail + text)[-self._max_bytes :]

    def summary(self, ending: str) -> str:
        """The output, then `ending` on a line of its own, within the size."""
        room = self._max_bytes - len(ending.encode()) - 1
        if self._bytes <= room:
            return "\n".join(filter(None, [self._head.removesuffix("\n"), ending]))
        if self._file is None and not self._lost:
            self.path.write_text(self._head, "utf-8")
        room -= len(str(self.path)) + 150
        head, tail = first_bytes(self._head, room // 3), last_bytes(self._tail, room * 2 // 3)
        head = head[: head.rfind("\n") + 1] or head
        tail = tail.removesuffix("\n")
        tail = tail.partition("\n")[2] or tail
        left_out = self._bytes - len(head.encode()) - len(tail.encode())
        gap = (
            f"[{left_out:,} bytes left out, of {self._lines:,} lines in all;"
            f" fs-read {self.path} with offset={head.count(chr(10)) + 1}"
            f" for {'more' if self._lost else 'the rest'}]"
        )
        return "\n".join(filter(None, [head.removesuffix("\n"), gap, tail, ending]))
