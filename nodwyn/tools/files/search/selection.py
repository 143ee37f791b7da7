"""Where a search's path and glob lead, and which of the files there it may report."""

import os
from contextlib import suppress
from pathlib import Path

from nodwyn.tools.call import ToolError
from nodwyn.tools.files.globs import WILDCARD, check_glob, compile_glob
from nodwyn.tools.files.places import Place, Places
from nodwyn.tools.files.walk import Area
from nodwyn.tools.project import within

_MAX_SKIPPED = 300  # each lengthens ripgrep's command line


class Selection:
    """Making one reads the disk, so it belongs in a thread."""

    def __init__(self, places: Places, path: str, glob: str) -> None:
        check_glob(glob)
        self._places = places
        self.place = places.find(path or ".")
        if not os.path.lexists(self.place.real):
            raise self.place.missing()
        self.is_empty = False
        if Path(self.place.real).is_dir():
            self.place, glob = self._narrow(self.place, glob)
            # A glob's folders may be missing, or be a file.
            self.is_empty = not Path(self.place.real).is_dir()
        self.glob = glob  # from `place`
        self._matches = compile_glob(glob)
        self._top, self.area = self._area(self.place)

    def _narrow(self, place: Place, glob: str) -> tuple[Place, str]:
        """The folders with which a glob begins are a path, and so may be ignored ones."""
        if glob in (".", "./", "/") or glob.startswith("!") or "/" not in glob.rstrip("/"):
            return place, "" if glob in (".", "./", "/") else glob
        names = glob.rstrip("/").split("/")
        count = next((n for n, name in enumerate(names) if WILDCARD.search(name)), len(names) - 1)
        folder, rest = "/".join(names[:count]), glob.split("/", count)[-1]
        if ".." in rest.split("/"):
            raise ToolError("glob can have .. only before its wildcards. Or give a path.")
        # A leading slash anchors the glob, as in .gitignore, unless it makes a path that is there.
        is_absolute = glob.startswith(("~/", "/")) and not Path(place.real + folder).is_dir()
        start = "" if is_absolute else f"{place.path}/"
        if (
            not WILDCARD.search(glob)
            and Path((whole := self._places.find(start + glob)).real).is_dir()
        ):
            return whole, ""
        return self._places.find(start + folder), "/" + rest

    def _area(self, place: Place) -> tuple[str, Area]:
        """The area, and its top as commands see it."""
        path, real = place.path.rstrip("/"), place.real.rstrip("/")
        if Path(place.real).is_file():
            folder, _, name = real.rpartition("/")
            return path.removesuffix(name), Area(f"{folder}/", name, ignoring=False)
        inside = path[len(place.top.rstrip("/")) :]
        area = Area(f"{real.removesuffix(inside)}/", f"{inside}/"[1:])
        top = f"{path.removesuffix(inside)}/"
        if self._places.find(top).real != (area.top[:-1] or "/") or area.is_ignored():
            top, area = f"{path}/", Area(f"{real}/")
        area.ignoring = not area.ignores_all()
        if self.glob.startswith("/") and "**" not in self.glob and "{" not in self.glob:
            # A last name such as *.md is taken to mean files, and not folders full of them.
            is_files = "*." in self.glob.rpartition("/")[2]
            area.depth = self.glob.count("/") - 1 if is_files else -1
        area.skipped = self._closed(top, area)
        return top, area

    def _closed(self, top: str, area: Area) -> list[str]:
        """Folders that need no visit. `wants` is what keeps their files out."""
        project = self._places.project
        closed = [*project.own_folders, *project.private_folders]
        with suppress(OSError):
            closed += filter(project.is_private, map(str, Path(project.home).glob(".*")))
        inner = [path for path in closed if within(path, top + area.inside)]
        return [area.top + path[len(top) :] for path in inner][:_MAX_SKIPPED]

    def beside(self) -> list[str]:
        """The folders off the way from the area's top, where ripgrep has to start so as to read
        every ignore file, down to the folder that is searched."""
        folder, found = self.area.top, list[str]()
        for step in self.area.inside.split("/")[:-1]:
            with suppress(OSError), os.scandir(folder) as entries:
                found += (
                    entry.path
                    for entry in entries
                    if entry.name != step and entry.is_dir(follow_symlinks=False)
                )
            folder += f"{step}/"
        return found[:_MAX_SKIPPED]

    def path(self, name: str) -> str:
        """Of a name from the area's top."""
        return self._top + name

    def wants(self, name: str) -> bool:
        area, project = self.area, self._places.project
        if area.is_one_file:
            return True
        return (
            name.startswith(area.inside)
            and self._matches(name[len(area.inside) :])
            and (area.depth < 0 or name.count("/", len(area.inside)) <= area.depth)
            and not project.is_own(path := self._top + name)
            and not project.is_private(path)
        )
