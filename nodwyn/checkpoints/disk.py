"""Reaching the files that checkpoints cover. A command may be running, so no link is followed."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from nodwyn.checkpoints.omissions import DRAFT, MAX_HELD_FILE_BYTES, Omissions
from nodwyn.checkpoints.rewrite import rewrite
from nodwyn.checkpoints.store.objects import CHUNK_BYTES, Objects, object_id
from nodwyn.checkpoints.store.trees import (
    FILE,
    FOLDER,
    LINK,
    PROJECT,
    SECRET,
    UNCOPIED,
    Delta,
    Entry,
    kind_of,
    label_of,
    name_of,
    parent_of,
)

OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
OPEN_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
GONE = (FileNotFoundError, NotADirectoryError)

_AT_ONCE = 32
_PASS_THROUGH = os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_PATH", os.O_RDONLY)


@contextmanager
def unlocked(folder: int | None, name: bytes, needed: int) -> Iterator[None]:
    """Have these permissions for a while. A command can take them from the files' own owner."""
    with ExitStack() as later:
        status = os.lstat(name, dir_fd=folder)
        mode = status.st_mode
        if mode & needed != needed and status.st_uid == os.geteuid() and status.st_uid != 0:
            os.chmod(name, mode | needed, dir_fd=folder)
            later.callback(os.chmod, name, mode, dir_fd=folder)
        yield


def mark(objects: Objects, kind: str, status: os.stat_result | None = None) -> Entry:
    """The entry for what is left out. With a file's status, it changes when the file does."""
    stamp = b"%d %d" % (status.st_size, status.st_mtime_ns) if status else b""
    return Entry(kind, 0, objects.add("blob", stamp))


def copy(objects: Objects, folder: int | None, name: bytes, stored: str = "") -> Entry | None:
    """Add a file or a link to the store. None if there is neither."""
    try:
        status = os.lstat(name, dir_fd=folder)
        if stat.S_ISLNK(status.st_mode):
            return Entry(LINK, 0, objects.add("blob", os.readlink(name, dir_fd=folder), stored))
        if not stat.S_ISREG(status.st_mode):
            return None
        try:
            file = os.open(name, OPEN_FILE, dir_fd=folder)
        except PermissionError:
            with unlocked(folder, name, stat.S_IRUSR):
                file = os.open(name, OPEN_FILE, dir_fd=folder)
    except GONE:
        return None
    except PermissionError:
        return mark(objects, UNCOPIED)
    try:
        return Entry(FILE, stat.S_IMODE(status.st_mode), objects.add_file(file, stored))
    finally:
        os.close(file)


