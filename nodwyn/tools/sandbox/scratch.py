"""A session's temporary folder: what commands see as /tmp, their long output, and stand-ins.

Its session holds a lock on it, so one that a killed session left is known, and the next removes it.
"""

import fcntl
import os
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from nodwyn.checkpoints.system import remove_tree

_PREFIX = "nodwyn-"
_MARK = "scratch"  # made once the lock is held, so that a folder in the making is left alone


class Scratch:
    """Nothing is on disk until a folder is asked for."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._lock: int | None = None

    @property
    def tmp(self) -> Path:
        return self.folder("tmp")

    @property
    def output(self) -> Path:
        return self.folder("output")

    def folder(self, name: str) -> Path:
        if self.path is None:
            _remove_abandoned()
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
            self._lock = os.open(self.path, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_SH)
            (self.path / _MARK).touch()
        folder = self.path / name
        if not folder.is_dir():  # new, or the system has cleaned it away
            self.path.mkdir(0o700, exist_ok=True)
            folder.mkdir(0o700, parents=True, exist_ok=True)
        return folder

    def file(self, content: bytes) -> Path:
        """A file with this content, which is written once and never changes."""
        path = self.folder("stand-ins") / sha256(content).hexdigest()[:32]
        if not path.exists():
            path.touch(0o600)
            path.write_bytes(content)
        return path

    def remove(self) -> None:
        if self.path and self._lock is not None:
            remove_tree(self.path)
            os.close(self._lock)
        self.path = self._lock = None


def _remove_abandoned() -> None:
    for mark in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_MARK}"):
        with suppress(OSError):
            lock = os.open(mark.parent, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                if os.fstat(lock).st_uid == os.geteuid():
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_tree(mark.parent)
            finally:
                os.close(lock)
