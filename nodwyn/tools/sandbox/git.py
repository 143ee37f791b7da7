"""Where git keeps a project's repository and the user's settings, found without running git."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_SETTINGS = ("config", "config.worktree", "hooks", "commondir")
_NAMES_A_FILE = re.compile(
    r'(?im)^\s*(?:path|excludesfile|attributesfile|template)\s*=\s*"?([^"#;\r\n]+)'
)
_NAMES_HOOKS = re.compile(r'(?im)^\s*hookspath\s*=\s*"?([^"#;\r\n]+)')


class Repository(Struct):
    top: Path  # of the working tree
    common: Path  # the .git folder; for a linked worktree, the main one's
    own: Path  # where this working tree's index is: `common`, or a folder of a linked worktree

    def folders(self) -> list[Path]:
        """Each git folder with settings of its own: the main one, worktrees and submodules."""
        found, waiting = [], [self.common]
        while waiting:
            folder = waiting.pop()
            if folder is self.common or (folder / "HEAD").is_file():
                found.append(folder)
                waiting += (*_folders_in(f"{folder}/worktrees"), *_folders_in(f"{folder}/modules"))
            else:
                waiting += _folders_in(str(folder))  # a submodule's name may have slashes
        return found

    def settings(self) -> list[Path]:
        """The paths, present or not, that can make git run a program."""
        folders = self.folders()
        paths = [folder / name for folder in folders for name in _SETTINGS]
        paths += (folder / "gitdir" for folder in folders if is_worktree(folder))
        paths += (hook for hook in self.common.glob("hooks/*") if hook.is_symlink())
        modules = re.findall(r"(?m)^\s*path = (.+)$", git_text(self.top / ".gitmodules"))
        tops = [self.top, *(self.top / module for module in modules)]
        return paths + [top / ".git" for top in tops if git_text(top / ".git")]

    def stored_elsewhere(self) -> list[str]:
        """The folders to which it leaves its objects, by a link or as alternates."""
        objects = self.common / "objects"
        alternates = git_text(objects / "info/alternates").splitlines()
        return [os.path.realpath(objects / name) for name in (".", *alternates)]


def _folders_in(folder: str) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    return []


def is_worktree(folder: Path) -> bool:
    return folder.parent.name == "worktrees"


def reads_worktree_settings(folder: Path) -> bool:
    """Whether git reads the config.worktree of this git folder."""
    config = (folder.parent.parent if is_worktree(folder) else folder) / "config"
    return re.search(r"(?im)^\s*worktreeconfig\s*=\s*true", git_text(config)) is not None


def git_text(path: Path) -> str:
    """Empty for anything but a readable file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return os.fsdecode(path.read_bytes()).strip()
    return ""


def find_repository(root: Path) -> Repository | None:
    """The repository that holds `root`. A `.git` file counts only if its target points back."""
    for top in (root, *root.parents):
        if not os.access(f"{top}/.git", os.F_OK):
            continue
        entry = top / ".git"
        # An empty folder is none. One that has only lost its HEAD still has hooks to guard.
        if (entry / "HEAD").is_file() or (top == root and _is_filled(entry)):
            return Repository(top, entry.resolve(), entry.resolve())
        if entry.is_file():
            folder = Path(os.path.realpath(top / git_text(entry).removeprefix("gitdir: ")))
            if Path(os.path.realpath(folder / git_text(folder / "gitdir"))) == entry:
                common = folder.parent.parent
                return Repository(top, common, folder) if is_worktree(folder) else None
            named = re.search(r"(?m)^\s*worktree = (.+)$", git_text(folder / "config"))
            points_back = named and Path(os.path.realpath(folder / named[1])) == top
            is_its_own = points_back or folder.is_relative_to(top)
            return Repository(top, folder, folder) if is_its_own else None
    return None


def _is_filled(folder: Path) -> bool:
    return folder.is_dir() and not folder.is_symlink() and any(folder.glob("*"))


def user_settings(home: Path, environ: Mapping[str, str] = os.environ) -> list[Path]:
    """git's files for this user, and those that they name.

    git skips an include that is missing, and would then commit under the wrong address.
    """
    folder = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    usual = [f"{folder}/git/{name}" for name in ("config", "ignore", "attributes")]
    usual.append(environ.get("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig")
    waiting = [Path(name) for name in usual if os.access(name, os.F_OK)]
    found: list[Path] = []
    while waiting:
        file = Path(os.path.normpath(waiting.pop()))
        if file not in found and (text := git_text(file)):
            found.append(file)
            for name in map(str.strip, _NAMES_A_FILE.findall(text)):
                waiting.append(_place(name, home, file.parent))
    return found


def hook_folders(settings: list[Path], home: Path, top: Path) -> list[Path]:
    """Those that these files name. git skips a hook that it cannot see, and says nothing."""
    names = (name.strip() for file in settings for name in _NAMES_HOOKS.findall(git_text(file)))
    return [_place(name, home, top) for name in names]


def last_named(key: str, settings: list[Path], home: Path) -> str:
    """The content of the file that the last of these to set `key` names; else of the usual one."""
    pattern = rf'(?im)^\s*{key}file\s*=\s*"?([^"#;\r\n]+)'
    named = [
        _place(n.strip(), home, f.parent)
        for f in settings
        for n in re.findall(pattern, git_text(f))
    ]
    usual = [f for f in settings if f.name == {"excludes": "ignore"}.get(key, key)]
    return "".join(map(git_text, [*usual, *named][-1:]))


def _place(name: str, home: Path, base: Path) -> Path:
    return home / name[2:] if name.startswith("~/") else base / name
