"""Taking a checkpoint of whole folders, at the cost of one `lstat` for each unchanged file.

The first pass only finds what has changed, so a project that is too large is refused before
anything is copied. The second copies that to the store.
"""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter

import msgspec
from msgspec import Struct

from nodwyn.checkpoints import omissions
from nodwyn.checkpoints.disk import GONE, OPEN_FOLDER, Disk, copy, mark, unlocked
from nodwyn.checkpoints.store.folder import Store
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.checkpoints.store.trees import (
    CACHE,
    DEPENDENCIES,
    FILE,
    FOLDER,
    PROJECT,
    SECRET,
    UNCOPIED,
    Entry,
    name_of,
    write_tree,
)
from nodwyn.config.files import COARSEST_TICK_NS, write_atomically

# Limit on the files in a checkpoint: there is none, and commands ask.
MAX_FILES = 500_000
# Limit on all that a checkpoint holds: there is none, and commands ask.
MAX_HELD_BYTES = 2 * 2**30
# Limit on folders inside folders in a checkpoint: what lies deeper is read-only to commands.
MAX_DEPTH = 100

_TICK_NS = 20_000_000  # of the clock that stamps files, where they are stamped to the nanosecond
_WORTH_SAVING = 200  # files read
_UNSURE = 0  # a stamp that matches none

stamp_of = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")

Report = Callable[[int, int], None]  # files copied, of how many; it may raise, to stop the scan


class Folder(Struct, array_like=True, gc=False):
    """A folder as it was last seen. The lists run side by side, for all but its folders."""

    kind: str = FOLDER
    mode: int = 0
    id: str = ""
    stamp: int = _UNSURE
    names: list[bytes] = []
    stamps: list[int] = []
    sizes: list[int] = []
    entries: list[Entry | None] = []
    folders: dict[bytes, "Folder"] = {}
    size: int = 0
    unheld: list[bytes] = []  # names
    unread: dict[bytes, str] = {}  # by name, the kind that each is to be stored as
    is_stale: bool = True  # `id` may be out of date
    is_pinned: bool = False  # a command tagged it a cache, which only the user may do to their work
    suspects: list[int] = []  # where the names are whose content may make them secrets files


class _Saved(Struct, array_like=True):
    tree: str
    root: bytes
    top: Folder


