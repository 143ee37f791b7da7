"""The guarded paths that no mount can hold: what a command puts there is set aside.

They are links, files that change git's ways by merely existing (`commondir`, a `HEAD` in the
project), and the inside of a repository that the command itself makes.
"""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

import trio

from nodwyn.tools.sandbox.git import git_text

SWEEP_SECONDS = 1

# All that `git init`, `git clone` and naming an author write to a new repository's config.
_HARMLESS = re.compile(
    r'\s*(\[(core|user|extensions|(remote|branch) "[\w./-]+")\]'
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|objectformat"
    r"|refstorage|precomposeunicode|name|email|url|fetch|remote|merge) = (?!.*::)[^\\]*)?\s*"
)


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
        self._blocked: list[Path] = []

    async def keep_sweeping(self) -> None:
        while True:
            await trio.sleep(SWEEP_SECONDS)
            self._sweep()

    def _sweep(self) -> None:
        for path, target in self._expected.items():
            if not os.access(path.parent, os.X_OK):
                _unlock(path.parent)
            if os.path.lexists(path) and (target is None or _link(path) != target):
                self._block(path)
            if target and not os.path.lexists(path):
                with suppress(OSError):
                    path.symlink_to(target)

    def finish(self) -> list[Path]:
        """Call it once the command has ended. Gives all that was set aside."""
        self._sweep()
        entry = self._root / ".git"
        if not self._had_git and os.path.lexists(entry):
            with suppress(OSError):
                self._disarm(entry)
        return self._blocked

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
        lines = git_text(config).split("\n")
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
            self._blocked.append(path)
            with suppress(OSError):  # the command may be moving it about; the next sweep sees
                _set_aside(path)
