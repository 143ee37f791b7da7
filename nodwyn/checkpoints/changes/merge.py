"""Carry a change to one file over to a version that someone else has changed too."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.checkpoints.store.objects import Objects

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)

Hunk = tuple[int, int, tuple[bytes, ...]]  # these lines of the base, and what replaces them


def merge_text(objects: Objects, base: str, one: str, other: str) -> str | None:
    """The blob with both changes, or None if both changed the same lines, or it is not text.

    `git merge-file` would also refuse changes that merely lie next to each other.
    """
    sides = [_hunks(objects, base, side) for side in (one, other)]
    if not all(sides):
        return None
    lines, merged = _lines(objects, base), list[bytes]()
    done, inserted_at = 0, -1
    for start, end, new in sorted(sides[0] | sides[1]):
        if start < done or start == end == inserted_at:
            return None
        merged += [*lines[done:start], *new]
        done, inserted_at = end, start if start == end else -1
    merged += lines[done:]
    if not all(line.endswith(b"\n") for line in merged[:-1]):  # two lines would be joined
        return None
    return objects.add("blob", b"".join(merged))


def _lines(objects: Objects, blob: str) -> list[bytes]:
    return BytesIO(objects.read(blob)).readlines()


def _hunks(objects: Objects, base: str, changed: str) -> set[Hunk]:
    lines, hunks = _lines(objects, changed), set[Hunk]()
    for found in _HUNK.finditer(objects.git("diff", "-U0", "--histogram", base, changed)):
        old, old_count, new, new_count = (int(number or 1) for number in found.groups())
        start = old - 1 if old_count else old  # an insertion names the line before it
        hunks.add((start, start + old_count, tuple(lines[new - 1 : new - 1 + new_count])))
    return hunks


def is_half_written(now: bytes, old: bytes, new: bytes) -> bool:
    """Whether writing `new` in place over `old` would leave this, if it were cut short."""
    written = len(os.path.commonprefix([now, new]))  # noqa: RUF071 - these are not paths
    return len(now) >= len(old) and (old + new[len(old) :]).startswith(now[written:], written)


def same_index(objects: Objects, one: str, other: str) -> bool:
    """Whether two of git's indexes stage the same. Even `git status` changes the bytes of one."""
    staged = _staged(objects, one)
    return staged is not None and staged == _staged(objects, other)


def merge_index(objects: Objects, base: str, now: str, wanted: str) -> str | None:
    """Like `merge_text`, by the paths that are staged."""
    old, ours, theirs = (_staged(objects, blob) for blob in (base, now, wanted))
    if old is None or ours is None or theirs is None:
        return None
    if ours == old:
        return wanted
    orders = []
    for name in old.keys() | theirs.keys():
        if theirs.get(name) not in (old.get(name), ours.get(name)):
            if ours.get(name) != old.get(name):
                return None
            rows = [b"0 " + b"0" * 40, *theirs.get(name, [])]  # the first removes every stage
            orders += [b"%b\t%b\0" % (row, name) for row in rows]
    if not orders:
        return now
    with _index_file(objects, now) as file:
        env = {"GIT_INDEX_FILE": str(file)}
        objects.git("update-index", "-z", "--index-info", given=orders, env=env)
        return objects.add("blob", file.read_bytes())


def _staged(objects: Objects, blob: str) -> dict[bytes, list[bytes]] | None:
    """None if git cannot read it away from its repository."""
    with _index_file(objects, blob) as file:
        try:
            listing = objects.git("ls-files", "--stage", "-z", env={"GIT_INDEX_FILE": str(file)})
        except Unavailable:
            return None
    staged: dict[bytes, list[bytes]] = {}
    for row in listing.split(b"\0")[:-1]:
        facts, _, name = row.partition(b"\t")
        staged.setdefault(name, []).append(facts)
    return staged


@contextmanager
def _index_file(objects: Objects, blob: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix=".", dir=objects.folder) as folder:
        file = Path(folder, "index")
        file.write_bytes(objects.read(blob))
        yield file
