"""A task's own copy of its repo, with its setup and its check, which run in the sandbox."""

import copy
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from msgspec import Struct
from msgspec.structs import replace

from nodwyn.checkpoints.system import remove_tree
from nodwyn.errors import NodwynError, Refused
from nodwyn.journal.journal import Journal
from nodwyn.log.store import Blobs
from nodwyn.scripting.world import World
from nodwyn.services import Services
from nodwyn.session.resources import Resources
from nodwyn.text import clip
from nodwyn.tools.call import CallScope
from nodwyn.tools.project import Project
from nodwyn.tools.sandbox.bubblewrap import probe
from nodwyn.workbench.compare.tasks import Task

# Limit on the output that is kept of a task's setup or check: its middle is left out.
MAX_OUTPUT_BYTES = 8 * 2**10


class Rules(Struct, frozen=True, kw_only=True):
    yes: bool = False
    no_sandbox: bool = False
    unseen: tuple[str, ...] = ()  # folders that no tool or command may read
    prefix: str = "nodwyn-task-"  # of each copy's temporary folder


async def require_sandbox(rules: Rules) -> None:
    if not rules.no_sandbox and (why := await probe()):
        raise Refused(
            f"the sandbox does not work here ({why}), so attempts could read the hidden files and "
            "change yours. Run nodwyn doctor, or pass --no-sandbox"
        )


class TaskCopy:
    def __init__(self, services: Services, task: Task, rules: Rules, folder: Path) -> None:
        self.project = folder / "work" / (Path(task.repo).name or "project")
        self._task = task
        self._rules = rules
        self._unseen = (*rules.unseen, os.path.realpath(services.paths.cache_dir))
        # The sandbox keeps a home and package caches for each project. These go with the copy.
        self.services = copy.copy(services)
        self.services.paths = replace(services.paths, cache_dir=folder / "cache")

    def confine(self, project: Project) -> None:
        """Call it before any tool runs in the copy."""
        if project.root != project.start:
            raise Refused(f"{self.project} is inside a repository; set TMPDIR to a plain folder")
        project.own_folders += self._unseen

    async def set_up(self) -> None:
        await self.lay_over(self._task.repo, self._rules.unseen)
        # A worktree's or a submodule's .git leads to the user's own repository.
        git = self.project / ".git"
        if git.is_symlink() or git.is_file():
            git.unlink()
        if self._task.setup:
            passed, output = await self._run(self._task.setup)
            if not passed:
                raise NodwynError(f"the task's setup failed:\n{output}")

    async def lay_over(self, folder: str, left_out: Collection[str] = ()) -> None:
        try:
            await trio.to_thread.run_sync(_lay_over, folder, str(self.project), left_out)
        except OSError as error:
            raise NodwynError(f"cannot copy {error.filename}: {error.strerror}") from None

    async def check(self) -> tuple[bool, str]:
        """Whether it passes, with the hidden files in place, and the check's output."""
        if self._task.hidden:
            await self.lay_over(self._task.hidden)
        with trio.move_on_after(self._task.check_wall):
            return await self._run(self._task.check)
        return False, f"[the check was stopped after {self._task.check_wall:g} s; see check_wall]"

    async def _run(self, command: str) -> tuple[bool, str]:
        """Outside the attempt's session, whose log and checkpoints hold only its own work."""
        world = World(self.services)
        journal = Journal("task", None, Blobs(self.services.paths.cache_dir))
        resources = Resources(world, journal, self.project)
        self.confine(resources.project)
        resources.approvals.yes = self._rules.yes
        resources.approvals.no_sandbox = self._rules.no_sandbox
        resources.approvals.set_mode("auto", "local")
        scope = CallScope(MAX_OUTPUT_BYTES, 0, trio.lowlevel.checkpoint, journal.append)
        try:
            outcome = await resources.toolbox.shell.check(command, scope)
        finally:
            await resources.toolbox.aclose()
        return outcome.exit == 0, clip(world.clean(outcome.text), MAX_OUTPUT_BYTES)


@asynccontextmanager
async def task_copy(services: Services, task: Task, rules: Rules) -> AsyncIterator[TaskCopy]:
    """A copy on which the setup has run. It is removed afterwards."""
    folder = Path(tempfile.mkdtemp(prefix=rules.prefix)).resolve()
    try:
        made = TaskCopy(services, task, rules, folder)
        await made.set_up()
        yield made
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(remove_tree, folder)


def _lay_over(source: str, target: str, left_out: Collection[str]) -> None:
    """What is in the way is replaced, never followed: an attempt may have left a link there."""
    folder = Path(target)
    if folder.is_symlink() or not folder.is_dir():
        folder.unlink(missing_ok=True)
        folder.mkdir(parents=True)
    folder.chmod(folder.stat().st_mode | 0o700)
    with os.scandir(source) as entries:
        for entry in (entry for entry in entries if entry.path not in left_out):
            place = folder / entry.name
            if entry.is_dir(follow_symlinks=False):
                _lay_over(entry.path, str(place), left_out)
            elif entry.is_symlink() or entry.is_file():
                if place.is_dir() and not place.is_symlink():
                    remove_tree(place)
                place.unlink(missing_ok=True)
                shutil.copy2(entry.path, place, follow_symlinks=False)
                if not entry.is_symlink():  # a set of tasks is often kept read-only
                    place.chmod(place.stat().st_mode | stat.S_IWUSR)
