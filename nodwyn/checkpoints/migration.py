"""Take over the first release's undo journals: `undo/SESSION/NUMBER.jsonl`, one a turn.

A journal has the old content as pieces of the new, so it can be read only while the file is as the
turn left it. One that cannot be read yet stays, with all before it, and is tried again.
"""

import hashlib
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from nodwyn.checkpoints.recorder import Recorder
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.checkpoints.store.trees import FILE, PLAIN_FOLDER, PROJECT, Delta, Entry, parent_of
from nodwyn.log.events import FilesChanged, SessionStart


class _Write(Struct):
    path: bytes
    before: str | None  # SHA-256; None: there was no file
    after: str | None
    pieces: list[bytes | tuple[int, int]]  # the old content: bytes, and ranges of the new content
    folders: int  # how many were made for it


class _Changed(Exception):
    """The file of this name is no longer as the journal knew it."""


async def take_over(recorder: Recorder) -> str | None:
    """Log each journal as a turn's change. Gives the file that stands in the way, if one does."""
    folder = recorder.old_journals
    done = {event.turn for event in recorder.journal.events if isinstance(event, FilesChanged)}
    contents: dict[bytes, bytes | None] = {}
    for journal in sorted(folder.glob("*.jsonl"), reverse=True):
        turn = -int(journal.stem)
        if turn not in done:
            try:
                delta = await recorder.place.using_store(
                    partial(_read, recorder, journal, contents)
                )
            except _Changed as changed:
                return recorder.clean(str(changed))
            recorder.log(FilesChanged(turn, *await recorder.keep(delta), minor=not delta))
            recorder.journal.sync()
        journal.unlink()
    with suppress(OSError):
        folder.rmdir()
    return None


def _read(
    recorder: Recorder, journal: Path, contents: dict[bytes, bytes | None], objects: Objects
) -> Delta:
    """`contents` has each file as it was before the later journals, and is taken further back."""
    writes = []
    for line in journal.read_bytes().split(b"\n"):
        with suppress(msgspec.DecodeError):  # a torn record's write never happened
            writes.append(msgspec.json.decode(line, type=_Write))
    start, disk = recorder.journal.events[0], recorder.place.disk
    assert isinstance(start, SessionStart)
    delta: Delta = {}
    for write in reversed(writes):
        name = os.path.relpath(os.fsdecode(write.path), start.repo)  # the project may have moved
        file = Path(recorder.around.start, name)
        path = PROJECT + b"/" + os.fsencode(file.relative_to(recorder.root))
        if path not in contents:
            contents[path] = file.read_bytes() if file.is_file() else None
        new = contents[path]
        digest = None if new is None else hashlib.sha256(new).hexdigest()
        if digest == write.before:
            continue
        if new is None or digest != write.after:
            raise _Changed(name)
        parts = (part if isinstance(part, bytes) else new[slice(*part)] for part in write.pieces)
        old = contents[path] = b"".join(parts) if write.before else None
        status = disk.status(path)
        mode = status.st_mode & 0o7777 if status else 0o644
        before, after = (
            None if data is None else Entry(FILE, mode, objects.add("blob", data))
            for data in (old, new)
        )
        delta[path] = before, delta[path][1] if path in delta else after
        for _ in range(write.folders):
            delta[path := parent_of(path)] = None, PLAIN_FOLDER
    objects.flush()
    return delta
