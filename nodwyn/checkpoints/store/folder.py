"""One project's checkpoints on disk: who still needs which, and the bound on their size.

    checkpoints/KEY/git/           a git object store, with no refs, index or config
                   /holds/SESSION  a line for each tree that the session needs: its time and id
                   /open/SESSION   there while the session's commands may be changing files
                   /scan           the last scan, so that a new session need not read every file
                   /generation     changes whenever objects may have been removed

Operations share a lock on the folder. Removing objects takes it alone.
"""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from errno import EDQUOT, ENOSPC
from functools import cached_property
from pathlib import Path

from nodwyn.checkpoints.store.git import Git, Unavailable
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.config.files import write_atomically
from nodwyn.config.paths import Paths

# Limit on one project's checkpoints: the oldest are dropped, and can no longer be undone.
MAX_STORE_BYTES = 4 * 2**30
# Limit on the time for which a project's checkpoints go unused: they are removed.
MAX_UNUSED_SECONDS = 90 * 86_400

_MAX_LOOSE_OBJECTS = 3000
_MAX_PACKS = 40
_MEASURE_EVERY_BYTES = 64 * 2**20


@contextmanager
def folder_lock(folder: Path, how: int) -> Iterator[None]:
    """Make the folder if need be. The lock goes with the process, however that ends."""
    while True:
        try:
            held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
            continue
        try:
            fcntl.flock(held, how)
            if os.fstat(held).st_nlink:  # else it was removed while this waited
                yield
                return
        finally:
            os.close(held)


def reason(error: OSError) -> str:
    if error.errno in (ENOSPC, EDQUOT):
        return "the disk is full"
    name = error.filename
    return f"{error.strerror}: {os.fsdecode(name)}" if isinstance(name, str | bytes) else str(error)


