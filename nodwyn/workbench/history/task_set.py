"""A folder of tasks, to which a fix is added if its tests fail before it and pass after."""

import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

import tomlkit
import trio
from msgspec import Struct
from msgspec.structs import replace

from nodwyn.config.files import read_settings, write_atomically
from nodwyn.errors import NodwynError, UsageError
from nodwyn.services import Services
from nodwyn.text import clip, well_formed
from nodwyn.workbench.compare.task_copy import Rules, task_copy
from nodwyn.workbench.compare.tasks import Task, read_tasks
from nodwyn.workbench.history.commits import Fix, History

FILE_NAME = "tasks.toml"
# Limit on a commit's message as a task's prompt: its middle is left out.
MAX_PROMPT_BYTES = 8000

_PROMPT = "Make the change that this commit message describes. It has not been made yet.\n\n{}"


class Commands(Struct):
    check: str  # {tests} stands for the commit's test files
    setup: str | None
    check_wall: float | None


class Rejection(Struct):
    why: str
    output: str = ""  # of a command that should have passed


class TaskSet:
    def __init__(
        self, folder: Path, history: History, commands: Commands, services: Services, rules: Rules
    ) -> None:
        self.file = folder / FILE_NAME
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder; name a new one")
        if not self.file.exists() and any(folder.glob("[!.]*")):
            raise UsageError(f"{folder} is not empty, and has no {FILE_NAME}; name a new folder")
        self.names = [task.name for task in read_tasks(self.file)] if self.file.exists() else []
        self._history = history
        self._commands = commands
        self._services = services
        self._rules = rules

    async def add(self, fix: Fix) -> Rejection | None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        # Beside the tasks, so that one which is kept is renamed into place, whole.
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.file.parent) as name:
            draft, table = Path(name), self._table(fix)
            start, hidden = draft / table["repo"], draft / table["hidden"]
            fixed = draft / "fixed" / start.name
            await trio.to_thread.run_sync(self._lay_out, fix, start, fixed, hidden)
            task = replace(Task(**table), repo=str(start), hidden=str(hidden))
            if rejection := await self._try(task, replace(task, repo=str(fixed))):
                return rejection
            shutil.rmtree(self.file.parent / task.name, ignore_errors=True)  # a kill left it
            (draft / task.name).rename(self.file.parent / task.name)
        before = read_settings(self.file)
        table["prompt"] = tomlkit.string(task.prompt, multiline=True)  # it is there to be edited
        entry = f"# From commit {fix.commit}\n{tomlkit.dumps({'task': [table]})}"
        write_atomically(self.file, f"{before}\n{entry}".lstrip().encode(), 0o644)
        self.names.append(task.name)
        return None

    def _table(self, fix: Fix) -> dict[str, Any]:
        name, commands = name_of(fix), self._commands
        # ./ keeps a file's name from being taken for an option.
        tests = shlex.join("./" * path.startswith("-") + path for path in fix.runnable_tests)
        message = self._services.door.redactor.redact(clip(fix.message, MAX_PROMPT_BYTES))
        table = {
            "name": name,
            "repo": f"{name}/start/{well_formed(self._history.top.name)}",
            "prompt": _PROMPT.format(message),
            "hidden": f"{name}/hidden",
            "setup": commands.setup,
            "check": well_formed(commands.check.replace("{tests}", tests)),
            "check_wall": commands.check_wall,
        }
        return {key: value for key, value in table.items() if value}

    def _lay_out(self, fix: Fix, start: Path, fixed: Path, hidden: Path) -> None:
        self._history.copy(fix.parent, start)
        self._history.copy(fix.commit, fixed)
        hidden.mkdir()
        for path in fix.tests:
            if not (fixed / path).is_dir():  # a submodule
                (hidden / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(fixed / path, hidden / path, follow_symlinks=False)

    async def _try(self, before: Task, after: Task) -> Rejection | None:
        """With the fix first: where the commands do not work at all, that is what shows it."""
        try:
            passed, output = await self._check(after)
            if not passed:
                return Rejection("its check fails even with the fix", output)
            passed, _ = await self._check(before)
        except NodwynError as error:
            return Rejection("it cannot be set up", str(error))
        return Rejection("its check passes without the fix") if passed else None

    async def _check(self, task: Task) -> tuple[bool, str]:
        async with task_copy(self._services, task, self._rules) as copy:
            return await copy.check()


def name_of(fix: Fix) -> str:
    words = re.findall(r"[a-z0-9]+", fix.subject.lower())
    return "-".join([fix.commit[:8], *words])[:48].rstrip("-")
