"""Reading and writing the small files that a person, or another process, may edit at any time."""

import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from nodwyn.errors import ConfigError, Refused

# Limit on config.toml, bindings.toml and a strategy given to `trust`: it is refused.
MAX_SETTINGS_BYTES = 2**20
# Limit on the wait for another process's edit of the settings: the edit is refused.
LOCK_SECONDS = 5
# Two edits within one tick of the file system's clock can leave the same stamp.
COARSEST_TICK_NS = 2_000_000_000
FINE_TICK_NS = 50 * 10**6

T = TypeVar("T")


def read_settings(file: Path) -> str:
    """The file's text. A missing file is empty."""
    try:
        if not stat.S_ISREG(file.stat().st_mode):
            raise ConfigError(f"{file} is not a regular file; move it away")
        with file.open("rb") as source:
            data = source.read(MAX_SETTINGS_BYTES + 1)
        if len(data) > MAX_SETTINGS_BYTES:
            raise ConfigError(f"{file} is larger than {MAX_SETTINGS_BYTES >> 20} MB; shorten it")
        return data.decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}") from None


class Watched(Generic[T]):
    """Calling it gives what the file says now, for one `stat` while the file stays the same."""

    def __init__(self, file: Path, parse: Callable[[str, Path], T]) -> None:
        self._file, self._path = file, str(file)
        self._parse = parse
        self._settled_stamp: tuple[int, ...] | None = None
        self._text: str | None = None
        self._value: T

    def __call__(self) -> T:
        try:
            found = os.stat(self._path)  # noqa: PTH116 - called several times a round
            stamp: tuple[int, ...] | None = (found.st_ino, found.st_size, found.st_ctime_ns)
        except FileNotFoundError:
            stamp = ()
        except OSError:
            stamp = None
        if stamp is None or stamp != self._settled_stamp:
            is_recent = stamp and may_change_unseen(stamp[-1])
            text = read_settings(self._file)
            if text != self._text:
                self._value = self._parse(text, self._file)
                self._text = text
            self._settled_stamp = None if is_recent else stamp
        return self._value


def may_change_unseen(changed_ns: int) -> bool:
    """Within one tick of the file system's clock, a second edit would leave the same stamp."""
    counts_seconds = changed_ns % 10**9 == 0
    return time.time_ns() - changed_ns < (COARSEST_TICK_NS if counts_seconds else FINE_TICK_NS)


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace the file whole or not at all. A link is written through, and stays a link."""
    target = path.resolve()
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(target.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        replace_in(folder, target.name, data, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None  # not the draft's name
    finally:
        os.close(folder)


def replace_in(folder: int, name: str, data: bytes, mode: int | None = None) -> os.stat_result:
    """Replace a file in an open folder, keeping its owner and, unless one is given, its mode."""
    try:
        old = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        old = None
    if old and mode is None:
        mode = stat.S_IMODE(old.st_mode)
    draft, flags = f".nodwyn-{os.urandom(6).hex()}.tmp", os.O_WRONLY | os.O_CREAT | os.O_EXCL
    file = os.open(draft, flags, 0o666 if mode is None else 0o600, dir_fd=folder)
    try:
        with os.fdopen(file, "wb") as stream:
            stream.write(data)
            stream.flush()
            if old:
                with suppress(PermissionError):
                    os.fchown(file, old.st_uid, old.st_gid)
            if mode is not None:
                os.fchmod(file, mode)
            os.fsync(file)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            return os.fstat(file)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        raise


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Keep other nodwyn processes from editing `file`.

    The lock is on its folder, because an atomic write replaces the file itself.
    """
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(file.parent, os.O_RDONLY | os.O_DIRECTORY)
    deadline = time.monotonic() + LOCK_SECONDS
    try:
        while not _try_lock(folder):
            if time.monotonic() > deadline:
                raise Refused(f"another process is editing {file}; try again")
            time.sleep(0.005)
        yield
    finally:
        os.close(folder)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