class Store:
    def __init__(self, paths: Paths, session_id: str, root: str) -> None:
        stores = paths.data_dir / "checkpoints"
        key = hashlib.sha256(os.fsencode(root)).hexdigest()[:24]
        # A session keeps to the store that it began with, even if its project has moved.
        began_with = (holds.parents[1] for holds in stores.glob(f"*/holds/{session_id}"))
        self.folder = next(began_with, stores / key)
        self.scan_file = self.folder / "scan"
        self.open_file = self.folder / "open" / session_id
        self.generation = ""
        self._marker = self.folder / "generation"
        self._holds = self.folder / "holds" / session_id
        self._root = root
        self._held: set[str] = set()
        self._recent: dict[str, bytes] = {}
        self._unmeasured = 0

    @cached_property
    def _git(self) -> Git:
        return Git(self.folder / "git", self._root)

    @contextmanager
    def opened(self) -> Iterator[Objects]:
        """A tree that is to outlast the block must be given to `hold` inside it."""
        git = self._git
        try:
            with folder_lock(self.folder, fcntl.LOCK_SH):
                self._prepare()
                with closing(Objects(git, self.folder, self._recent)) as objects:
                    yield objects
        except OSError as error:
            raise Unavailable(reason(error)) from None
        self._unmeasured += objects.written
        if self._unmeasured > _MEASURE_EVERY_BYTES:
            self.tidy()

    def _prepare(self) -> None:
        if not os.access(self._marker, os.F_OK):
            for name in ("git/objects/pack", "git/refs", "holds", "open"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / "git/HEAD", b"ref: refs/heads/none\n")
            self._next_generation()
        if (generation := self._marker.read_bytes().decode()) != self.generation:
            self.generation, self._held, self._recent = generation, set(), {}

    def _next_generation(self) -> None:
        write_atomically(self._marker, os.urandom(8).hex().encode())

    def hold(self, objects: Objects, *trees: str) -> None:
        """Put what has been added on the disk, and keep these trees."""
        objects.flush()
        if new := [tree for tree in trees if tree not in self._held]:
            with self._holds.open("a") as holds:  # a line that was torn ends at the next
                holds.writelines(f"\n{time.time():.3f} {tree}" for tree in new)
            self._held = set(trees)

    def share_with(self, session_id: str) -> None:
        """A fork needs all that its original does."""
        if self._holds.exists():
            with folder_lock(self.folder, fcntl.LOCK_SH):
                shutil.copyfile(self._holds, self._holds.with_name(session_id))

    def others_active_since(self, moment: float) -> bool:
        """Whether another session has taken a checkpoint since then."""
        with suppress(OSError), os.scandir(self._holds.parent) as sessions:
            others = (one for one in sessions if one.name != self._holds.name)
            return any(one.stat().st_mtime > moment for one in others)
        return False

    def forget(self) -> None:
        """Remove all that only this session needed."""
        if not self.folder.exists():
            return
        with folder_lock(self.folder, fcntl.LOCK_EX):
            self.open_file.unlink(missing_ok=True)
            if not any(holds != self._holds for holds in self._holds.parent.glob("*")):
                _remove_store(self.folder)
            elif self._holds.exists():
                self.scan_file.unlink(missing_ok=True)  # it has the names of files
                self._holds.unlink()
                self._repack(self._lines())

    def tidy(self) -> None:
        """Keep within the bounds, and clear what a killed process left. It waits for nobody."""
        self._unmeasured = 0
        for folder in self.folder.parent.glob("*"):
            with suppress(OSError, Unavailable):
                if folder == self.folder or _is_unused(folder):
                    with folder_lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                        self._shrink() if folder == self.folder else _remove_store(folder)

    def _shrink(self) -> None:
        for pattern in ("git/objects/tmp_*", "git/objects/*/tmp_*", "git/objects/*/.tmp-*", ".*"):
            for stranded in self.folder.glob(pattern):
                shutil.rmtree(stranded) if stranded.is_dir() else stranded.unlink()
        loose, packs, size = self._measure()
        if loose <= _MAX_LOOSE_OBJECTS and packs <= _MAX_PACKS and size <= MAX_STORE_BYTES:
            return
        lines = self._lines()
        self._repack(lines)
        # Well under the bound, or each further checkpoint would repack everything.
        while self._measure()[2] > 0.75 * MAX_STORE_BYTES and len(lines) > 2:
            lines = lines[len(lines) // 3 :]
            for holds in self._holds.parent.iterdir():
                kept = (f"\n{when} {tree}" for when, tree, file in lines if file == holds)
                write_atomically(holds, "".join(kept).encode())
            self._repack(lines)

    def _measure(self) -> tuple[int, int, int]:
        rows = self._git.run("count-objects", "-v").decode().splitlines()
        counts = {name: int(value) for name, value in (row.split(": ") for row in rows)}
        return counts["count"], counts["packs"], 1024 * (counts["size"] + counts["size-pack"])

    def _lines(self) -> list[tuple[float, str, Path]]:
        """Every session's holds, oldest first."""
        rows = [
            (row.partition(" "), holds)
            for holds in self._holds.parent.iterdir()
            for row in holds.read_text(errors="replace").split("\n")
        ]
        return sorted((float(when), tree, at) for (when, _, tree), at in rows if len(tree) == 40)

    def _repack(self, lines: list[tuple[float, str, Path]]) -> None:
        """Put what these trees need in one pack, and remove every other object."""
        objects = self.folder / "git/objects"
        self._next_generation()
        trees = [f"{tree}\n".encode() for tree in {tree for _, tree, _ in lines}]
        needed = self._git.run("rev-list", "--objects", "--ignore-missing", "--stdin", given=trees)
        command = ("pack-objects", "-q", "--delta-base-offset", "--window-memory=64m")
        settings = ("-c", "core.fsync=objects,pack-metadata", "-c", "core.bigFileThreshold=16m")
        name = self._git.run(*settings, *command, f"{objects}/pack/pack", given=[needed]).strip()
        for file in objects.glob("*/*"):
            if file.stem != f"pack-{name.decode()}":
                file.unlink()


def _is_unused(folder: Path) -> bool:
    newest = max(path.stat().st_mtime for path in [folder, *folder.glob("holds/*")])
    return time.time() - newest > MAX_UNUSED_SECONDS


def _remove_store(folder: Path) -> None:
    for name in ("generation", "scan"):  # first, so that nobody trusts a store that is half gone
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder)
