"""A sandbox's file system. It starts from nothing, so no socket of the host is in view.

Paths are strings here, since this runs before every command. Each of the user's files is mounted
at its real path only, with the links that lead there copied, so what covers it covers every way in.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from errno import EINVAL
from pathlib import Path

from msgspec import Struct

from nodwyn.tools.project import within

SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /gnu/store /snap"
# Root needs no capability to write these, and bubblewrap leaves them writable.
KERNEL_SETTINGS = "/proc/sys /proc/acpi /proc/scsi"
_MAX_LINKS = 40  # as in the kernel


class Mount(Struct, frozen=True):
    option: str
    source: str | None = None
    is_real: bool = False  # the host's own file at that path, and no stand-in

    @property
    def is_private(self) -> bool:
        """A folder of nodwyn's that commands write to, in place of one of the user's."""
        return self.option == "--bind" and not self.is_real


_NOTHING = Mount("--tmpfs")


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def is_direct(path: str) -> bool:
    """Whether it exists, and no link is on the way: a command may have made one since."""
    return os.path.realpath(path) == path and os.access(path, os.F_OK)


def parents_of(path: str) -> Iterator[str]:
    while path != "/":
        yield (path := parent_of(path))


class Mounts:
    """Bubblewrap's mount options, by destination. A later one for the same place wins."""

    def __init__(self, changeable: Sequence[str] = ()) -> None:
        """`changeable` are the folders that some command can write, even if this one cannot."""
        self._changeable = changeable
        self._mounts = {"/proc": Mount("--proc"), "/dev": Mount("--dev")}
        self._links: dict[str, str] = {}
        self._unmovable: set[str] = set()
        self._real: dict[str, str | None] = {"/": "/"}
        self._resolved: dict[str, str] = {"/": "/"}
        for name in SYSTEM.split() + (KERNEL_SETTINGS.split() if os.geteuid() == 0 else []):
            self.show(name)

    def _holder(self, path: str) -> tuple[str, Mount]:
        """The innermost mount that `path` is in."""
        while path not in self._mounts and path != "/":
            path = path.rpartition("/")[0] or "/"
        return path, self._mounts.get(path, _NOTHING)

    def shows(self, path: str) -> bool:
        return self._holder(path)[1].is_real

    def is_writable(self, path: str) -> bool:
        mount = self._holder(path)[1]
        return mount.is_real and mount.option == "--bind"

    def is_changeable(self, path: str) -> bool:
        return any(within(path, folder) for folder in self._changeable)

    def covers(self, path: str) -> bool:
        """Whether something is mounted at `path` or below it."""
        return any(within(place, path) for place in (*self._mounts, *self._links))

    def resolve(self, path: str) -> str:
        """As `os.path.realpath`, but each folder on the way is looked at only once."""
        if path not in self._resolved:
            above, _, name = path.rpartition("/")
            place = f"{self.resolve(above or '/').rstrip('/')}/{name}"
            is_plain = name not in ("", ".", "..") and not os.path.islink(place)  # noqa: PTH114
            self._resolved[path] = place if is_plain else os.path.realpath(place)
        return self._resolved[path]

    def follow(self, path: str, depth: int = 0) -> str | None:
        """The real path, with the links on the way made to work inside. None if it is absent, or
        if a command could have made one of those links."""
        if path not in self._real:
            self._real[path] = None
            above, _, name = path.rstrip("/").rpartition("/")
            if (folder := self.follow(above or "/", depth)) and depth < _MAX_LINKS:
                self._real[path] = self._step(folder, name, depth)
        return self._real[path]

    def _step(self, folder: str, name: str, depth: int) -> str | None:
        if name in ("", ".", ".."):
            return parent_of(folder) if name == ".." else folder
        place = f"{folder.rstrip('/')}/{name}"
        try:
            target = os.readlink(place)  # noqa: PTH115
        except OSError as error:
            return place if error.errno == EINVAL else None  # it is there, and is no link
        if self.is_changeable(folder):
            return None
        real = self.follow(target if target[0] == "/" else f"{folder}/{target}", depth + 1)
        if real:
            self._links[place] = target
        return real

    def show(self, path: str, *, writable: bool = False) -> None:
        real = self.follow(path)
        if real and within(real, "/dev"):  # a plain mount would not let a device be opened
            self._mounts[real] = Mount("--dev-bind", real, is_real=True)
        elif real and not (self.is_writable(real) if writable else self.shows(real)):
            self._mounts[real] = Mount("--bind" if writable else "--ro-bind", real, is_real=True)

    def stand_in(self, place: str, source: str | Path, *, writable: bool = False) -> None:
        self._mounts[place] = Mount("--bind" if writable else "--ro-bind", str(source))

    def empty(self, place: str, *, writable: bool = False) -> None:
        self._mounts[place] = Mount("--tmpfs" if writable else "--empty")

    def clear(self, folder: str) -> None:
        for place in [place for place in self._mounts if within(place, folder)]:
            del self._mounts[place]

    def pin(self, folder: str) -> None:
        """A mount point cannot be renamed, so no folder up to here can be swapped for a copy."""
        for place in (folder, *parents_of(folder)):
            if self.is_writable(place) and os.path.isdir(place):  # noqa: PTH112
                self._mounts[place] = Mount("--bind", place, is_real=True)

    def freeze(self, path: str) -> None:
        real = self.resolve(path)
        self.pin(self.resolve(parent_of(path)))
        if self.is_writable(real) and os.access(real, os.F_OK):
            self.pin(parent_of(real))
            self._mounts[real] = Mount("--ro-bind", real, is_real=True)

    def keep_in_place(self, path: str, source: str) -> None:
        """Show `source` read-only at `path`, where it cannot be moved or removed.

        Unlike `pin`, this puts no mount point in view above it, across which a rename would fail.
        """
        self._unmovable.update(filter(self.is_writable, parents_of(path)))
        self._mounts[path] = Mount("--ro-bind", source, is_real=source == path)

    def hide(self, path: str) -> None:
        self.clear(path)
        if self.shows(path) and os.path.isdir(path):  # noqa: PTH112
            self.pin(parent_of(path))
            self.empty(path)

    def arguments(self) -> list[str]:
        arguments: list[str] = []
        last = [] if "/" in self._mounts else ["--remount-ro", "/"]
        unmovable: dict[str, list[str]] = {}
        for folder in sorted(self._unmovable - self._mounts.keys(), reverse=True):
            unmovable.setdefault(self._holder(folder)[0], []).extend(("--tmpfs", folder))
        links = {p: Mount("--symlink", t) for p, t in self._links.items() if not self.shows(p)}
        for place, mount in sorted((links | self._mounts).items()):
            if not self._make_way(place, mount):
                continue
            option = "--tmpfs" if mount.option == "--empty" else mount.option
            mounting = [option, *([mount.source] if mount.source else []), place]
            # A folder cannot be renamed while anything is mounted on it, even under a later mount.
            arguments += [*mounting, *unmovable[place]] if place in unmovable else []
            arguments += mounting
            last += ["--remount-ro", place] if mount.option == "--empty" else []
        return arguments + last

    def _make_way(self, place: str, mount: Mount) -> bool:
        """An earlier command may have left a link where a mount point goes. Gives whether
        bubblewrap must still make this one."""
        top, holder = self._holder(parent_of(place))
        if not holder.is_private:
            return True
        step = holder.source or ""
        for part in place[len(top) :].strip("/").split("/"):
            step += f"/{part}"
            with suppress(OSError):
                target = os.readlink(step)  # noqa: PTH115
                if mount == Mount("--symlink", target) and step.endswith(place[len(top) :]):
                    return False
                os.unlink(step)  # noqa: PTH108
        if mount.option == "--symlink":  # where there was a mount point, before it became a link
            for remove in (os.unlink, os.rmdir):
                with suppress(OSError):
                    remove(step)
            return not os.access(step, os.F_OK)
        return True
