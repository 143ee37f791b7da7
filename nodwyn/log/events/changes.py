"""What happened to the project's files. `before` and `after` are trees in the checkpoint store."""

from typing import Literal

from msgspec import Struct

from nodwyn.log.events.base import Event, Record

UndoAction = Literal["undo", "redo", "rewind"]


class FileChange(Record):
    path: str  # from the start folder, else absolute. Git's files are `.git/`, and its refs
    change: Literal["added", "modified", "removed"]
    added: int = 0  # lines
    removed: int = 0
    binary: bool = False
    diff: str = ""
    cut: bool = False  # the diff was too long, and its later hunks are left out
    kept: bool = True  # else no checkpoint holds it, and undo leaves it alone


class FilesChanged(Event, tag="files.changed"):
    """A tool, a command or the strategy changed files. It comes before the call's result."""

    turn: int  # the seq that began the turn; below 0, a turn of the first release's undo journal
    before: str = ""
    after: str = ""
    call: str | None = None
    files: list[FileChange] = []  # to show; empty if the call's result shows the change itself
    more: int = 0  # files beyond those
    unclear: bool = False  # it may be the user's: a background job was running, or nodwyn crashed
    minor: bool = False  # only what tools keep for themselves, such as caches
    missed: str | None = None  # why there was no checkpoint, so that what changed is not known
    depth: int = 0  # how far below the project's root the session started


class FilesUndo(Event, tag="files.undo"):
    """Files are about to be put back. With no `files.restored` after it, that was cut short."""

    action: UndoAction
    before: str
    after: str
    changes: list[int] = []  # the seqs of the `files.changed` events that it takes back


class FilesRestored(Event, tag="files.restored"):
    """An undo, a redo or a rewind of files is complete."""

    action: UndoAction
    restored: list[str] = []
    removed: list[str] = []
    left: list[str] = []  # no checkpoint holds these, so they stay as they are
    more: int = 0  # files beyond those listed


class Progress(Struct, tag="progress", tag_field="kind"):
    """A call waits for a checkpoint, until `done` is `total`. It is not logged."""

    text: str
    done: int
    total: int
