"""What the file tools replaced, kept on disk with one journal a turn, so undo survives a resume."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from nodwyn.errors import Refused
from nodwyn.tools.call import ToolError
from nodwyn.tools.project import Project

KEPT_TURNS = 50


class Change(Struct):
    path: bytes
    before: str | None  # digests; None: there was no file
    after: str | None
    pieces: list[bytes | tuple[int, int]]  # the old content: bytes, and ranges of the new content
    folders: int  # how many were made for it


def _digest(data: bytes | None) -> str | None:
    return None if data is None else sha256(data).hexdigest()


def _shared_start(one: bytes, other: bytes) -> int:
    """The length of the whole lines with which both begin."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return one.rfind(b"\n", 0, low) + 1


def _pieces(old: bytes, new: bytes, secrets: Iterable[bytes]) -> list[bytes | tuple[int, int]]:
    """Refer to what the new content still holds. That is small, and copies no secret needlessly."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    pieces: list[bytes | tuple[int, int]] = [(0, head)]
    rest = old[head : len(old) - tail]
    for secret in secrets:
        if secret in rest and (at := new.find(secret)) >= 0:
            before, _, rest = rest.partition(secret)
            pieces += [before, (at, at + len(secret))]
    return [*pieces, rest, (len(new) - tail, len(new))]


class UndoJournal:
    def __init__(self, folder: Path, project: Project) -> None:
        self._folder = folder
        self._project = project
        self._current: Path | None = None

    def begin_turn(self) -> None:
        self._current = None

    def _journals(self) -> list[Path]:
        return sorted(self._folder.glob("*.jsonl"))

    @contextmanager
    def keeping(
        self, path: str, old: bytes | None, new: bytes, secrets: Iterable[bytes]
    ) -> Iterator[None]:
        """Record the write that the block makes. One that fails must not use up an undo."""
        if self._current is None:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            journals = self._journals()
            number = int(journals[-1].stem) + 1 if journals else 1
            self._current = self._folder / f"{number:08d}.jsonl"
            for journal in journals[: 1 - KEPT_TURNS]:
                journal.unlink()
        folders = sum(not parent.exists() for parent in Path(path).parents)
        pieces = _pieces(old or b"", new, secrets)
        change = Change(os.fsencode(path), _digest(old), _digest(new), pieces, folders)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with os.fdopen(os.open(self._current, flags, 0o600), "ab") as stream:
            is_first = stream.tell() == 0
            stream.write(b"\n" + msgspec.json.encode(change))
            stream.flush()
            os.fsync(stream.fileno())
        try:
            yield
        except OSError:
            if is_first:
                self._current.unlink()
                self._current = None
            raise

    def undo(self) -> list[str]:
        """Take back the latest turn that changed files: all of it, or nothing."""
        journals = self._journals()
        if not journals:
            return []
        changes = []
        for line in journals[-1].read_bytes().split(b"\n"):
            with suppress(msgspec.DecodeError):  # a torn record's write never happened
                changes.append(msgspec.json.decode(line, type=Change))
        contents: dict[str, bytes | None] = {}
        for change in reversed(changes):
            path = os.fsdecode(change.path)
            now = contents[path] if path in contents else self._content(path)
            if _digest(now) == change.after and now is not None:
                parts = (p if isinstance(p, bytes) else now[p[0] : p[1]] for p in change.pieces)
                contents[path] = b"".join(parts) if change.before else None
            elif _digest(now) != change.before:
                raise self._changed(path)
        for path, content in contents.items():
            if content is not None:
                self._project.replace(path, content)
            else:
                with self._project.parent(path) as (folder, name), suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=folder)
        for change in reversed(changes):
            for made in Path(os.fsdecode(change.path)).parents[: change.folders]:
                with suppress(OSError):
                    made.rmdir()
        journals[-1].unlink()
        self._current = None
        return sorted(map(self._project.name, contents))

    def _content(self, path: str) -> bytes | None:
        try:
            if self._project.resolve(path) != path:
                raise self._changed(path)
            with self._project.open(path) as (file, status):
                return os.pread(file, status.st_size, 0)
        except FileNotFoundError:
            return None
        except ToolError:
            raise self._changed(path) from None

    def _changed(self, path: str) -> Refused:
        return Refused(
            f"nothing was undone: {self._project.name(path)} has changed since nodwyn wrote it,"
            " and undoing would lose that change"
        )
