"""fs-read: a small file at once, a large one in pages, or a folder's names."""

import os
import stat

import trio

from nodwyn.egress.redact import Redactor
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.excerpts import (
    SNIFF_BYTES,
    Excerpts,
    character_start,
    require_text,
    shown,
)
from nodwyn.tools.project import Project, Stamp, stamp
from nodwyn.tools.specs import Read

INLINE_BYTES = 256 * 1024  # a larger file is read in a thread
BLOCK_BYTES = 256 * 1024
FOOTER_BYTES = 120


class Reader:
    def __init__(self, project: Project, redactor: Redactor) -> None:
        self._project = project
        self._redactor = redactor
        # A line and its offset in the last file paged, so that the next page needs no recount.
        self._bookmark: tuple[Stamp | None, int, int] = (None, 1, 0)

    async def read(self, path: str, call: Read, max_bytes: int) -> tuple[str, Stamp]:
        """Redacted text, and the stamp of what was read."""
        name = self._project.name(path)
        with self._project.open(path, folders=True) as (file, status):
            size = status.st_size
            if stat.S_ISDIR(status.st_mode):
                listing = await trio.to_thread.run_sync(_list_folder, file, call, max_bytes)
                return self._redactor.redact(listing), stamp(status)
            if size <= max_bytes and not (call.offset or call.limit or call.column):
                data = os.pread(file, size, 0)
                require_text(data, name, size)
                text = shown(self._redactor.redact(data.decode("utf-8-sig", "surrogateescape")))
                if len(text.encode()) <= max_bytes:
                    return text or "[the file is empty]", stamp(status)
            require_text(os.pread(file, SNIFF_BYTES, 0), name, size)
            if size <= INLINE_BYTES:
                return self._page(file, status, call, max_bytes), stamp(status)
            page = await trio.to_thread.run_sync(self._page, file, status, call, max_bytes)
            return page, stamp(status)

    def _page(self, file: int, status: os.stat_result, call: Read, max_bytes: int) -> str:
        size, line = status.st_size, call.offset or 1
        if not size:
            return "[the file is empty]"
        line_start = self._seek(file, status, line) if line > 0 else _seek_back(file, size, -line)
        if line < 0 and line_start == 0:
            line = 1
        start = line_start + max((call.column or 1) - 1, 0)
        if start >= size:
            raise ToolError("column is past the end of the file.")
        room = max(max_bytes - FOOTER_BYTES, 16)
        data = os.pread(file, room + 1, start)
        excerpts = Excerpts(file, start, start + room, self._redactor)
        length = room
        while True:  # markers and U+FFFD can be longer than what they stand for
            length = _page_length(data, length, call.limit)
            text = excerpts.part(start, start + length)
            if len(text.encode()) <= room or length <= 8:
                break
            length = max(length * 3 // 4, 8)
        lines = data.count(b"\n", 0, length)
        if start + length >= size:
            return text
        if not lines:
            column = start + length - line_start + 1
            return f"{text}\n[the line goes on; continue with offset={line}, column={column}]"
        if size <= INLINE_BYTES:
            whole = f"{os.pread(file, size - 1, 0).count(10) + 1} lines"
        else:
            whole = f"{size:,} bytes"
        return (
            text.removesuffix("\n")
            + f"\n[lines {line} to {line + lines - 1} of {whole};"
            + f" continue with offset={line + lines}]"
        )

    def _seek(self, file: int, status: os.stat_result, wanted: int) -> int:
        """The offset at which line `wanted` begins."""
        known, line, at = self._bookmark
        if known != stamp(status) or line > wanted:
            line, at = 1, 0
        last = status.st_size - 1  # a newline there begins no line
        while line < wanted:
            block = _block(file, at, min(BLOCK_BYTES, last - at), status.st_size)
            if not block:
                raise ToolError(f"offset {wanted} is past the end: the file has {line} lines.")
            ends = block.count(b"\n")
            if line + ends < wanted:
                line, at = line + ends, at + len(block)
            else:
                line, at = wanted, at + len(block) - len(block.split(b"\n", wanted - line)[-1])
        self._bookmark = stamp(status), line, at
        return at


def _block(file: int, at: int, length: int, size: int) -> bytes:
    if size > INLINE_BYTES:
        trio.from_thread.check_cancelled()
    return os.pread(file, length, at)


def _seek_back(file: int, size: int, lines: int) -> int:
    """The offset at which the last `lines` lines begin."""
    end = size - 1
    while end > 0:
        start = max(end - BLOCK_BYTES, 0)
        block = _block(file, start, end - start, size)
        ends = block.count(b"\n")
        if ends >= lines:
            return start + len(block.rsplit(b"\n", lines)[0]) + 1
        lines, end = lines - ends, start
    return 0


def _page_length(data: bytes, room: int, limit: int | None) -> int:
    """Whole lines if even one fits, else whole characters."""
    page = data[:room]
    if limit and page.count(b"\n") >= limit:
        return len(page) - len(page.split(b"\n", limit)[-1])
    if len(data) <= room:
        return len(data)
    return page.rfind(b"\n") + 1 or character_start(data, room)


def _list_folder(folder: int, call: Read, max_bytes: int) -> str:
    with os.scandir(folder) as entries:
        names = sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)
    if not names:
        return "[the folder is empty]"
    offset = call.offset or 1
    first = offset - 1 if offset > 0 else max(len(names) + offset, 0)
    page, room = [], max_bytes - FOOTER_BYTES
    for name in map(shown, names[first:][: call.limit or None]):
        room -= len(name.encode()) + 1
        if room < 0:
            break
        page.append(name)
    if not page or first + len(page) < len(names):
        more = f"; continue with offset={first + len(page) + 1}" if page else ""
        page.append(f"[the folder has {len(names)} entries{more}]")
    return "\n".join(page)
