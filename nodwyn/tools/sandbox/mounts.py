"""A sandbox's file system. It starts from nothing, so no socket of the host is in view."""

import os
from pathlib import Path

from nodwyn.tools.project import within

SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /gnu/store /snap"
# Root needs no capability to write these, and bubblewrap leaves them writable.
KERNEL_SETTINGS = "/proc/sys /proc/acpi /proc/scsi"


class Mounts:
    """Bubblewrap's mount options, by destination. A later one for the same place wins."""

    def __init__(self) -> None:
        self._options: dict[Path, tuple[str, Path | None]] = {}
        self._stand_ins: dict[Path, Path] = {}
        for name in SYSTEM.split():
            path = Path(name)
            if path.is_symlink():
                self._options[path] = "--symlink", path.readlink()
            else:
                self.show(path)
        self._options[Path("/proc")] = "--proc", None
        self._options[Path("/dev")] = "--dev", None
        if os.geteuid() == 0:
            for name in KERNEL_SETTINGS.split():
                self.show(Path(name))

    def _holder(self, path: Path) -> Path | None:
        """The innermost mount that `path` is in."""
        while path not in self._options:
            if not path.name:
                return None
            path = path.parent
        return path

    def _shows(self, path: Path, *options: str) -> bool:
        """Whether the host's own `path` is in view, through one of these options."""
        holder = self._holder(path)
        return holder is not None and self._options[holder] in [(o, holder) for o in options]

    def show(self, path: Path, *, writable: bool = False) -> None:
        if not os.access(path, os.F_OK):
            return
        real = path.resolve()
        for place in {real, path}:
            holder = self._holder(place)
            linked = holder and self._options[holder][0] == "--symlink"
            in_view = linked or self._shows(place, "--bind", "--ro-bind")
            if not in_view or (writable and place == real):
                self._options[place] = "--bind" if writable else "--ro-bind", real
                self._stand_ins.pop(place, None)

    def stand_in(self, place: Path, source: Path, *, writable: bool = True) -> None:
        self._options[place] = "--bind" if writable else "--ro-bind", source
        if writable:
            self._stand_ins[place] = source

    def empty(self, place: Path) -> None:
        self._options[place] = "--tmpfs", None

    def _pin(self, path: Path) -> None:
        """A mount point cannot be renamed, so no parent can be swapped for a copy."""
        for parent in path.parents:
            if self._shows(parent, "--bind") and parent.is_dir():
                self._options[parent] = "--bind", parent

    def freeze(self, path: Path) -> None:
        real = Path(os.path.realpath(path))
        self._pin(Path(os.path.realpath(path.parent), path.name))
        if real.exists() and self._shows(real, "--bind"):
            self._pin(real)
            self._options[real] = "--ro-bind", real

    def hide(self, folder: Path) -> None:
        for place, (option, source) in list(self._options.items()):
            if source is None or option == "--symlink" or place in self._stand_ins:
                continue
            if within(str(source), str(folder)):
                self._options.pop(place, None)
            elif within(str(folder), str(source)) and folder.is_dir():
                inside = place / folder.relative_to(source)
                holder = self._holder(inside)
                if holder not in self._stand_ins:
                    self._pin(inside)
                    self.empty(inside)

    def is_writable(self, path: Path) -> bool:
        return self._shows(path, "--bind")

    def arguments(self) -> list[str]:
        arguments = []
        for place in sorted(self._options, key=lambda place: len(place.parts)):
            option, source = self._options[place]
            self._clear_the_way(place)
            arguments += [option, *([str(source)] if source else []), str(place)]
        return arguments if Path("/") in self._options else [*arguments, "--remount-ro", "/"]

    def _clear_the_way(self, place: Path) -> None:
        """An earlier command may have left a link where a mount point goes."""
        holder = self._holder(place.parent)
        if holder in self._stand_ins:
            step = self._stand_ins[holder]
            for part in place.relative_to(holder).parts:
                step /= part
                if step.is_symlink():
                    step.unlink()
