"""What a checkpoint leaves out. Paths here are absolute."""

import os
import re
import stat
from bisect import bisect_left
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from nodwyn.checkpoints.store.git import Git, Unavailable
from nodwyn.checkpoints.store.trees import CACHE, DEPENDENCIES, FOLDER
from nodwyn.egress.secret_files import is_secrets_file, may_hold_secrets

# Limit on a file in a checkpoint: it is left out, and is read-only to commands.
MAX_HELD_FILE_BYTES = 128 * 2**20

BYTECODE = b"__pycache__"
DRAFT = re.compile(rb"\.nodwyn-[0-9a-f]+\.tmp")

_SOURCES = (b".py", b".ipynb", b".toml", b".md")
_MOUNT_POINTS = (b".nodwyn", b".git", b"nodwyn", b"hooks", b"config")
_GIT_LOCK = re.compile(rb"\.git/.*\.lock$", re.DOTALL)
_GIT_REF = re.compile(rb"\.git/(.*/)?refs/", re.DOTALL)
GIT_CONFIG = re.compile(rb"\.git/(.*/)?config$", re.DOTALL)
_GIT_CREDENTIAL = re.compile(rb"(?i)https?://[^/\s]+@|://[^/\s]+:[^/\s]+@|extraheader\s*=")


def may_be_secret(name: bytes) -> bool:
    """Whether `is_secret` could hold for a file of this last name."""
    return name == b"config" or may_hold_secrets(os.fsdecode(name))


class Omissions:
    def __init__(self, project: str, own_folders: Iterable[str]) -> None:
        self._project = project
        self._own = set(map(os.fsencode, own_folders))
        self._tracked: dict[bytes, list[bytes]] = {}  # by repository, as it was first seen

    def is_passed_over(self, path: bytes, status: os.stat_result) -> bool:
        """Whether it is nobody's work, and so gets not even a mark."""
        mode, name = status.st_mode, path.rpartition(b"/")[2]
        if mode & stat.S_ISVTX and name in _MOUNT_POINTS:  # the sandbox's, while it is empty
            return not (os.listdir(path) if stat.S_ISDIR(mode) else status.st_size)  # noqa: PTH208
        if stat.S_ISDIR(mode):
            return path in self._own
        if not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            return True
        return name.endswith((b".lock", b".tmp")) and bool(
            DRAFT.fullmatch(name) or _GIT_LOCK.search(path)
        )

    def folder_kind(self, path: bytes, names: Collection[bytes]) -> str:
        """FOLDER, unless a tool can make all of it again."""
        name = path.rpartition(b"/")[2]
        if name == b"node_modules":
            kind = DEPENDENCIES
        elif b"pyvenv.cfg" in names or b"conda-meta" in names:
            # `python -m venv .` makes one of a folder with work in it, and pip clones into `src`.
            has_work = b"src" in names or any(one.endswith(_SOURCES) for one in names)
            kind = FOLDER if has_work else DEPENDENCIES
        elif name == BYTECODE or b"CACHEDIR.TAG" in names:
            kind = CACHE
        else:
            return FOLDER
        is_work = b".git" in names or path == os.fsencode(self._project)
        return FOLDER if is_work or self._is_tracked(path) else kind

    def is_secret(self, path: bytes, real: bytes) -> bool:
        """An untracked secrets file, or git's settings with a password in them.

        `real` is where to read it, which differs in a copy of the project.
        """
        if GIT_CONFIG.search(path):
            with suppress(OSError):
                return _GIT_CREDENTIAL.search(Path(os.fsdecode(real)).read_bytes()) is not None
        if _GIT_REF.search(path):  # a branch may be named like a secrets file
            return False
        return is_secrets_file(os.fsdecode(real)) and not self._is_tracked(path)

    def _is_tracked(self, path: bytes) -> bool:
        """Whether git tracks this file, or any in this folder."""
        top = path
        while (top := top.rpartition(b"/")[0]) and top not in self._tracked:
            if os.path.lexists(top + b"/.git"):
                self._tracked[top] = self._files_of(top)
                break
        names, name = self._tracked.get(top, []), path[len(top) + 1 :]
        at, inner = bisect_left(names, name), bisect_left(names, name + b"/")
        return name in names[at : at + 1] or b"".join(names[inner : inner + 1]).startswith(
            name + b"/"
        )

    def _files_of(self, top: bytes) -> list[bytes]:
        try:
            git = Git(Path(os.fsdecode(top), ".git"), self._project)
            return sorted(git.run("ls-files", "-z").split(b"\0"))
        except (Unavailable, OSError):
            return []
