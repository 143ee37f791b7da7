"""The guarded paths that no mount can hold: what a command puts there is set aside.

They are links, files that change git's ways by merely existing (`commondir`, a `HEAD` in the
project), and the inside of a git folder that the command itself makes.
"""

import os
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path

from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.tools.sandbox.git import (
    find_repository,
    git_text,
    is_worktree,
    reads_worktree_settings,
)
from nodwyn.tools.sandbox.git_config import drop_settings, unusual_settings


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


def is_bare(path: Path) -> bool:
    """An empty folder, such as another command's mount point."""
    with suppress(OSError):
        return not path.is_symlink() and not any(path.iterdir())
    return False


class Watch:
    def __init__(self, project: str) -> None:
        self._project = project
        self._expected: dict[Path, Path | None] = {}  # a link's target, or None for nothing
        self._folders: dict[Path, set[Path] | None] = {}  # each repository's known git folders
        self._unread: set[Path] = set()  # absent config.worktree files
        self._blocked: list[Path] = []

    def expect(self, path: Path) -> None:
        """That it stays absent, or the link that it is."""
        if path.name == "config.worktree" and not os.path.lexists(path):
            self._unread.add(path)
        elif path.is_symlink() or not path.exists():
            self._expected[path] = _link(path)

    def expect_harmless(self, top: Path, known: set[Path] | None) -> None:
        """That any other git folder of this working tree, once the command ends, runs nothing.

        With None, every git folder counts as known.
        """
        self._folders[top] = known

    def sweep(self) -> None:
        for path, target in self._expected.items():
            if not os.access(path.parent, os.X_OK):
                _unlock(path.parent)
            if os.path.lexists(path) and (_link(path) != target if target else not is_bare(path)):
                self._block(path)
            if target and not os.path.lexists(path):
                with suppress(OSError):
                    path.symlink_to(target)

    def finish(self) -> list[Path]:
        """Call it once the command has ended. Gives all that was set aside."""
        self.sweep()
        for top, known in self._folders.items():
            entry = top / ".git"
            if known == set() and (entry.is_symlink() or entry.is_file()):
                self._block(entry)
            _unlock(entry)
            repository = find_repository(top)
            for folder in repository.folders() if repository and repository.top == top else ():
                is_new = known is not None and folder not in known
                with suppress(OSError, Unavailable):
                    if is_new:
                        self._disarm(folder)
                    self._check_worktree_settings(folder, is_new)
        return self._blocked

    def _disarm(self, folder: Path) -> None:
        """A command may make a repository, a submodule or a worktree, but not one that runs
        anything."""
        _unlock(folder)
        hooks, config, common = folder / "hooks", folder / "config", folder / "commondir"
        if hooks.is_symlink() or not os.access(hooks, os.R_OK | os.X_OK):
            suspects = [hooks]
        else:
            suspects = [hook for hook in hooks.glob("*") if hook.suffix != ".sample"]
        if not is_worktree(folder) or git_text(common) != "../..":
            suspects.append(common)
        if config.is_symlink() or not os.access(config, os.R_OK):
            suspects.append(config)
        for path in filter(os.path.lexists, suspects):
            self._block(path)
        if config.is_file():
            self._drop_unusual(config, is_submodule="modules" in folder.parts)

    def _check_worktree_settings(self, folder: Path, is_new: bool) -> None:
        """git reads this file only once the config says so, which no command can make it say. So
        where it says so now, as after `git sparse-checkout`, the file is the user's."""
        file = folder / "config.worktree"
        if not os.path.lexists(file) or not (is_new or file in self._unread):
            return
        if not reads_worktree_settings(folder) or file.is_symlink():
            self._block(file)
        elif is_new:
            self._drop_unusual(file, is_submodule=False)

    def _drop_unusual(self, config: Path, is_submodule: bool) -> None:
        try:
            unusual = unusual_settings(config, self._project)
        except Unavailable:
            self._block(config)
            return
        if unusual := [key for key in unusual if not (is_submodule and key == "core.worktree")]:
            content = config.read_bytes()
            self._block(config)
            config.write_bytes(content)
            drop_settings(config, unusual, self._project)

    def _block(self, path: Path) -> None:
        if os.path.realpath(path.parent) == str(path.parent):  # never act through a link
            self._blocked.append(path)
            with suppress(OSError):  # the command may be moving it about; the next sweep sees
                _set_aside(path)