class Scan:
    def __init__(self, store: Store, disk: Disk) -> None:
        self.unheld: list[bytes] = []  # paths that are left out, and that no tool can make again
        self._store = store
        self._disk = disk
        self._top = Folder()  # its names are absolute paths
        self._tree = ""  # the last checkpoint, which has every id that is in `_top`
        self._git_changed = False
        self._generation = ""
        self._unsaved = 0

    def take(self, objects: Objects, labels: list[bytes], report: Report, *, after: bool) -> str:
        """The id of a checkpoint. One `after` a command holds whatever the one before it did."""
        if self._generation != self._store.generation:
            self._load()
            if self._tree and not objects.has(self._tree):
                self._forget()
            self._generation = self._store.generation
        self._survey(labels, report, after=after, secrets_only=False)
        if self._wanted and self._wanted_bytes > shutil.disk_usage(self._store.folder).free:
            raise Unavailable("the disk is full")
        self._copied = 0
        try:
            self._copy(objects, self._top, None)
            entries = self._entries(objects, self._top)
            labelled = ((self._labels[name], entry) for name, entry in entries)
            self._tree = write_tree(objects, labelled, self._tree)
            self._store.hold(objects, self._tree)
        except BaseException:
            self._forget()  # it has ids that were never stored
            raise
        self._unsaved += self._copied
        return self._tree

    def find_secrets(self, labels: list[bytes], *, after: bool) -> None:
        """Bring the secrets files in `unheld` up to date, for one look at each folder."""
        self._load()
        self._survey(labels, lambda *_: None, after=after, secrets_only=True)

    def _survey(
        self, labels: list[bytes], report: Report, *, after: bool, secrets_only: bool
    ) -> None:
        """The first pass, which is enough to know `unheld`."""
        self.unheld, self._after, self._report = [], after, report
        self._secrets_only = secrets_only
        self._files = self._bytes = self._wanted = self._wanted_bytes = 0
        self._began = time.time_ns()
        self._labels = {self._disk.real(label): label for label in labels}
        self._update(self._top, None, b"", list(self._labels))
        self._descend(self._top, None, b"", 0)

    def _path(self, above: bytes, name: bytes) -> bytes:
        return above + b"/" + name if above else self._labels[name]

    def _descend(self, folder: Folder, here: int | None, path: bytes, depth: int) -> None:
        self._tally(folder, path)
        for name, inner in folder.folders.items():
            folder.is_stale |= self._enter(inner, here, name, self._path(path, name), depth + 1)

    def _enter(
        self, folder: Folder, above: int | None, name: bytes, path: bytes, depth: int
    ) -> bool:
        """Look at one folder and all inside it. Gives whether anything may have changed."""
        if depth > MAX_DEPTH:
            return self._leave_out(folder, path)
        try:
            here = os.open(name, OPEN_FOLDER, dir_fd=above)
            try:
                return self._look(folder, here, path, depth, os.fstat(here))
            finally:
                os.close(here)
        except GONE:  # this very moment; the next scan finds its parent changed
            folder.kind, folder.stamp, folder.is_stale = "", _UNSURE, True
            return True
        except PermissionError:
            with suppress(PermissionError, *GONE):
                status = os.lstat(name, dir_fd=above)
                with _opened(above, name) as here:
                    return self._look(folder, here, path, depth, status)
            return self._leave_out(folder, path)

    def _leave_out(self, folder: Folder, path: bytes) -> bool:
        self.unheld.append(path)
        folder.is_stale |= folder.kind != UNCOPIED
        folder.kind, folder.stamp = UNCOPIED, _UNSURE
        return folder.is_stale

    def _look(
        self, folder: Folder, here: int, path: bytes, depth: int, status: os.stat_result
    ) -> bool:
        is_touched = hash(stamp_of(status)) != folder.stamp
        if is_touched:
            same_files = _has_same_files(folder, here)
        elif self._secrets_only:
            same_files = _has_same_suspects(folder, here)
        else:
            same_files = self._is_trusted(path) or _has_same_files(folder, here)
        if is_touched or not same_files:
            self._list(folder, here, path, status, same_files)
        if folder.kind == FOLDER:
            if path.endswith(b".git"):
                self._git_changed = folder.is_stale
            self._descend(folder, here, path, depth)
        return folder.is_stale

    def _is_trusted(self, path: bytes) -> bool:
        """Git never changes a loose object, and whatever else did would change HEAD too."""
        return path[-15:-2] == b".git/objects/" and not self._git_changed

    def _list(
        self, folder: Folder, here: int, path: bytes, status: os.stat_result, same_files: bool
    ) -> None:
        names = os.fsencode("/".join(listed)).split(b"/") if (listed := os.listdir(here)) else []
        folder.stamp = _UNSURE  # until the names are in, as the scan may be stopped meanwhile
        kind = self._disk.omissions.folder_kind(self._disk.absolute(path), names)
        if kind != FOLDER and self._after and folder.id and (folder.names or folder.folders):
            folder.is_pinned = True
        kind = FOLDER if folder.is_pinned else kind
        folder.is_stale |= kind != folder.kind
        folder.kind = kind
        if folder.kind == FOLDER:
            folder.is_stale |= folder.mode != stat.S_IMODE(status.st_mode)
            folder.mode = stat.S_IMODE(status.st_mode)
            # A lock or a mount point that came and went has changed only the folder's own stamp.
            if not (same_files and _has_nothing_new(folder, here, names)):
                self._update(folder, here, path, names)
        # What was passed over may count next time, as a mount point does once it is filled.
        if folder.kind != FOLDER or len(names) == len(folder.names) + len(folder.folders):
            folder.stamp = self._trusted_stamp(status)

    def _trusted_stamp(self, status: os.stat_result) -> int:
        """A second change within one tick of the clock would leave the same stamp."""
        tick = _TICK_NS if status.st_ctime_ns % 10**7 else COARSEST_TICK_NS
        is_recent = self._began - tick < status.st_ctime_ns < time.time_ns() + tick
        return _UNSURE if is_recent else hash(stamp_of(status))

    def _update(self, folder: Folder, here: int | None, above: bytes, names: list[bytes]) -> None:
        """Make these the folder's names, and note which files must be read."""
        self._report(0, 0)
        rules, absolute = self._disk.omissions, self._disk.absolute
        known = dict(
            zip(folder.names, zip(folder.stamps, folder.entries, strict=True), strict=True)
        )
        rows: list[tuple[bytes, int, int, Entry | None]] = []
        folders, unread, unheld = {}, {}, []
        for name in names:
            try:
                status = os.lstat(name, dir_fd=here)
            except FileNotFoundError:
                continue
            stamp, entry = known.get(name, (_UNSURE, None))
            kind = folder.unread.get(name) or (entry.kind if entry else FILE)
            if stamp != hash(stamp_of(status)):
                path = self._path(above, name)
                if rules.is_passed_over(absolute(path), status):
                    continue
                if stat.S_ISDIR(status.st_mode):
                    if path == PROJECT or absolute(path) != absolute(PROJECT):
                        folders[name] = folder.folders.get(name) or Folder()
                    continue
                stamp, was_held = self._trusted_stamp(status), bool(entry and entry.is_held)
                kind = unread[name] = self._kind(path, status, was_held)
                if kind == FILE and status.st_size > omissions.MAX_HELD_FILE_BYTES:
                    stamp = _UNSURE  # so that the next checkpoint leaves it out
            elif name in folder.unread:
                unread[name] = kind
            if kind in (SECRET, UNCOPIED):
                unheld.append(name)
            rows.append((name, stamp, 0 if kind in (SECRET, UNCOPIED) else status.st_size, entry))
        folder.is_stale |= (
            bool(unread) or len(rows) != len(known) or folders.keys() != folder.folders.keys()
        )
        columns = list(map(list, zip(*rows, strict=True))) or [[], [], [], []]
        folder.names, folder.stamps, folder.sizes, folder.entries = columns
        folder.folders, folder.unread, folder.unheld = folders, unread, unheld
        folder.size, folder.suspects = sum(folder.sizes), _suspects_among(folder.names)

    def _kind(self, path: bytes, status: os.stat_result, was_held: bool) -> str:
        if stat.S_ISLNK(status.st_mode):
            return FILE
        if self._disk.omissions.is_secret(self._disk.absolute(path), self._disk.real(path)):
            return SECRET
        if status.st_uid != os.geteuid() and not os.access(self._disk.real(path), os.R_OK):
            return UNCOPIED
        is_large = status.st_size > omissions.MAX_HELD_FILE_BYTES
        return UNCOPIED if is_large and not (was_held and self._after) else FILE

    def _tally(self, folder: Folder, path: bytes) -> None:
        self._files += len(folder.names) + 1
        self._bytes += folder.size
        if folder.unheld:
            self.unheld += (self._path(path, name) for name in folder.unheld)
        if folder.unread and not self._secrets_only:
            self._wanted += len(folder.unread)
            sizes = zip(folder.names, folder.sizes, strict=True)
            self._wanted_bytes += sum(size for name, size in sizes if name in folder.unread)
        if self._files > MAX_FILES or self._bytes > MAX_HELD_BYTES:
            label = path.partition(b"/")[0] or PROJECT
            what = "the project" if label == PROJECT else f"with {name_of(label)}, the project"
            raise Unavailable(
                f"{what} has over {MAX_FILES:,} files or {MAX_HELD_BYTES >> 30} GB; "
                "a folder with a CACHEDIR.TAG file does not count"
            )

    def _copy(self, objects: Objects, folder: Folder, here: int | None) -> None:
        """The second pass."""
        for at, name in enumerate(folder.names if folder.unread else ()):
            if kind := folder.unread.get(name):
                old, folder.entries[at] = folder.entries[at], None
                if kind == FILE:
                    folder.entries[at] = copy(objects, here, name, old.id if old else "")
                else:
                    with suppress(*GONE):
                        folder.entries[at] = mark(objects, kind, os.lstat(name, dir_fd=here))
                self._copied += 1
                self._report(self._copied, self._wanted)
        folder.unread = {}
        for name, inner in folder.folders.items():
            if inner.is_stale and inner.kind == FOLDER:
                try:
                    with _opened(here, name) as inside:
                        self._copy(objects, inner, inside)
                except GONE:
                    inner.kind, inner.stamp = "", _UNSURE
                    continue
                inner.id = write_tree(objects, self._entries(objects, inner), inner.id)
            inner.is_stale = False

    def _entries(self, objects: Objects, folder: Folder) -> Iterator[tuple[bytes, Entry]]:
        for name, entry in zip(folder.names, folder.entries, strict=True):
            if entry:
                yield name, entry
        for name, inner in folder.folders.items():
            if inner.kind == FOLDER:
                yield name, Entry(FOLDER, inner.mode, inner.id)
            elif inner.kind:
                folder.folders[name] = Folder(inner.kind, stamp=inner.stamp, is_stale=False)
                yield name, mark(objects, inner.kind)

    def holds(self, path: bytes) -> bool:
        """Whether this path lies outside every folder that is left out."""
        label, *names = path.split(b"/")
        folder = self._top.folders.get(self._disk.real(label))
        for name in names:
            if folder and folder.kind != FOLDER:
                return False
            folder = folder.folders.get(name) if folder else None
        return True

    def project_folder(self) -> Folder:
        return self._top.folders[self._disk.real(PROJECT)]

    def begin_from(self, other: "Scan", folder: Folder) -> None:
        """`folder` describes a fresh copy of what `other` has just stored."""
        self._top = Folder(folders={self._disk.real(PROJECT): folder})
        self._tree, self._generation = other._tree, other._generation

    def _forget(self) -> None:
        self._top, self._tree = Folder(), ""

    def save(self) -> None:
        """For the project's next session."""
        if self._tree and self._unsaved >= _WORTH_SAVING:
            self._unsaved = 0
            saved = _Saved(self._tree, self._disk.real(PROJECT), self._top)
            with suppress(Unavailable), self._store.opened():
                write_atomically(self._store.scan_file, msgspec.msgpack.encode(saved))

    def _load(self) -> None:
        """What an earlier session saved, if this one has not yet looked for itself."""
        if self._generation or self._top.folders:
            return
        try:
            saved = msgspec.msgpack.decode(self._store.scan_file.read_bytes(), type=_Saved)
        except (OSError, msgspec.DecodeError):
            return
        if saved.root != self._disk.real(PROJECT):
            return
        self._tree, self._top = saved.tree, saved.top
        waiting = [self._top]
        while waiting:  # what is left out depends on what git tracks, which may have changed
            folder = waiting.pop()
            waiting += folder.folders.values()
            if folder.kind in (CACHE, DEPENDENCIES):
                folder.stamp = _UNSURE
            folder.suspects = _suspects_among(folder.names)
            for at in folder.suspects:
                folder.stamps[at] = _UNSURE


