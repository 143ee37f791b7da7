"""The folders that a session works in, and which of their paths are closed or guarded."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from nodwyn.config.schema import Config, Sandbox
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.egress.secret_files import is_secrets_file, may_hold_secrets
from nodwyn.log.index import Scope
from nodwyn.tools.sandbox.git import find_repository
from nodwyn.tools.sandbox.scratch import Scratch

# These matter when the project is the home folder itself.
PRIVATE_IN_HOME = (".ssh", ".gnupg", ".aws", ".local/share/keyrings", ".local/share/kwalletd")
_SKILLS_IN_HOME = (".agents/skills", ".claude/skills", ".codex/skills")


def user_home() -> Path:
    """Where the user's own instructions and skills are looked for."""
    return Path(os.environ.get("NODWYN_USER_HOME") or Path.home())


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@lru_cache
def _folded_prefixes(folders: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(folder.rstrip("/").lower() + "/" for folder in folders)


def project_root(start: str) -> str:
    """The top of the repository that holds `start`, unless that would take in far more than a
    project, as a repository of dotfiles in the home folder would."""
    repository = find_repository(Path(start))
    top = str(repository.top) if repository else start
    is_too_wide = any(within(os.path.realpath(wide), top) for wide in (Path.home(), "/tmp"))
    return start if is_too_wide else top


def project_scope(folder: Path | str = ".") -> Scope:
    """For finding the sessions of the project that holds `folder`."""
    return Scope(folder, project_root)


class Project:
    """Paths here are strings with every link resolved: pathlib would double the cost of a read."""

    def __init__(
        self, start: Path, own_folders: Iterable[Path], config: Callable[[], Config]
    ) -> None:
        self.start = os.path.realpath(start)  # where commands and relative paths begin
        self.root = project_root(self.start)
        self._config = config
        self.own_folders = tuple(map(os.path.realpath, own_folders))
        self.protected: set[Path] = set()  # the loaded strategy files
        self.scratch = Scratch()
        self.home = os.path.realpath(Path.home())

    def folders(self) -> tuple[list[str], list[str]]:
        """The writable and the readable ones, for one look at the config."""
        sandbox = self._config().sandbox
        readable = [*self._granted(sandbox.read), *self._skill_folders]
        return self._writable(sandbox), readable

    def writable_folders(self) -> list[str]:
        """The root, and then those of --add-dir and [sandbox] write."""
        return self._writable(self._config().sandbox)

    def _writable(self, sandbox: Sandbox) -> list[str]:
        return [self.root, *self._granted(sandbox.write)]

    def readable_folders(self) -> list[str]:
        """Those of [sandbox] read, and the user's skills, which bundle references and scripts."""
        return self.folders()[1]

    @cached_property
    def _skill_folders(self) -> list[str]:
        """A skill is often a link to its checkout. One that is being worked on stays writable."""
        folders = [user_home() / name for name in _SKILLS_IN_HOME]
        linked = [
            f.parent for at in folders for f in at.glob("*/SKILL.md") if f.parent.is_symlink()
        ]
        worked_on = [top for top in self.writable_folders() if not within(self.home, top)]
        return [
            real
            for real in map(os.path.realpath, filter(os.path.isdir, [*folders, *linked]))
            if not within(self.home, real) and not any(within(real, top) for top in worked_on)
        ]

    def _granted(self, names: Iterable[str]) -> list[str]:
        return [os.path.realpath(Path(self.root, Path(name).expanduser())) for name in names]

    @cached_property
    def private_folders(self) -> tuple[str, ...]:
        return tuple(os.path.realpath(f"{self.home}/{name}") for name in PRIVATE_IN_HOME)

    def is_own(self, path: str) -> bool:
        # Folded, because the file system may ignore case.
        return f"{path}/".lower().startswith(_folded_prefixes(self.own_folders))

    def name(self, path: str) -> str:
        """As results and confirms show it."""
        if not within(path, self.root):
            return path
        if not within(path, self.start):
            return os.path.relpath(path, self.start)
        return path[len(self.start) :].lstrip("/") or "."

    def is_private(self, path: str) -> bool:
        """Whether it is among the user's keys, histories and settings. Those are the hidden files
        of the home folder, unless the project or a granted folder is itself one of them."""
        if f"{path}/".lower().startswith(_folded_prefixes(self.private_folders)):
            return True
        if not path.startswith((f"{self.home}/.", f"{self.home}/snap/")):
            return False
        folders = [*self.writable_folders(), *self.readable_folders()]
        return all(within(self.home, folder) for folder in folders if within(path, folder))

    def why_guarded(self, path: str, given: str) -> str | None:
        """Why only a person may allow a write to `path`, if that is so."""
        strategies = [Path(folder, PROJECT_STRATEGY) for folder in {self.root, self.start}]
        parts = {part.lower() for name in (path, given) for part in Path(self.name(name)).parts}
        repository = find_repository(Path(self.root))
        git = [repository.common, *repository.settings()] if repository else []
        for why, named, places in (
            ("belongs to git", ".git" in parts, git),
            ("is a loaded strategy", False, self.protected),
            ("is in .nodwyn", ".nodwyn" in parts, [*strategies, *(s.parent for s in strategies)]),
        ):
            if named or any(within(path.lower(), os.path.realpath(p).lower()) for p in places):
                return why
        names = {name.rpartition("/")[2] for name in (path, given)}
        is_secret = is_secrets_file(path) or (len(names) > 1 and any(map(may_hold_secrets, names)))
        return "may hold secrets" if is_secret or self.is_private(path) else None
