"""Which paths the file tools may touch, where each really is, and opening it through no link.

A path means to a file tool what it means to a sandboxed command: in a workspace the project's own
path leads to the private copy, and /tmp is the session's.
"""

import errno
import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.egress.secret_files import is_secrets_file, may_hold_secrets
from nodwyn.text import did_you_mean
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.encoding import shown
from nodwyn.tools.project import Project, within
from nodwyn.tools.sandbox.git import git_text

# Limit on the names in a folder that are compared with one that is missing: the rest are not.
MAX_NAMES_COMPARED = 2000
_MAX_LINKS = 40  # as in Linux

_TEMPORARY = ("/tmp", "/var/tmp")
_GIT_SETTINGS = re.compile(r"/\.git(/(.*/)?)?config(\.worktree)?\Z")
_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_PATH", os.O_RDONLY)
_KINDS = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a named pipe", stat.S_IFSOCK: "a socket"}
_AS_TYPED = str.maketrans("‘’“”\u00a0\u2009\u202f", "''\"\"   ", "\u200b\u200e\u200f\ufeff")


class Place(Struct, frozen=True):
    given: str
    path: str  # as commands see it, with every link resolved
    real: str  # where that is on this machine
    name: str  # as results and confirms show it
    top: str  # the folder that file tools may reach, and that holds it
    is_temporary: bool  # in the session's own /tmp
    base: str = ""  # a folder above `real` that no command can turn into a link

    @contextmanager
    def parent(self, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """Its open folder, and its last name.

        A running command could have put a link in the way by now, so none is followed.
        """
        *steps, name = self.real[len(self.base) + 1 :].split("/")
        folder = os.open(self.base or "/", _FOLDER)
        try:
            for step in steps:
                if create and not os.access(step, os.F_OK, dir_fd=folder):
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=folder)
                folder, outer = os.open(step, _FOLDER, dir_fd=folder), folder
                os.close(outer)
            yield folder, name or "."
        finally:
            os.close(folder)

    @contextmanager
    def open(self, *, folders: bool = False) -> Iterator[tuple[int, os.stat_result]]:
        """Never opens a pipe or a device: that alone can block, or have an effect."""
        with self.parent() as (folder, name):
            kind = stat.S_IFMT(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode)
            if kind not in (stat.S_IFREG, stat.S_IFLNK) and not (folders and kind == stat.S_IFDIR):
                what = _KINDS.get(kind, "a device")
                raise ToolError(f"{self.name} is {what}, not a regular file.")
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            yield file, os.fstat(file)
        finally:
            os.close(file)

    def missing(self) -> ToolError:
        folder, _, name = self.real.rpartition("/")
        why = " This /tmp is the session's own, not the user's." * self.is_temporary
        return ToolError(f"{self.name} does not exist{did_you_mean(name, _names_in(folder))}.{why}")


