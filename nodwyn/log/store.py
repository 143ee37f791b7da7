"""A session's file: append-only, mode 0600, with one writer."""

import contextlib
import fcntl
import hashlib
import itertools
import os
import sys
from pathlib import Path

from nodwyn.errors import Halt, NodwynError, Refused, UsageError
from nodwyn.log.codec import decode_log, encode
from nodwyn.log.events import Event

_READ_BYTES = 2**20


def new_id() -> str:
    return os.urandom(6).hex()


def log_path(sessions_dir: Path, session_id: str) -> Path:
    if not session_id.replace("-", "").isalnum() or len(session_id) > 64:
        raise UsageError(f"{session_id[:64]!r} is not a session id; see nodwyn sessions")
    return sessions_dir / f"{session_id}.jsonl"


def blobs_dir(sessions_dir: Path, session_id: str) -> Path:
    return log_path(sessions_dir, session_id).with_suffix(".blobs")


def read_log(path: Path, lines: int | None = None) -> list[Event]:
    """Needs no lock: a line that is being written looks torn, and is passed over."""
    try:
        with path.open("rb", _READ_BYTES) as file:
            return decode_log(itertools.islice(file, lines), path)[0]
    except FileNotFoundError:
        raise _no_session(path) from None


class LogFile:
    """The writer. Its lock goes with the process, however that ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._holder = path.with_suffix(".holder")
        self._fd = os.open(path, os.O_RDWR | os.O_APPEND)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._fd)
            raise Refused(
                f"session {path.stem} is open in {self._describe_holder()}. "
                "Use it there, close it there, or go on from a copy with nodwyn fork",
                kind="locked",
            ) from None
        self._size = os.fstat(self._fd).st_size
        self._spoiled = False
        with contextlib.suppress(OSError):  # only a courtesy to the next comer
            self._holder.write_text(f"process {os.getpid()} (nodwyn {' '.join(sys.argv[1:2])})")

    @classmethod
    def create(cls, path: Path, events: list[Event]) -> "LogFile":
        """The file appears with all of `events` in it, or not at all."""
        try:
            _put_whole(path, b"".join(encode(event) + b"\n" for event in events))
            return cls(path)
        except OSError as error:
            raise _unwritable(path, error) from None

    @classmethod
    def reopen(cls, path: Path) -> tuple["LogFile", list[Event], Path | None]:
        """The writer, the events so far, and where a torn last line was set aside."""
        try:
            log = cls(path)
        except FileNotFoundError:
            raise _no_session(path) from None
        except OSError as error:
            raise _unwritable(path, error) from None
        try:
            with path.open("rb", _READ_BYTES) as file:
                events, torn = decode_log(file, path)
            if torn:
                return log, events, log._set_aside(torn)
            if os.pread(log._fd, 1, log._size - 1) != b"\n":
                log._write(b"\n")
        except BaseException:
            log.close()
            raise
        return log, events, None

    def append(self, event: Event) -> None:
        self._write(encode(event) + b"\n")

    def sync(self) -> None:
        try:
            os.fsync(self._fd)
        except OSError as error:
            raise _unwritable(self.path, error) from None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._holder.unlink()
        os.close(self._fd)

    def _write(self, data: bytes) -> None:
        try:
            if self._spoiled:  # half a line from a failed write would swallow this one
                os.ftruncate(self._fd, self._size)
            self._spoiled = True
            written = os.write(self._fd, data)
            while written < len(data):
                written += os.write(self._fd, data[written:])
        except OSError as error:
            raise _unwritable(self.path, error) from None
        self._spoiled = False
        self._size += written

    def _set_aside(self, torn: bytes) -> Path:
        aside = self.path.with_suffix(".torn")
        try:
            _write_durably(aside, torn + b"\n", os.O_APPEND)
            self._size -= len(torn)
            os.ftruncate(self._fd, self._size)
        except OSError as error:
            raise _unwritable(aside, error) from None
        return aside

    def _describe_holder(self) -> str:
        try:
            return self._holder.read_text() or "another process"
        except OSError:
            return "another process"


class Blobs:
    """A session's images, each stored once under its digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        try:
            _put_whole(self.folder / digest, data)
        except OSError as error:
            raise _unwritable(self.folder, error) from None
        return digest

    def get(self, digest: str) -> bytes:
        file = self.folder / Path(digest).name
        try:
            return file.read_bytes()
        except OSError as error:
            raise NodwynError(
                f"cannot read the attached image {file}: {error.strerror}. Put it back beside "
                "the log, or go on from before it with nodwyn fork --at",
                kind="log",
            ) from None


def _put_whole(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    try:
        _write_durably(partial, data, os.O_TRUNC)
        partial.replace(path)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
    _sync_folder(path.parent)


def _write_durably(path: Path, data: bytes, flags: int) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # some file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _no_session(path: Path) -> UsageError:
    return UsageError(f"there is no session {path.stem}; nodwyn sessions lists them")


def _unwritable(path: Path, error: OSError) -> Halt:
    return Halt(
        f"cannot write {path}: {error.strerror}. Nothing goes on unlogged; "
        "free some space or fix the folder's permissions, then try again",
        kind="log",
    )
