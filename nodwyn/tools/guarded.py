"""The places from which git or nodwyn would later run code, outside any sandbox.

A mount keeps those that exist read-only. Nothing can be mounted on a path that is absent, or on
a link, so a `Watch` sets aside whatever a command puts there.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct

_SETTINGS = ("config", "config.worktree", "hooks", "commondir")
# All that `git init`, `git clone` and naming an author write to a new repository's config.
_HARMLESS = re.compile(
    r'\s*(\[(core|user|extensions|(remote|branch) "[\w./-]+")\]'
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|objectformat"
    r"|refstorage|precomposeunicode|name|email|url|fetch|remote|merge) = (?!.*::)[^\\]*)?\s*"
)


class Repository(Struct):
    top: Path  # of the working tree
    common: Path  # the .git folder; for a linked worktree, the main one's

    def folders(self) -> Iterator[Path]:
        """Each git folder with settings of its own: the main one, worktrees and submodules."""
        waiting = [self.common]
        while waiting:
            folder = waiting.pop()
            if (folder / "HEAD").is_file() or folder == self.common:
                yield folder
                inner = [*folder.glob("worktrees/*"), *folder.glob("modules/*")]
            else:
                inner = list(folder.glob("*"))  # a submodule's name may have slashes
            waiting += (path for path in inner if path.is_dir() and not path.is_symlink())

    def settings(self) -> list[Path]:
        paths = [folder / name for folder in self.folders() for name in _SETTINGS]
        paths += self.common.glob("worktrees/*/gitdir")
        modules = _read(self.top / ".gitmodules")
        tops = [self.top, *(self.top / p for p in re.findall(r"(?m)^\s*path = (.+)$", modules))]
        return paths + [top / ".git" for top in tops if os.path.isfile(top / ".git")]  # noqa: PTH113


def _read(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():
            return os.fsdecode(path.read_bytes()).strip()
    return ""


def find_repository(root: Path) -> Repository | None:
    """The repository that holds `root`. A `.git` file counts only if its target points back."""
    for top in (root, *root.parents):
        entry = top / ".git"
        if entry.is_dir() and (top == root or (entry / "HEAD").is_file()):
            real = entry.resolve()
            return Repository(top, real) if real == entry or (real / "HEAD").is_file() else None
        if entry.is_file():
            folder = Path(os.path.realpath(top / _read(entry).removeprefix("gitdir: ")))
            if Path(os.path.realpath(folder / _read(folder / "gitdir"))) == entry:
                is_worktree = folder.parent.name == "worktrees"
                return Repository(top, folder.parent.parent) if is_worktree else None
            named = re.search(r"(?m)^\s*worktree = (.+)$", _read(folder / "config"))
            points_back = named and Path(os.path.realpath(folder / named[1])) == top
            return Repository(top, folder) if points_back or folder.is_relative_to(top) else None
    return None


def _unlock(folder: Path) -> None:
    """A command may have taken away the permission to look, or to rename."""
    with suppress(OSError):
        mode = folder.lstat().st_mode
        if stat.S_ISDIR(mode) and mode & 0o700 != 0o700:
            folder.chmod(mode | 0o700)


def _set_aside(path: Path) -> None:
    names = (path.with_name(f"{path.name}.blocked{n or ''}") for n in count())
    _unlock(path.parent)
    path.rename(next(name for name in names if not os.path.lexists(name)))


def _link(path: Path) -> Path | None:
    try:
        return path.readlink()
    except OSError:
        return None


class Watch:
    def __init__(self, root: Path, guarded: Iterable[Path]) -> None:
        self._root = root
        self._had_git = os.path.lexists(root / ".git")
        # With a HEAD beside them, git would take the project's own config and hooks as its own.
        paths = [*guarded, root / "HEAD", *([root / ".git"] if self._had_git else [])]
        self._expected = {p: _link(p) for p in paths if p.is_symlink() or not p.exists()}
        self.blocked: list[Path] = []

    def sweep(self) -> None:
        for path, target in self._expected.items():
            if not os.access(path.parent, os.X_OK):
                _unlock(path.parent)
            if os.path.lexists(path) and (target is None or _link(path) != target):
                self._block(path)
            if target and not os.path.lexists(path):
                with suppress(OSError):
                    path.symlink_to(target)

    def finish(self) -> None:
        self.sweep()
        entry = self._root / ".git"
        if not self._had_git and os.path.lexists(entry):
            with suppress(OSError):
                self._disarm(entry)

    def _disarm(self, entry: Path) -> None:
        """A command may make a repository, but not one that runs anything."""
        if entry.is_symlink() or not entry.is_dir():
            self._block(entry)
            return
        _unlock(entry)
        hooks, config = entry / "hooks", entry / "config"
        if hooks.is_symlink() or not os.access(hooks, os.R_OK | os.X_OK):
            suspects = [hooks]
        else:
            suspects = [hook for hook in hooks.glob("*") if hook.suffix != ".sample"]
        lines = _read(config).split("\n")
        harmless = list(filter(_HARMLESS.fullmatch, lines))
        rewrite = harmless != lines or config.is_symlink() or not os.access(config, os.R_OK)
        for path in [*suspects, entry / "commondir", entry / "config.worktree"]:
            if os.path.lexists(path):
                self._block(path)
        if rewrite and os.path.lexists(config):
            self._block(config)
            config.write_bytes(os.fsencode("\n".join([*harmless, ""])))

    def _block(self, path: Path) -> None:
        if os.path.realpath(path.parent) == str(path.parent):  # never act through a link
            self.blocked.append(path)
            with suppress(OSError):  # the command may be moving it about; the next sweep sees
                _set_aside(path)