class Places:
    """The file system as one call sees it. Paths are strings, as pathlib is slow."""

    def __init__(self, project: Project, workspace: Workspace | None) -> None:
        self.project = project
        self._in_root = project.root.rstrip("/") + "/"
        self._writable, readable = project.folders()
        self._reachable = [*self._writable, *readable]
        self._lent: dict[str, str] = {}  # what a workspace shows but does not own, and from where
        self._copy = workspace and os.path.realpath(workspace.path)
        if workspace:
            root = project.root
            self._writable = [root]
            self._lent = {f"{root}/{name}": f"{root}/{name}" for name in workspace.shared}
            self._lent |= {f"{root}/{name}": at for name, at in workspace.borrowed.items()}

    def find(self, given: str, *, writing: bool = False) -> Place:
        if not given or "\0" in given:
            raise ToolError("path must name a file, such as src/main.py.")
        project, spelled = self.project, given
        if given == "~" or given.startswith("~/"):
            spelled = f"{Path.home()}{given[1:]}"
        path = self._resolve(spelled, project.start)
        outputs = project.scratch.path and f"{project.scratch.path}/output"
        if outputs and within(path, outputs) and not writing:
            return Place(given, path, path, path, outputs, False)
        if project.is_own(path):
            raise ToolError(f"{given} is in one of nodwyn's own folders, which no tool can reach.")
        if temporary := self._temporary(path):
            return Place(given, path, self._real(path), path, temporary, True)
        top = max((top for top in self._reachable if within(path, top)), key=len, default=None)
        if top is None:
            raise self.outside(given)
        if writing:
            self._require_writable(given, path)
        real = self._real(path)
        base = self._in_root[:-1] if real.startswith(self._in_root) else ""
        return Place(given, path, real, project.name(path), top, False, base)

    def outside(self, given: str) -> ToolError:
        return ToolError(
            f"{given} leads outside the project; file tools stay in {self.project.root}."
            " The user can add a folder with --add-dir."
        )

    def _require_writable(self, given: str, path: str) -> None:
        is_lent = any(within(path, lent) for lent in self._lent)
        if not is_lent and any(within(path, top) for top in self._writable):
            return
        if self._copy:
            raise ToolError(f"{given} is not part of this private workspace, so it is read-only.")
        raise ToolError(f"{given} is only granted for reading. --add-dir also grants writing.")

    def is_secret(self, place: Place) -> bool:
        """A link that is named like a secrets file counts too."""
        name = place.given.rpartition("/")[2]
        is_alias = name != place.path.rpartition("/")[2] and may_hold_secrets(name)
        return is_alias or holds_secrets(place.real) or self.project.is_private(place.path)

    def _temporary(self, path: str) -> str | None:
        """The one of /tmp and /var/tmp through which `path` leads to the session's own."""
        for folder in () if path.startswith(self._in_root) else _TEMPORARY:
            if within(path, folder) and not any(within(path, top) for top in self._reachable):
                # Beside a project or a home that is itself in /tmp, the real files are meant.
                entry = "/".join(path.split("/")[: folder.count("/") + 2])
                known = [*self._reachable, str(Path.home()), str(self.project.scratch.path)]
                if path == folder or not any(within(top, entry) for top in known):
                    return folder
        return None

    def _real(self, path: str) -> str:
        if self._copy and within(path, self.project.root):
            for lent, source in self._lent.items():
                if within(path, lent):
                    return source + path[len(lent) :]
            return self._copy + path[len(self.project.root) :]
        if folder := self._temporary(path):
            return str(self.project.scratch.tmp) + path[len(folder) :]
        return path

    def _resolve(self, given: str, start: str) -> str:
        """Like realpath, but it reads each link where that really is."""
        path = "" if given[0] == "/" else start.rstrip("/")
        if given.startswith(self._in_root):  # which holds no link
            path, given = self._in_root[:-1], given[len(self._in_root) :]
        steps, links = given.split("/")[::-1], 0
        while steps:
            step = steps.pop()
            if step == "..":
                path = path.rpartition("/")[0]
            elif f"{path}/{step}" in _TEMPORARY:
                path = f"{path}/{step}"
            elif step not in ("", "."):
                step, target = self._entry(path, step)
                if target is None:
                    path = f"{path}/{step}"
                    continue
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), given)
                path = "" if target[0] == "/" else path
                steps += target.split("/")[::-1]
        return path or "/"

    def _entry(self, folder: str, name: str) -> tuple[str, str | None]:
        """The name as it is on disk, and its target if it is a link."""
        real = self._real(f"{folder}/{name}")
        try:
            return name, os.readlink(real)  # noqa: PTH115
        except FileNotFoundError:
            twin = _lookalike(real.rpartition("/")[0], name)
            return self._entry(folder, twin) if twin else (name, None)
        except OSError:
            return name, None


def holds_secrets(real: str) -> bool:
    """A secrets file does, and so do git's settings if a remote's address has a password."""
    if not ("/.git" in real and _GIT_SETTINGS.search(real)):
        return is_secrets_file(real)
    from nodwyn.tools.secrets.masks import mask_settings

    mask_settings(git_text(Path(real)), found := set[str]())
    return bool(found)


def _names_in(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder or "/") as entries:
        return [entry.name for entry in islice(entries, MAX_NAMES_COMPARED)]
    return []


def _lookalike(folder: str, name: str) -> str | None:
    """The one other name that a model would type in this way: with a no-break space, say."""

    def as_typed(text: str) -> str:
        return unicodedata.normalize("NFC", shown(text)).translate(_AS_TYPED)

    typed = as_typed(name)
    found = [other for other in _names_in(folder) if other != name and as_typed(other) == typed]
    return found[0] if len(found) == 1 else None
