"""Where git keeps a project's repository, and the user's settings. git itself is never run."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_SETTINGS = ("config", "config.worktree", "hooks", "commondir")
_NAMES_A_FILE = re.compile(
    r'(?im)^\s*(?:path|excludesfile|attributesfile|template)\s*=\s*"?([^"#;\r\n]+)'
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
        """The paths, present or not, that can make git run a program."""
        paths = [folder / name for folder in self.folders() for name in _SETTINGS]
        paths += self.common.glob("worktrees/*/gitdir")
        paths += (hook for hook in self.common.glob("hooks/*") if hook.is_symlink())
        modules = re.findall(r"(?m)^\s*path = (.+)$", git_text(self.top / ".gitmodules"))
        tops = [self.top, *(self.top / module for module in modules)]
        return paths + [top / ".git" for top in tops if git_text(top / ".git")]


def git_text(path: Path) -> str:
    """Empty for anything but a readable file."""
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
            folder = Path(os.path.realpath(top / git_text(entry).removeprefix("gitdir: ")))
            if Path(os.path.realpath(folder / git_text(folder / "gitdir"))) == entry:
                is_worktree = folder.parent.name == "worktrees"
                return Repository(top, folder.parent.parent) if is_worktree else None
            named = re.search(r"(?m)^\s*worktree = (.+)$", git_text(folder / "config"))
            points_back = named and Path(os.path.realpath(folder / named[1])) == top
            return Repository(top, folder) if points_back or folder.is_relative_to(top) else None
    return None


def user_settings(home: Path, environ: Mapping[str, str] = os.environ) -> list[Path]:
    """git's files for this user, and those that they name.

    git skips an include that is missing, and would then commit under the wrong address.
    """
    waiting = [home / ".config/git" / name for name in ("config", "ignore", "attributes")]
    waiting.append(Path(environ.get("GIT_CONFIG_GLOBAL") or home / ".gitconfig"))
    found: list[Path] = []
    while waiting:
        file = Path(os.path.normpath(waiting.pop()))
        if file not in found and (text := git_text(file)):
            found.append(file)
            for name in map(str.strip, _NAMES_A_FILE.findall(text)):
                waiting.append(home / name[2:] if name.startswith("~/") else file.parent / name)
    return found
