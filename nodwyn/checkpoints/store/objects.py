"""Reading and adding git objects, for the length of one operation on the store.

New objects go to git as one pack, which takes one process and one flush to disk however many
there are. An object is always added after all that it refers to, so a tree that exists is whole.
"""

import hashlib
import os
import struct
import subprocess
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Literal

from nodwyn.checkpoints.store.git import Git, Unavailable

CHUNK_BYTES = 2**20
_SPOOLED_BYTES = 4 * 2**20
_FEW_OBJECTS = 100  # so few are stored loose, since every pack slows each later read
_REMEMBERED_BYTES = 2**15  # of one object
_REMEMBERED_OBJECTS = 1000
_TYPE_CODES = {"tree": 2, "blob": 3}
_DURABLY = ("-c", "core.fsync=objects,pack-metadata", "-c", "core.fsyncMethod=batch")

Kind = Literal["tree", "blob"]


class Expired(Unavailable):
    def __init__(self) -> None:
        super().__init__("its checkpoint is no longer kept")


def object_id(kind: Kind, data: bytes) -> str:
    return hashlib.sha1(b"%b %d\0%b" % (kind.encode(), len(data), data)).hexdigest()


class Objects:
    def __init__(self, git: Git, folder: Path, recent: dict[str, bytes]) -> None:
        """`recent` has small objects that are known to be stored. It outlives the operation."""
        self.folder = folder
        self.written = 0  # bytes
        self._git = git
        self._recent = recent
        self._pack = SpooledTemporaryFile(_SPOOLED_BYTES, dir=str(folder))  # noqa: SIM115
        self._pending: dict[str, bytes | None] = {}
        self._reader: subprocess.Popen[bytes] | None = None

    def add(self, kind: Kind, data: bytes, stored: str = "") -> str:
        """Gives its id. `stored` is an id that the store has, and that this may turn out to be."""
        name = object_id(kind, data)
        if name != stored and name not in self._recent and name not in self._pending:
            self._pack.write(_header(kind, len(data)) + zlib.compress(data, 1))
            remembered = len(data) <= _REMEMBERED_BYTES and len(self._pending) < _FEW_OBJECTS
            self._pending[name] = data if remembered else None
        return name

    def add_file(self, file: int, stored: str = "") -> str:
        """Add the content of an open file, which may be growing or shrinking meanwhile."""
        while (size := os.fstat(file).st_size) > CHUNK_BYTES:
            start = self._pack.tell()
            name = self._stream(file, size)
            if name and name != stored and name not in self._pending:
                self._pending[name] = None
                return name
            self._pack.truncate(self._pack.seek(start))
            if name:
                return name
            if os.fstat(file).st_size == size:  # it has less than its size says
                break
        return self.add("blob", os.pread(file, size, 0), stored)

    def _stream(self, file: int, size: int) -> str | None:
        """None if the file ends early."""
        sample = os.pread(file, 2**14, size // 2)
        packer = zlib.compressobj(int(len(zlib.compress(sample, 1)) < 0.9 * len(sample)))
        digest, at = hashlib.sha1(b"blob %d\0" % size), 0
        self._pack.write(_header("blob", size))
        while at < size:
            if not (chunk := os.pread(file, min(CHUNK_BYTES, size - at), at)):
                return None
            at += len(chunk)
            digest.update(chunk)
            self._pack.write(packer.compress(chunk))
        self._pack.write(packer.flush())
        return digest.hexdigest()

    def flush(self, *, durably: bool = True) -> None:
        if not self._pending:
            return
        size = self._pack.tell()
        few = len(self._pending) < _FEW_OBJECTS and size < _SPOOLED_BYTES
        command = ("unpack-objects", "-q") if few else ("index-pack", "--stdin")
        self._git.run(*(_DURABLY if durably else ()), *command, given=self._whole_pack())
        self.written += size
        if len(self._recent) > _REMEMBERED_OBJECTS:
            self._recent.clear()
        self._recent.update({name: data for name, data in self._pending.items() if data})
        self._pending.clear()
        self._pack.truncate(self._pack.seek(0))

    def _whole_pack(self) -> Iterator[bytes]:
        digest, chunk = hashlib.sha1(), b"PACK" + struct.pack(">II", 2, len(self._pending))
        self._pack.seek(0)
        while chunk:
            digest.update(chunk)
            yield chunk
            chunk = self._pack.read(CHUNK_BYTES)
        yield digest.digest()

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def chunks(self, name: str) -> Iterator[bytes]:
        """Read to the end before asking for another."""
        if data := self._recent.get(name) or self._pending.get(name):
            yield data
            return
        if name in self._pending:
            self.flush()
        self._reader = self._reader or self._git.start("cat-file", "--batch")
        asked, answers = self._reader.stdin, self._reader.stdout
        assert asked and answers
        asked.write(f"{name}\n".encode())
        asked.flush()
        size = answers.readline().rpartition(b" ")[2].strip()
        if not size.isdigit():
            raise Expired
        left = int(size)
        while left:
            if not (chunk := answers.read(min(left, CHUNK_BYTES))):
                raise Unavailable(f"the store in {self.folder} is damaged")
            left -= len(chunk)
            yield chunk
        answers.read(1)

    def has(self, tree: str) -> bool:
        try:
            self.read(tree)
        except Expired:
            return False
        return True

    def git(
        self, *arguments: str, given: Iterable[bytes] = (), env: Mapping[str, str] = {}
    ) -> bytes:
        """Run a command that may read what has been added."""
        self.flush()
        return self._git.run(*arguments, given=given, env=env)

    def close(self) -> None:
        with suppress(OSError):  # what was not flushed is not wanted
            self._pack.close()
        if self._reader:
            with suppress(BrokenPipeError), self._reader:
                self._reader.kill()


def _header(kind: Kind, size: int) -> bytes:
    """An object's type and size, as gitformat-pack(5) writes them."""
    header, size = bytearray([_TYPE_CODES[kind] << 4 | size & 0x0F]), size >> 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)
