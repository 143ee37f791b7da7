"""fs-read: a small file at once, a large one in pages, an image, or a folder's names."""

import os
import stat

import trio

from nodwyn.egress.redact import Redactor
from nodwyn.log.events import FileSeen
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.files.encoding import SNIFF_BYTES, UTF8, encoding_of, require_text, shown
from nodwyn.tools.files.excerpts import Excerpts
from nodwyn.tools.files.images import MAX_IMAGE_BYTES, image_type, offer_image
from nodwyn.tools.files.pages import FOOTER_BYTES, Page, notebook_gaps
from nodwyn.tools.files.places import Place
from nodwyn.tools.files.seen import MAX_WHOLE_BYTES, digest_of
from nodwyn.tools.specs import Read

INLINE_BYTES = 256 * 1024  # a larger file is read in a thread
# Limit on a notebook whose outputs fs-read skips: a larger one is read like any other file.
MAX_NOTEBOOK_BYTES = 64 * 2**20


class Reader:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        # A line and its offset in the last file paged, so that the next page needs no recount.
        self._bookmark: tuple[object, int, int] = (None, 1, 0)

    async def read(self, place: Place, call: Read, scope: CallScope) -> Outcome:
        """The text is redacted."""
        with place.open(folders=True) as (file, status):
            if stat.S_ISDIR(status.st_mode):
                listing = await trio.to_thread.run_sync(_list_folder, file, call, scope.max_bytes)
                return Outcome(self._redactor.redact(listing))
            size, head = status.st_size, os.pread(file, SNIFF_BYTES, 0)
            if image_type(head):
                data = os.pread(file, min(size, MAX_IMAGE_BYTES + 1), 0)
                name = self._redactor.redact(shown(place.name))
                text, image = await offer_image(name, data, scope)
                return Outcome(text, images=[image]) if image else Outcome(text, "error")
            require_text(head, place.name, size)
            if size <= INLINE_BYTES:
                return self._read(place, file, status, call, scope.max_bytes)
            return await trio.to_thread.run_sync(
                self._read, place, file, status, call, scope.max_bytes
            )

    def whole(self, place: Place) -> tuple[str, FileSeen]:
        """All of a file's text, with no remark added."""
        with place.open() as (file, status):
            if status.st_size > MAX_WHOLE_BYTES:
                raise ToolError(
                    f"{place.name} is over {MAX_WHOLE_BYTES:,} bytes. fs-read gives it in pages."
                )
            data = os.pread(file, status.st_size, 0)
        require_text(data, place.name, len(data))
        return self._all_of(data)[0], FileSeen(shown(place.name), digest_of(data))

    def _all_of(self, data: bytes) -> tuple[str, str]:
        """The text, and a notice about its encoding."""
        try:
            encoding, text = UTF8, data.decode()
        except UnicodeDecodeError:
            encoding = encoding_of(data)
            text = encoding.decode(data)
        return shown(self._redactor.redact(text.removeprefix("\ufeff"))), encoding.notice

    def _read(
        self, place: Place, file: int, status: os.stat_result, call: Read, max_bytes: int
    ) -> Outcome:
        size, is_notebook = status.st_size, place.path.endswith(".ipynb")
        is_held = size <= (MAX_NOTEBOOK_BYTES if is_notebook else MAX_WHOLE_BYTES)
        data = os.pread(file, size, 0) if is_held else None
        seen = None if data is None else FileSeen(shown(place.name), digest_of(data))
        if data == b"":
            return Outcome("[the file is empty]", seen=seen)
        gaps = notebook_gaps(data) if data and is_notebook else []
        wants_rows = call.offset or call.limit or call.column or call.numbered or gaps
        if data and size <= max_bytes and not wants_rows:
            text = _noted(*self._all_of(data))
            if len(text.encode()) <= max_bytes:
                return Outcome(text, seen=seen)
        excerpts = Excerpts(file, size if data is None else len(data), self._redactor, data)
        line, line_start = self._seek(excerpts, status, call.offset or 1)
        if line_start + (call.column or 1) > excerpts.size:
            raise ToolError("column is past the end of the file.")
        page = Page(
            excerpts, line, line_start, call.column or 1, numbered=call.numbered is not False
        )
        is_one_line = bool(gaps) and excerpts.line_end(0) == excerpts.size
        notice = excerpts.encoding.notice
        text = page.fill(
            max_bytes - len(notice.encode()),
            call.limit,
            gaps,
            cuts_lines=size > max_bytes and not is_one_line,
        )
        if seen and page.shown != [(0, excerpts.size)]:
            seen.parts, seen.size = page.shown, excerpts.size
        return Outcome(_noted(text, notice), seen=seen)

    def _seek(self, file: Excerpts, status: os.stat_result, wanted: int) -> tuple[int, int]:
        """The number of line `wanted`, and its offset. A huge file's end is not counted up to."""
        if wanted < 0:
            at = file.lines_back(file.size - 1, -wanted)
            if at and file.data is None:
                return wanted, at
            return (file.data or b"").count(b"\n", 0, at) + 1, at
        version = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        known, line, at = self._bookmark
        if known != version or line > wanted or file.data is not None:
            line, at = 1, 0
        at, short = file.lines_on(at, wanted - line)
        if short:
            raise ToolError(
                f"offset {wanted} is past the end: the file has {wanted - short} lines."
            )
        self._bookmark = version, wanted, at
        return wanted, at


def _noted(text: str, notice: str) -> str:
    return f"{text.removesuffix(chr(10))}\n{notice}" if notice else text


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