class Disk:
    """The project, or a copy of it, and the other folders that tools can write."""

    def __init__(self, root: str, omissions: Omissions, copy_at: str | None = None) -> None:
        self.omissions = omissions
        self._root = os.fsencode(root)
        self._copy_at = copy_at and os.fsencode(copy_at)

    def absolute(self, path: bytes) -> bytes:
        """As tools know it, which in a copy is not where it is."""
        is_inside = path.partition(b"/")[0] == PROJECT
        return self._root + path[1:] if is_inside else os.fsencode(name_of(path))

    def real(self, path: bytes) -> bytes:
        return self._copy_at + path[1:] if self._copy_at else self.absolute(path)

    def labels(self, folders: Iterable[str]) -> list[bytes]:
        """One for each of these folders that is not inside another."""
        given = sorted({os.fsencode(folder) for folder in folders})
        tops = [one for one in given if not any(one.startswith(top + b"/") for top in given)]
        # The project keeps its own label even inside another, whose scan then passes over it.
        labels = [PROJECT] if self._root in given else []
        return labels + [label_of(top) for top in tops if top != self._root]

    def path_of(self, absolute: str, folders: Iterable[str]) -> bytes | None:
        given = os.fsencode(absolute)
        for label in self.labels(folders):
            top = self.absolute(label)
            if given == top or given.startswith(top.rstrip(b"/") + b"/"):
                return label + given[len(top.rstrip(b"/")) :]
        return None

    @contextmanager
    def parent(self, path: bytes, *, writing: bool = False) -> Iterator[tuple[int, bytes]]:
        """The open folder that holds `path`, and the last name."""
        label, *names = path.split(b"/")
        above, _, top = self.real(label).rpartition(b"/")
        *steps, name = top or b".", *names
        with ExitStack() as later:
            folder = os.open(above or b"/", _PASS_THROUGH)
            later.callback(os.close, folder)
            for left, step in enumerate(steps, 1 - len(steps)):
                needed = stat.S_IRWXU if writing and not left else stat.S_IXUSR
                later.enter_context(unlocked(folder, step, needed))
                folder = os.open(step, _PASS_THROUGH, dir_fd=folder)
                later.callback(os.close, folder)
            yield folder, name

    def status(self, path: bytes) -> os.stat_result | None:
        with suppress(*GONE), self.parent(path) as (folder, name):
            return os.lstat(name, dir_fd=folder)
        return None

    def names(self, path: bytes) -> list[bytes]:
        with self.parent(path) as (folder, name), unlocked(folder, name, stat.S_IRUSR):
            inside = os.open(name, OPEN_FOLDER, dir_fd=folder)
            try:
                return list(map(os.fsencode, os.listdir(inside)))  # noqa: PTH208
            finally:
                os.close(inside)

    def read(self, objects: Objects, path: bytes, known: Collection[str] = ()) -> Entry | None:
        """What is there now, copied to the store. Content with a `known` id is there already."""
        status = self.status(path)
        if status is None:
            return None
        if stat.S_ISDIR(status.st_mode):
            return Entry(FOLDER, stat.S_IMODE(status.st_mode))
        is_file = stat.S_ISREG(status.st_mode)
        if not (is_file or stat.S_ISLNK(status.st_mode)):
            return mark(objects, UNCOPIED)
        if status.st_size > MAX_HELD_FILE_BYTES and not known:
            return mark(objects, UNCOPIED, status)
        with self.parent(path) as (folder, name):
            if is_file and self.omissions.is_secret(self.absolute(path), self.real(path)):
                with os.fdopen(os.open(name, OPEN_FILE, dir_fd=folder), "rb") as file:
                    if object_id("blob", file.read()) not in known:
                        return mark(objects, SECRET, status)
            return copy(objects, folder, name, next(iter(known), ""))

    def apply(self, objects: Objects, delta: Delta) -> None:
        """Each file changes whole or not at all, so after a failure it can be done again."""
        paths = sorted(delta)
        for path in reversed(paths):
            old, new = delta[path]
            if old and (new is None or (FOLDER in (old.kind, new.kind) and old.kind != new.kind)):
                self._remove(path, old)
        # Git's objects come first, so that no ref ever names what is not there.
        changed = []
        for path in sorted(paths, key=lambda path: not self._comes_first(path, delta[path][1])):
            old, new = delta[path]
            if old and new and old.kind == new.kind == FILE:
                changed.append((path, old, new))
            elif new and (new.kind != FOLDER or kind_of(old) != FOLDER):
                self._make(objects, path, new)
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            for start in range(0, len(changed), _AT_ONCE):
                self._change_together(objects, changed[start : start + _AT_ONCE], threads)
        for path in reversed(paths):  # last, since a mode may forbid writing
            if (new := delta[path][1]) and new.kind == FOLDER:
                with self.parent(path) as (folder, name):
                    os.chmod(name, new.mode, dir_fd=folder)

    @staticmethod
    def _comes_first(path: bytes, new: Entry | None) -> bool:
        return kind_of(new) == FOLDER or b"/objects/" in path

    def _remove(self, path: bytes, old: Entry) -> None:
        with suppress(*GONE), self.parent(path, writing=True) as (folder, name):
            (os.rmdir if old.kind == FOLDER else os.unlink)(name, dir_fd=folder)

    def _make(self, objects: Objects, path: bytes, new: Entry) -> None:
        with self.parent(path, writing=True) as (folder, name):
            if new.kind == FOLDER:
                os.mkdir(name, new.mode | stat.S_IRWXU, dir_fd=folder)
            else:
                _create(objects, folder, name, new)

    def _change_together(
        self, objects: Objects, files: list[tuple[bytes, Entry, Entry]], threads: Executor
    ) -> None:
        """Each is flushed to the disk, which does several in the time of one."""
        with ExitStack() as held:
            for path, old, new in files:
                folder, name = held.enter_context(self.parent(path, writing=True))
                data = objects.read(new.id) if old.id != new.id else None
                is_linked = os.lstat(name, dir_fd=folder).st_nlink > 1  # maybe to the next one
                mode = new.mode if old.mode != new.mode else None
                if is_linked or len(data or b"") > CHUNK_BYTES:
                    _change(folder, name, data, mode)
                else:
                    held.callback(threads.submit(_change, folder, name, data, mode).result)

    def remove_drafts(self, paths: Iterable[bytes]) -> None:
        """Those that a killed process left beside these paths."""
        for above in filter(None, set(map(parent_of, paths))):
            with suppress(OSError):
                for name in filter(DRAFT.fullmatch, self.names(above)):
                    self._remove(above + b"/" + name, Entry(FILE, 0))


def _change(folder: int, name: bytes, data: bytes | None, mode: int | None) -> None:
    if data is not None:
        with unlocked(folder, name, stat.S_IRUSR | stat.S_IWUSR):
            rewrite(folder, os.fsdecode(name), data)
    if mode is not None:
        os.chmod(name, mode, dir_fd=folder)


def _create(objects: Objects, folder: int, name: bytes, entry: Entry) -> None:
    """It is not flushed to the disk: the store has it."""
    draft = b".nodwyn-%b.tmp" % os.urandom(6).hex().encode()
    try:
        if entry.kind == LINK:
            os.symlink(objects.read(entry.id), draft, dir_fd=folder)
        else:
            made = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
            with os.fdopen(made, "wb") as file:
                file.writelines(objects.chunks(entry.id))
                file.flush()
                os.fchmod(made, entry.mode)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        raise