def _suspects_among(names: list[bytes]) -> list[int]:
    return [at for at, name in enumerate(names) if omissions.may_be_secret(name)]


def _has_same_suspects(folder: Folder, here: int) -> bool:
    try:
        return not folder.suspects or all(
            hash(stamp_of(os.lstat(folder.names[at], dir_fd=here))) == folder.stamps[at]
            for at in folder.suspects
        )
    except FileNotFoundError:
        return False


def _has_same_files(folder: Folder, here: int) -> bool:
    lstat = os.lstat
    try:  # all of a checkpoint's time goes here
        return [hash(stamp_of(lstat(name, dir_fd=here))) for name in folder.names] == folder.stamps
    except FileNotFoundError:
        return False


def _has_nothing_new(folder: Folder, here: int, names: list[bytes]) -> bool:
    """Whether `names` are the known ones, and no folder has become a file or a mount point."""
    modes = (os.lstat(name, dir_fd=here).st_mode for name in folder.folders)
    try:
        return set(names) == {*folder.names, *folder.folders} and all(
            stat.S_ISDIR(mode) and not mode & stat.S_ISVTX for mode in modes
        )
    except FileNotFoundError:
        return False


@contextmanager
def _opened(above: int | None, name: bytes) -> Iterator[int]:
    with ExitStack() as later:
        later.enter_context(unlocked(above, name, stat.S_IRUSR | stat.S_IXUSR))
        here = os.open(name, OPEN_FOLDER, dir_fd=above)
        later.callback(os.close, here)
        yield here
