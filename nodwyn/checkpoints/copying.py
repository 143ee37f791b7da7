"""Copy the project's files for a workspace, going by the scan that has just been made of them."""

import os
import stat
from contextlib import suppress

from nodwyn.checkpoints.disk import GONE, OPEN_FILE, OPEN_FOLDER
from nodwyn.checkpoints.omissions import BYTECODE
from nodwyn.checkpoints.scan import Folder, stamp_of
from nodwyn.checkpoints.store.trees import CACHE, DEPENDENCIES, FOLDER, LINK, UNCOPIED, Entry
from nodwyn.checkpoints.workspace import Workspace

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_GIT_OBJECTS = b".git/objects"


class Copier:
    """A copy of a workspace shares and borrows what that one does, and has all the rest."""

    def __init__(self, root: str, parent: Workspace | None) -> None:
        self.shared = list(parent.shared) if parent else []
        self.borrowed = dict(parent.borrowed) if parent else {}
        self._root = root
        self._is_first = parent is None

    def copy(self, folder: Folder, source: str, target: str) -> Folder:
        """Gives the scan of the copy, so that its files need not be read again."""
        return self._folder(folder, None, os.fsencode(source), None, os.fsencode(target), b"")

    def _folder(
        self,
        folder: Folder,
        above: int | None,
        name: bytes,
        new_above: int | None,
        new_name: bytes,
        prefix: bytes,
    ) -> Folder:
        os.mkdir(new_name, 0o700, dir_fd=new_above)
        target = os.open(new_name, OPEN_FOLDER, dir_fd=new_above)
        made = Folder(id=folder.id)
        try:
            with suppress(*GONE):
                source = os.open(name, OPEN_FOLDER, dir_fd=above)
                try:
                    self._files(folder, made, source, target, prefix)
                    self._folders(folder, made, source, target, prefix)
                finally:
                    os.close(source)
            os.fchmod(target, folder.mode)
        finally:
            os.close(target)
        return made

    def _files(self, folder: Folder, made: Folder, source: int, target: int, prefix: bytes) -> None:
        for name, stamp, entry in zip(folder.names, folder.stamps, folder.entries, strict=True):
            if entry is None:
                continue
            if self._is_first and not entry.is_held:
                os.close(os.open(name, _CREATE, 0o600, dir_fd=target))
                self._borrow(prefix + name)
            elif copied := _copy_file(source, target, name, entry):
                was, now = copied
                made.names.append(name)
                made.entries.append(entry)
                made.sizes.append(now.st_size)
                made.size += now.st_size
                # The copy has the old time, so even a write in this very tick changes its stamp.
                made.stamps.append(hash(stamp_of(now)) if hash(stamp_of(was)) == stamp else 0)

    def _folders(
        self, folder: Folder, made: Folder, source: int, target: int, prefix: bytes
    ) -> None:
        for name, inner in folder.folders.items():
            path = prefix + name
            if self._is_first and path == _GIT_OBJECTS:
                self._borrow_objects(target)
            elif inner.kind == FOLDER:
                made.folders[name] = self._folder(inner, source, name, target, name, path + b"/")
            elif self._is_first and inner.kind == UNCOPIED:
                os.mkdir(name, dir_fd=target)
                self._borrow(path)
            elif self._is_first and inner.kind in (CACHE, DEPENDENCIES) and name != BYTECODE:
                os.mkdir(name, dir_fd=target)
                self.shared.append(os.fsdecode(path))

    def _borrow(self, path: bytes) -> None:
        self.borrowed[os.fsdecode(path)] = f"{self._root}/{os.fsdecode(path)}"

    def _borrow_objects(self, git: int) -> None:
        """Git reads the project's objects as an alternate, and writes new ones to the copy."""
        real = f"{self._root}/.git/objects"
        for name in ("objects", "objects/info", "objects/pack", "objects/borrowed"):
            os.mkdir(name, dir_fd=git)
        self.borrowed[".git/objects/borrowed"] = real
        # The second line serves outside the sandbox. Inside it names the copy's own: git skips it.
        with os.fdopen(
            os.open("objects/info/alternates", _CREATE, 0o644, dir_fd=git), "wb"
        ) as file:
            file.write(os.fsencode(f"borrowed\n{real}\n"))


def _copy_file(
    source: int, target: int, name: bytes, entry: Entry
) -> tuple[os.stat_result, os.stat_result] | None:
    """The status of both, unless it is a link or has gone."""
    try:
        if entry.kind == LINK:
            os.symlink(os.readlink(name, dir_fd=source), name, dir_fd=target)
            return None
        old = os.open(name, OPEN_FILE, dir_fd=source)
    except GONE:
        return None
    try:
        was = os.fstat(old)
        mode, left = stat.S_IMODE(was.st_mode), was.st_size
        new = os.open(name, _CREATE, mode, dir_fd=target)
        try:
            while left > 0 and (sent := _send(old, new, left)):
                left -= sent
            os.utime(new, ns=(was.st_atime_ns, was.st_mtime_ns))  # so that build caches still hold
            if (now := os.fstat(new)).st_mode != was.st_mode:
                os.fchmod(new, mode)
                now = os.fstat(new)
            return was, now
        finally:
            os.close(new)
    finally:
        os.close(old)


def _send(old: int, new: int, count: int) -> int:
    try:
        return os.copy_file_range(old, new, count)  # it shares the blocks where the system can
    except (AttributeError, OSError):  # not Linux, or not one file system
        return os.write(new, os.read(old, min(count, 2**20)))
