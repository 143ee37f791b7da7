"""Knowing a project's folder again after it has been renamed or moved."""

import fcntl
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from nodwyn.log.events import Event, SessionStart
from nodwyn.log.store import blobs_dir

_GET_GENERATION = 0x80087601  # Linux's FS_IOC_GETVERSION


def folder_identity(path: str) -> tuple[int, int] | None:
    """Its inode and that inode's generation, which is 0 where the file system does not say."""
    try:
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return None
    generation = bytearray(8)
    with suppress(OSError):
        fcntl.ioctl(folder, _GET_GENERATION, generation)
    inode = os.fstat(folder).st_ino
    os.close(folder)
    return inode, int.from_bytes(generation, "little")


def remember_move(sessions_dir: Path, start: Event, repo: str) -> None:
    """Lists read only the head of a log, so the project's present place is kept beside it too."""
    assert isinstance(start, SessionStart)
    link = blobs_dir(sessions_dir, start.id) / "project"
    link.unlink(missing_ok=True)
    if repo != start.repo:
        link.parent.mkdir(0o700, exist_ok=True)
        link.symlink_to(repo)


def renamed_place(start: SessionStart, was: str, near: Sequence[str]) -> str | None:
    """The session's folder, if it is one of `near`, or lies where it did inside one of them."""
    parts = was.split("/")
    inside = ("/".join([folder, *parts[at:]]) for folder in near for at in range(2, len(parts)))
    found = (one for one in chain(near, inside) if folder_identity(one) == start.folder)
    return next(found, None) if start.folder else None


def present_place(sessions_dir: Path, start: SessionStart, *near: str) -> str:
    """Where the session's folder is now. `near` are folders that may be it or hold it, renamed."""
    try:  # a Path for each of thousands of logs is slow
        place = os.readlink(f"{sessions_dir}/{start.id}.blobs/project")  # noqa: PTH115
    except (OSError, ValueError):
        place = start.repo
    # A new folder may be given a deleted one's inode, so a guess needs the generation too.
    may_have_moved = near and place not in near and start.folder and start.folder[1]
    if may_have_moved and not os.path.isdir(place):  # noqa: PTH112
        return renamed_place(start, place, near) or place
    return place
