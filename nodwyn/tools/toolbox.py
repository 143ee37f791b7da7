"""One session's tools. Every call passes through `Toolbox.run`, and comes back as a result.

Only reading is imported at the start; each other tool is loaded when it is first used.
"""

from collections.abc import Awaitable, Callable
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config
from nodwyn.egress.door import Door, Record
from nodwyn.errors import Halt, NodwynError, Refused, first_cause
from nodwyn.log.events import ToolSpec
from nodwyn.text import clip, did_you_mean, well_formed
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.call import CallScope, Declined, Outcome, ToolError
from nodwyn.tools.files.read import Reader
from nodwyn.tools.project import Project, Stamp
from nodwyn.tools.specs import SPECS, Edit, Exec, Read, Search, Write, parse_arguments

if TYPE_CHECKING:
    from nodwyn.tools.files.undo import UndoJournal
    from nodwyn.tools.files.write import Writer
    from nodwyn.tools.mcp.tools import McpTools
    from nodwyn.tools.shell.tool import Shell

__all__ = ["CallScope", "Outcome", "Toolbox"]


class Toolbox:
    def __init__(
        self,
        root: Path,
        paths: Paths,
        config: Callable[[], Config],
        door: Door,
        approvals: Approvals,
        session_id: str,
        nursery: trio.Nursery,
    ) -> None:
        self.specs: list[ToolSpec] = list(SPECS)
        self._lock = trio.Lock()  # held for a write or a confirm, so that branches take turns
        self._project = Project(root, paths.own_folders)
        self._paths = paths
        self._config = config
        self._door = door
        self._approvals = approvals
        self._session_id = session_id
        self._nursery = nursery
        self._reader = Reader(self._project, door.redactor)
        self._seen: dict[tuple[int, str], Stamp] = {}
        self._mcp: McpTools | None = None

    @property
    def protected(self) -> set[Path]:
        """The loaded strategy files."""
        return self._project.protected

    @protected.setter
    def protected(self, files: set[Path]) -> None:
        self._project.protected = files

    @property
    def has_background(self) -> bool:
        """Whether a background command is running."""
        return "_shell" in vars(self) and bool(self._shell.running())

    @cached_property
    def _journal(self) -> "UndoJournal":
        from nodwyn.tools.files.undo import UndoJournal

        return UndoJournal(self._paths.data_dir / "undo" / self._session_id, self._project)

    @cached_property
    def _writer(self) -> "Writer":
        from nodwyn.tools.files.write import Writer

        redactor = self._door.redactor
        return Writer(self._project, redactor, self._approvals, self._journal, self._seen)

    @cached_property
    def _shell(self) -> "Shell":
        from nodwyn.tools.shell.runner import Runner
        from nodwyn.tools.shell.tool import Shell

        redactor = self._door.redactor
        runner = Runner(self._project, self._paths.cache_dir, self._config, redactor)
        return Shell(self._project, runner, redactor, self._approvals, self._lock, self._nursery)

    async def start(self, record: Record) -> list[str]:
        """Connect the configured MCP servers. Gives notices for the user."""
        servers = self._config().mcp
        if not servers:
            return []
        try:
            mcp = await trio.to_thread.run_sync(import_module, "nodwyn.tools.mcp.tools")
        except ImportError:
            return ["MCP servers need an extra. In nodwyn's checkout: pip install '.[mcp]'"]
        await self._door.prepare()
        if self._mcp is None:  # else an earlier start was stopped, and its servers are running
            root = self._project.root
            self._mcp = mcp.McpTools(
                root, self._door, record, self._approvals, self._lock, self._nursery
            )
        notices = await self._mcp.connect(servers.values())
        self.specs = [*SPECS, *self._mcp.specs]
        return list(map(self._clean, notices))

    def begin_turn(self) -> None:
        if "_writer" in vars(self):
            self._writer.begin_turn()

    async def run(self, name: str, args: str, scope: CallScope) -> Outcome:
        """Only cancellation and Halt escape. The text is redacted, and within `scope.max_bytes`."""
        outcome = await _as_outcome(self._dispatch(name, args, scope))
        is_a_page = name == "fs-read" and outcome.status == "ok"  # redacted as it was read
        text = outcome.text if is_a_page else self._clean(outcome.text)
        outcome.text = clip(text, scope.max_bytes)  # only now: half of a secret is not recognised
        return outcome

    def _clean(self, text: str) -> str:
        return self._door.redactor.redact(well_formed(text))

    async def _dispatch(self, name: str, args: str, scope: CallScope) -> Outcome:
        match call := parse_arguments(name, args):
            case Read():
                return await self._read(call, scope)
            case Write() | Edit():
                async with self._lock:
                    path = self._project.resolve(call.path)
                    return await self._writer.write(path, call, scope)
            case Search():
                from nodwyn.tools.files.search import Searcher

                searcher = Searcher(self._project, self._door.redactor)
                return Outcome(await searcher.search(call, scope.max_bytes))
            case Exec():
                return await self._shell.run(call, scope)
        names = [spec.name for spec in self.specs]
        if self._mcp and name in names:
            return await self._mcp.call(name, args, scope)
        raise ToolError(f"There is no tool {name}{did_you_mean(name, names)}.")

    async def _read(self, call: Read, scope: CallScope) -> Outcome:
        path = self._project.resolve(call.path, reading=True)
        if self._project.is_secret(path, call.path) and Path(path).is_file():
            async with self._lock:
                await self._approvals.require_reading(self._project.name(path), scope.ctx)
        try:
            text, self._seen[scope.agent, path] = await self._reader.read(
                path, call, scope.max_bytes
            )
        except FileNotFoundError:
            raise self._project.missing(path) from None
        return Outcome(text)

    async def check(self, command: str, scope: CallScope) -> tuple[bool, str]:
        """Run the user's own command, unasked, and sandboxed where that is possible."""
        outcome = await _as_outcome(self._shell.check(command, scope))
        return outcome.status == "ok", clip(self._clean(outcome.text), scope.max_bytes)

    async def undo(self) -> list[str]:
        """Take back the file edits of the latest turn that made any. Gives the files' names."""
        async with self._lock:
            try:
                names = await trio.to_thread.run_sync(self._journal.undo)
            except OSError as error:
                raise Refused(f"undo did not finish: {error}; fix that and undo again") from None
        return list(map(well_formed, names))

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            if "_shell" in vars(self):
                await self._shell.aclose()
            if self._mcp:
                await self._mcp.aclose()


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
