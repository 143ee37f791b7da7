"""Only what exists can be mounted read-only, so an absent path gets an empty placeholder.

Removing a mount point on the host ends the mount in every sandbox. So each command that relies on
a placeholder, in any nodwyn process, holds a shared lock on it, and the last one removes it.
"""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Tells a placeholder from the user's own empty folder, also after a crash has left it behind.
_MARK = stat.S_ISVTX
_TRIES = 100


@contextmanager
def placeholder(path: Path, *, is_folder: bool) -> Iterator[None]:
    """Have something at `path`, if that can be done. What the user puts in it meanwhile stays."""
    try:
        held, made = _hold(path, is_folder)
    except OSError:
        held = None
    if held is None:
        yield
        return
    try:
        yield
    finally:
        with suppress(OSError):
            _release(path, held, made)
        os.close(held)


def _hold(path: Path, is_folder: bool) -> tuple[int, bool]:
    """A locked descriptor, and whether the path is new: some file systems drop the mark."""
    for _ in range(_TRIES):
        made = False
        with suppress(FileExistsError):
            if is_folder:
                path.mkdir(0o777 | _MARK)
            else:
                path.touch(0o666 | _MARK, exist_ok=False)
            made = True
        with suppress(FileNotFoundError, BlockingIOError):  # its last user is removing it
            held = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                fcntl.flock(held, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(held), path.lstat()):
                    return os.dup(held), made
            finally:
                os.close(held)
        time.sleep(0.001)
    raise TimeoutError(path)


def _release(path: Path, held: int, made: bool) -> None:
    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while another command holds it
    status = path.lstat()
    if not (made or status.st_mode & _MARK) or not os.path.samestat(status, os.fstat(held)):
        return
    is_folder = stat.S_ISDIR(status.st_mode)
    if os.listdir(held) if is_folder else status.st_size:
        os.fchmod(held, stat.S_IMODE(status.st_mode) & ~_MARK)
    elif is_folder:
        path.rmdir()
    else:
        path.unlink()
