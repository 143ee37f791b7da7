"""A command's output: redacted as it arrives, kept in a file, and shown by its head and tail."""

import codecs
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from nodwyn.egress.redact import Redactor

# Limit on a command's output on disk: only the tail is kept, for the result.
MAX_KEPT_BYTES = 64 * 2**20
# Limit on a session's output on disk: that of the oldest finished commands is deleted.
MAX_SESSION_OUTPUT_BYTES = 128 * 2**20
# Limit on the output that a screen is sent at a time, while a command runs: it gets the newest.
MAX_LIVE_BYTES = 16 * 2**10
MAX_FRAME_CHARS = 4096  # a longer line is no progress bar, and is not held back
MAX_ESCAPE = 32  # characters of an escape sequence that may be split between chunks
_SLACK_BYTES = 2**20  # a file passes its limit by one chunk
GAP_BYTES = 150  # for the line that says what was left out, without its path

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)")
_UNFINISHED = re.compile(r"(\x1b(\[[0-9;?]*)?|\r)\Z")
_EARLIER_FRAMES = re.compile(r"(?m)^[^\n]*\r(?=[ \t]*+\S)")
_DRAWN_OVER = re.compile(r"[^\r\n]\r")
_WIPED = re.compile(r"(?m)\r[\r ]*$")


def make_room(folder: Path, in_use: Collection[Path]) -> None:
    """For one more command's output, within the session's limit."""
    files = sorted(folder.glob("*.log"), key=lambda file: -int(file.stem))
    total = MAX_KEPT_BYTES
    for file in files:
        total += file.stat().st_size
        if total > MAX_SESSION_OUTPUT_BYTES + _SLACK_BYTES and file not in in_use:
            file.unlink()


class CommandOutput:
    def __init__(self, path: Path, redactor: Redactor, max_bytes: int) -> None:
        self.path = path
        self._max_bytes = max_bytes
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._redacting = redactor.stream()
        self._file: BinaryIO | None = None
        self._unfinished = ""
        self._line = ""  # the last, while it has no end and so may be drawn again
        self.was_redrawn = False
        self._head = self._tail = self._fresh = b""
        self._bytes = self._lines = 0
        self._lost = False  # the file lacks the end

    def take(self, chunk: bytes) -> None:
        # Colours go first: one in the middle of a key would hide it from the redactor.
        text = self._unfinished + self._decoder.decode(chunk)
        found = _UNFINISHED.search(text, max(len(text) - MAX_ESCAPE, 0))
        text, self._unfinished = (text[: found.start()], found[0]) if found else (text, "")
        if "\x1b" in text or "\r" in text:
            text = _COLOUR.sub("", text)
        self._keep_lines(self._redacting.feed(text.replace("\0", "\ufffd")))

    def _keep_lines(self, text: str) -> None:
        """Of a line that is drawn again and again, as a progress bar is, only the last frame."""
        text = self._line + text
        if "\r" in text:
            self.was_redrawn |= _DRAWN_OVER.search(text) is not None
            text = _EARLIER_FRAMES.sub("", text)
        end = text.rfind("\n") + 1
        end = end if len(text) - end <= MAX_FRAME_CHARS else len(text)
        self._line = text[end:]
        self._keep(_WIPED.sub("", text[:end]) if "\r" in text else text[:end])
        if self._file and not self._lost:  # for a reader now; the next write goes over it
            with suppress(OSError):
                at = self._file.tell()
                self._file.truncate(at + os.pwrite(self._file.fileno(), self._line.encode(), at))

    def take_fresh(self) -> str:
        """The lines since the last call."""
        fresh, self._fresh = self._fresh, b""
        if len(fresh) == MAX_LIVE_BYTES:
            fresh = fresh.partition(b"\n")[2] or fresh
        return fresh.decode(errors="ignore")

    @property
    def both_ends(self) -> str:
        ends = [self._head] if self._bytes <= self._max_bytes else [self._head, self._tail]
        return b"\n".join(ends).decode(errors="ignore") + self._line

    def close(self, last_words: str) -> None:
        """`last_words` go only to the file."""
        rest = self._redacting.feed(self._decoder.decode(b"", final=True))
        self._keep_lines(rest + self._redacting.finish())
        last, self._line = self._line, ""
        self._keep(_WIPED.sub("", last))
        if self._file:
            self._write(last_words.encode())
            with suppress(OSError):
                self._file.truncate()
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
        self._fresh = (self._fresh + data)[-MAX_LIVE_BYTES:]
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
