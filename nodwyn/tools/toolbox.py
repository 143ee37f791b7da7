"""One session's tools. Every call passes through `Toolbox.run`, and comes back as a result.

The shell, MCP and checkpoints are loaded when they are first used.
"""

from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.egress.door import Record
from nodwyn.errors import Halt, NodwynError, first_cause
from nodwyn.log.events import ToolSpec
from nodwyn.text import clip, did_you_mean
from nodwyn.tools.call import CallScope, Declined, Outcome, ToolError
from nodwyn.tools.files.tools import FileTools
from nodwyn.tools.sandbox.git import find_repository
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.specs import SPECS, Edit, Exec, Read, Search, Write, parse_arguments

if TYPE_CHECKING:
    from nodwyn.checkpoints.project import Checkpoints
    from nodwyn.checkpoints.recorder import Effect
    from nodwyn.tools.mcp.tools import McpTools
    from nodwyn.tools.shell.tool import Shell


class Toolbox:
    def __init__(self, setting: ToolSetting) -> None:
        self.specs: list[ToolSpec] = list(SPECS)
        self.files = FileTools(setting)
        self._setting = setting
        self.project = setting.project
        self._mcp: McpTools | None = None
        self._started = False
        setting.approvals.why_no_checkpoint = lambda: self.checkpoints.recorder.why_no_checkpoint()

    @property
    def has_background(self) -> bool:
        """Whether a background command is running."""
        return "shell" in vars(self) and bool(self.shell.running())

    @cached_property
    def shell(self) -> "Shell":
        from nodwyn.tools.shell.tool import Shell

        return Shell(self._setting, self._unheld)

    @cached_property
    def checkpoints(self) -> "Checkpoints":
        from nodwyn.checkpoints.project import Checkpoints
        from nodwyn.checkpoints.recorder import Surroundings

        setting, project = self._setting, self.project
        around = Surroundings(
            project.start,
            project.root,
            self._changeable_folders,
            lambda: self.has_background,
            self._leave,
            self._setting.clean,
        )
        return Checkpoints(setting.paths, setting.journal, setting.nursery, around)

    def _changeable_folders(self) -> list[str]:
        """A linked worktree's git folder lies elsewhere, and commands can write that too."""
        folders = self.project.writable_folders()
        linked = [top for top in map(Path, folders) if (top / ".git").is_file()]
        return folders + [str(one.common) for one in map(find_repository, linked) if one]

    async def _leave(self, workspace: Workspace) -> None:
        if "shell" in vars(self):
            await self.shell.leave(workspace)

    async def start(self, record: Record) -> list[str]:
        """Connect the configured MCP servers, once. Gives notices for the user."""
        notices = [] if self._started else await self._connect(record)
        self._started = True
        return notices

    async def _connect(self, record: Record) -> list[str]:
        servers = self._setting.config().mcp
        if not servers:
            return []
        try:
            mcp = await trio.to_thread.run_sync(import_module, "nodwyn.tools.mcp.tools")
        except ImportError:
            return ["MCP servers need the extra `mcp`, as in: pipx install --force '.[mcp]'"]
        await self._setting.door.prepare()
        if self._mcp is None:  # else an earlier start was stopped, and its servers are running
            self._mcp = mcp.McpTools(self._setting, record)
        notices = await self._mcp.connect(servers.values())
        self.specs = [*SPECS, *self._mcp.specs]
        return list(map(self._setting.clean, notices))

    async def run(self, name: str, args: str, scope: CallScope) -> Outcome:
        """Only cancellation and Halt escape. The text is redacted, and within `scope.max_bytes`."""
        outcome = await self._with_checkpoints(partial(self._dispatch, name, args), scope)
        is_a_page = name == "fs-read" and outcome.status == "ok"  # redacted as it was read
        text = outcome.text if is_a_page else self._setting.clean(outcome.text)
        outcome.text = clip(text, scope.max_bytes)  # only now: half of a secret is not recognised
        return outcome

    async def _with_checkpoints(
        self, work: Callable[[CallScope], Awaitable[Outcome]], scope: CallScope
    ) -> Outcome:
        """Take one when the tool announces an effect, and another however the call ends."""
        announce, effect, diff = scope.before_effect, None, None

        async def before_effect(file: str | None = None) -> None:
            nonlocal effect
            if effect:  # the file has changed since the first time, and not by this call
                self.checkpoints.recorder.abandon(effect)
                effect = None
            effect = await self._begin_effect(scope, file)
            await announce()

        async def call() -> Outcome:
            self.files.learn_secrets()
            return await work(scope)

        scope.before_effect = before_effect
        try:
            outcome = await _as_outcome(call())
        finally:
            scope.before_effect = announce
            if effect:
                with trio.CancelScope(shield=True):
                    diff = await self.checkpoints.end(scope.workspace, effect)
        outcome.diff = outcome.diff or diff
        return outcome

    async def _unheld(self, scope: CallScope) -> list[str] | None:
        """What to mask for a command that cannot write. None where no checkpoint could tell."""
        return [] if scope.workspace else await self.checkpoints.recorder.unheld()

    async def _begin_effect(self, scope: CallScope, file: str | None) -> "Effect | None":
        if scope.only_reads or (
            self._setting.approvals.read_only and not (file or scope.workspace)
        ):
            if scope.unheld is None:
                scope.unheld = await self._unheld(scope)
            return None
        effect = await self.checkpoints.begin(scope.workspace, scope.call, scope.ctx, file)
        scope.unheld = effect.unheld if effect else None
        return effect

    async def _dispatch(self, name: str, args: str, scope: CallScope) -> Outcome:
        match call := parse_arguments(name, args):
            case Read() | Write() | Edit() | Search():
                return await self.files.run(call, scope)
            case Exec():
                return await self.shell.run(call, scope)
        names = [spec.name for spec in self.specs]
        if self._mcp and name in names:
            return await self._mcp.call(name, args, scope)
        raise ToolError(f"There is no tool {name}{did_you_mean(name, names)}.")

    async def check(self, command: str, scope: CallScope) -> tuple[bool, str]:
        """Run the user's own command, unasked, and sandboxed where that is possible."""
        outcome = await self._with_checkpoints(partial(self.shell.check, command), scope)
        return outcome.exit == 0, clip(self._setting.clean(outcome.text), scope.max_bytes)

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            if "shell" in vars(self):
                await self.shell.aclose()
            if self._mcp:
                await self._mcp.aclose()
            if "checkpoints" in vars(self):
                await self.checkpoints.aclose()
            if self.project.scratch.path:
                await trio.to_thread.run_sync(self.project.scratch.remove)


async def _as_outcome(work: Awaitable[Outcome]) -> Outcome:
    try:
        return await work
    except Exception as raised:  # a fault in one tool must not cost the session
        error = first_cause(raised)
    if isinstance(error, Halt):
        raise error
    if isinstance(error, NodwynError):
        return Outcome(str(error), "declined" if isinstance(error, Declined) else "error")
    if isinstance(error, OSError):
        return Outcome(f"{error.strerror or error}: {error.filename or 'the call failed'}", "error")
    return Outcome(f"The tool failed unexpectedly: {error!r}", "error")
