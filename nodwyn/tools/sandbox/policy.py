"""What one sandboxed command may see and change."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.tools.project import within
from nodwyn.tools.sandbox.enclosure import Enclosure
from nodwyn.tools.sandbox.git import (
    Repository,
    find_repository,
    git_text,
    hook_folders,
    is_worktree,
    reads_worktree_settings,
    user_settings,
)
from nodwyn.tools.sandbox.git_config import ConfigCopy
from nodwyn.tools.sandbox.guard import Watch, is_bare
from nodwyn.tools.sandbox.mounts import Mounts, is_direct, parent_of
from nodwyn.tools.sandbox.namespaces import CONFIG_LINK
from nodwyn.tools.sandbox.placeholders import placeholder
from nodwyn.tools.sandbox.toolchains import (
    package_settings,
    secrets_files_among,
    show_toolchains,
    show_unless_wide,
)
from nodwyn.tools.secrets.files import Unheld, UnheldFiles
from nodwyn.tools.secrets.git_index import keep_out_of_git
from nodwyn.tools.secrets.known import learn
from nodwyn.tools.setting import ToolSetting

# Besides the project's private folders, for when the home folder is in view.
_PRIVATE_IN_HOME = """
    .docker .kube .azure .config/gh .config/gcloud .password-store .mozilla .config/google-chrome
    .config/chromium .bash_history .zsh_history .python_history .psql_history .mysql_history
"""
# Without it, `git clean -d` and `git stash -u` would fail to remove the empty mount point.
_IGNORE_ALL = b"""\
# This folder is a read-only mount point of the sandbox, there only while a command runs.
*
"""
_TAKES_EVERY_FILE = re.compile(
    r"\bgit\b.* (clean|clone|add .*-[\w-]*f\w*)\b|\bch(mod|own) -\w*R|\btar\b"
)


class View:
    """It holds until `held` is closed."""

    def __init__(
        self,
        setting: ToolSetting,
        enclosure: Enclosure,
        files: UnheldFiles,
        held: ExitStack,
        only_reads: bool,
    ) -> None:
        self._folders = setting.project.writable_folders()
        self.mounts = Mounts(self._folders)
        self.watch = Watch(setting.project.root)
        self.read_only = only_reads or setting.approvals.read_only
        self.home = enclosure.home
        self.repository = find_repository(Path(setting.project.root))
        self.unheld: dict[str, Unheld] = {}
        self.configs: list[ConfigCopy] = []
        self.git_settings: dict[str, str] = {}
        self._setting = setting
        self._project = setting.project
        self._scratch = setting.project.scratch
        self._enclosure = enclosure
        self._files = files
        self._held = held
        self._users_git = user_settings(Path(self.home), setting.environment)

    def build(self, unheld: Sequence[str], command: str, *, background: bool) -> None:
        workspace, project = self._enclosure.workspace, self._project
        folders = self._folders
        self._show_folders(folders, writable=not (self.read_only or workspace))
        others = show_toolchains(self.mounts, self.home, self._setting.environment)
        others += (readable := project.readable_folders())
        self._show_settings()
        for folder in folders:
            self._show_repository(folder, background)
        if workspace:
            unheld = [*workspace.borrowed.values(), *unheld]
        elif not self.read_only:
            self._guard_strategies(background or not self._needs_a_bare_folder(command))
        near = (path for folder in set(others) for path in secrets_files_among(folder))
        self._hide_private([*folders, *readable])
        self._cover(self._files.show([*unheld, *near]))
        if workspace:
            self._enter(workspace)

    def _show_folders(self, folders: list[str], *, writable: bool) -> None:
        mounts, root, home = self.mounts, self._project.root, self.home
        own_tmp = self._scratch.tmp
        for place in ("/tmp", "/var/tmp"):
            mounts.stand_in(mounts.follow(place) or place, own_tmp, writable=True)
        if not within(home, root):
            mounts.stand_in(home, self._enclosure.private_home, writable=True)
        # Beside the project, a write must fail, not land in one of those stand-ins.
        beside, first = parent_of(root), root.removeprefix(home).split("/")[:2][-1]
        if within(beside, home) and first != "go" and not first.startswith("."):
            beside = f"{home}/{first}" if beside != home else home
        if beside not in (home, "/", "/tmp", "/var/tmp") and not mounts.shows(beside):
            mounts.empty(beside)
        for folder in sorted(folders):
            mounts.show(folder, writable=writable)
        for path in (str(self._scratch.output), *self._project.readable_folders()):
            mounts.show(path)
        # The links by which the user knows these, as virtual environments and caches record them.
        granted, environ = self._setting.config().sandbox, self._setting.environment
        for name in (environ.get("HOME"), environ.get("PWD"), *granted.read, *granted.write):
            mounts.follow(str(Path(root, Path(name or "").expanduser())))

    def _show_settings(self) -> None:
        mounts, home, environ = self.mounts, self.home, self._setting.environment
        for place, source in self._enclosure.caches.items():
            if not (mounts.is_writable(place) or within(place, self._project.root)):
                mounts.stand_in(place, source, writable=True)
        for name, content in package_settings(home, environ):
            usual = f"{home}/{name}"
            real = mounts.follow(usual) if mounts.shows(usual) else usual
            if real and not mounts.is_changeable(real):
                mounts.stand_in(real, self._scratch.file(content))
        moved = Path(environ.get("XDG_CONFIG_HOME") or f"{home}/.config", "git")
        for file in self._users_git:
            if (real := mounts.follow(str(file))) and not mounts.is_changeable(real):
                source = self._files.settings(real).source
                mounts.stand_in(real, source)
                if file.parent == moved and not mounts.covers(f"{home}/.config/git/{file.name}"):
                    mounts.stand_in(f"{home}/.config/git/{file.name}", source)

    def _show_repository(self, folder: str, background: bool) -> None:
        mounts, top, is_root = self.mounts, Path(folder), folder == self._project.root
        repository = self.repository if is_root else find_repository(top)
        if repository and repository.top == top:
            mounts.show(str(repository.common), writable=mounts.is_writable(folder))
            if not self._enclosure.workspace:
                self._guard_repository(repository, background)
            self._show_hooks(repository)
        elif is_root and mounts.is_writable(folder):
            self._guard_against_a_repository(top, background)

    def _show_hooks(self, repository: Repository) -> None:
        mounts, usual = self.mounts, repository.common / "hooks"
        if usual not in self._enclosure.hooks:  # later, a command could have changed the link
            self._enclosure.hooks[usual] = usual.parent / (
                usual.readlink() if usual.is_symlink() else "hooks"
            )
        settings = [Path("/etc/gitconfig"), *self._users_git, repository.common / "config"]
        named = hook_folders(settings, Path(self.home), repository.top)
        for folder in map(str, (self._enclosure.hooks[usual], *named)):
            show_unless_wide(mounts, folder, self.home)
            real = mounts.follow(folder)
            if real and (real == str(usual) or not mounts.is_changeable(real)):
                with suppress(OSError), os.scandir(real) as entries:
                    for link in (Path(entry) for entry in entries if entry.is_symlink()):
                        show_unless_wide(mounts, str(real / link.readlink()), self.home)

    def _guard_against_a_repository(self, top: Path, background: bool) -> None:
        """Beside a server the user may well make one, which must not be taken for a command's."""
        entry = top / ".git"
        self.watch.expect(top / "HEAD")
        if background or entry.is_file() or entry.is_symlink():
            self._hold(entry, is_folder=True)
            self._freeze(entry)
        else:
            self.watch.expect_harmless(top, set())

    def _guard_repository(self, repository: Repository, background: bool) -> None:
        mounts, folders = self.mounts, repository.folders()
        copied = {f / "config" for f in folders if not is_worktree(f) and self._copy_config(f)}
        if not mounts.is_writable(str(repository.common)):
            return
        mounts.pin(str(repository.common))
        own_worktrees = set()
        for folder in folders:
            if not is_worktree(folder):
                self._hold(folder / "hooks", is_folder=True)
                self._hold(folder / "config", is_folder=False)
            elif folder != repository.own and not self._guard_worktree(folder):
                own_worktrees.add(folder)
            if folder not in own_worktrees and reads_worktree_settings(folder):
                self._hold(folder / "config.worktree", is_folder=False)
        for path in repository.settings():
            if path not in copied and path.parent not in own_worktrees:
                self._freeze(path)
        # With a HEAD beside them, git would take the project's own config and hooks as its own.
        for path in (repository.top / "HEAD", repository.top / ".git"):
            self.watch.expect(path)
        # What appears beside a server is more likely the user's work than the command's.
        self.watch.expect_harmless(
            repository.top, None if background else set(folders) - own_worktrees
        )

    def _guard_worktree(self, folder: Path) -> bool:
        """One that is out of the command's reach, which `git worktree prune` must not take for
        gone, or that has settings. Gives whether it is such a one."""
        entry = git_text(folder / "gitdir")
        found = find_repository(Path(folder, entry).parent)
        if found is None or found.own != folder:
            return False
        if self.mounts.is_writable(str(found.top)):
            return (folder / "config.worktree").exists()
        self.mounts.freeze(str(folder))
        self.mounts.show(str(found.top / ".git"))
        return True

    def _copy_config(self, git_folder: Path) -> bool:
        """Gives whether the command has a copy of its config that git can replace."""
        config, namespaces = git_folder / "config", self._enclosure.namespaces
        place = (git_folder / CONFIG_LINK).parent
        if namespaces is None or config.is_symlink() or not config.is_file():
            return False
        self._held.enter_context(placeholder(place, is_folder=True))
        if place.is_symlink() or not place.is_dir() or not namespaces.link(str(config)):
            return False
        folder, found = Path(tempfile.mkdtemp(dir=self._scratch.folder("git"))), set[str]()
        self._held.callback(shutil.rmtree, folder, True)
        self.configs.append(ConfigCopy(config, folder, self._project.root, found))
        self.mounts.stand_in(str(place), folder, writable=not self.read_only)
        learn(found, self._setting.door.redactor)
        return True

    def _needs_a_bare_folder(self, command: str) -> bool:
        """A mount point would make it fail, so a `.nodwyn` that it makes is set aside instead."""
        with os.scandir(self._project.root) as entries:
            is_empty = all(entry.name == ".git" for entry in entries)  # as a generator wants it
        return is_empty or _TAKES_EVERY_FILE.search(command) is not None

    def _guard_strategies(self, with_a_mount_point: bool) -> None:
        root = Path(self._project.root)
        folder = root / PROJECT_STRATEGY.parent
        if with_a_mount_point:
            self._hold(folder, is_folder=True)
        for path in (folder, root / PROJECT_STRATEGY, *self._project.protected):
            self._freeze(path)
        if is_bare(folder):
            ignored = self._scratch.folder("ignored")
            if not (ignored / ".gitignore").exists():
                (ignored / ".gitignore").write_bytes(_IGNORE_ALL)
            self.mounts.stand_in(str(folder), ignored)

    def _hold(self, path: Path, *, is_folder: bool) -> None:
        if self.mounts.is_writable(real := self.mounts.resolve(str(path))):
            self._held.enter_context(placeholder(Path(real), is_folder=is_folder))

    def _freeze(self, path: Path) -> None:
        name, resolve = str(path), self.mounts.resolve
        self.mounts.freeze(name)
        for place in {f"{resolve(parent_of(name))}/{path.name}", resolve(name)}:
            if self.mounts.is_writable(parent_of(place)):
                self.watch.expect(Path(place))

    def _cover(self, unheld: dict[str, Unheld]) -> None:
        copied = {str(copy.config) for copy in self.configs}
        # No checkpoint looks for passwords in the user's settings, nor outside the project.
        own = [self.repository.common / "config"] if self.repository else []
        for config in filter(self.mounts.shows, map(str, (*own, *self._users_git))):
            if config not in copied and (shown := self._files.settings(config)).source != config:
                unheld[config] = shown
        self.unheld = {p: u for p, u in unheld.items() if p not in copied and self.mounts.shows(p)}
        for path, shown in self.unheld.items():
            self.mounts.keep_in_place(path, shown.source)
        if masked := [path for path, shown in self.unheld.items() if shown.is_masked]:
            root, home = self._project.root, Path(self.home)
            self.git_settings = keep_out_of_git(
                masked, root, self._users_git, home, self.mounts, self._scratch
            )

    def _hide_private(self, granted: list[str]) -> None:
        for folder in self._project.own_folders:
            if self.mounts.is_writable(folder):
                Path(folder).mkdir(0o700, parents=True, exist_ok=True)  # or a command could make it
            self.mounts.hide(folder)
        in_home = _PRIVATE_IN_HOME.split() if self.mounts.shows(self.home) else []
        for path in (*self._project.private_folders, *(f"{self.home}/{n}" for n in in_home)):
            if not any(within(folder, path) for folder in granted):
                self.mounts.hide(path)
                if self.mounts.shows(path) and Path(path).is_file():
                    self.mounts.keep_in_place(path, str(self._scratch.file(b"")))

    def _enter(self, workspace: Workspace) -> None:
        """Its copy takes the project's place. Only what it keeps is guarded, when it is kept."""
        mounts, root = self.mounts, self._project.root
        mounts.clear(root)
        mounts.stand_in(root, workspace.path, writable=not self.read_only)
        for name in (name for name in workspace.shared if is_direct(f"{root}/{name}")):
            merged = self._enclosure.shared.get(name)
            writable = merged is not None and not self.read_only
            mounts.stand_in(f"{root}/{name}", merged or f"{root}/{name}", writable=writable)
        for name, source in workspace.borrowed.items():
            if is_direct(source):
                mounts.stand_in(f"{root}/{name}", self.unheld.get(source, Unheld(source)).source)
