"""One session's file tools. Only reading is imported at the start; the rest load on first use."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.files.read import Reader
from nodwyn.tools.project import Stamp
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.specs import Edit, Read, Search, Write

if TYPE_CHECKING:
    from nodwyn.tools.files.undo import UndoJournal
    from nodwyn.tools.files.write import Writer

# Limit on a file that project-read gives whole: the call fails.
MAX_WHOLE_BYTES = 4 * 2**20


class FileTools:
    def __init__(self, setting: ToolSetting) -> None:
        self._setting = setting
        self._project = setting.project
        self._redactor = setting.door.redactor
        self._reader = Reader(self._project, self._redactor)
        self._seen: dict[tuple[int, str], Stamp] = {}

    @cached_property
    def journal(self) -> "UndoJournal":
        from nodwyn.tools.files.undo import UndoJournal

        folder = self._setting.paths.data_dir / "undo" / self._setting.session_id
        return UndoJournal(folder, self._project)

    @cached_property
    def _writer(self) -> "Writer":
        from nodwyn.tools.files.write import Writer

        approvals = self._setting.approvals
        return Writer(self._project, self._redactor, approvals, self.journal, self._seen)

    def begin_turn(self) -> None:
        if "_writer" in vars(self):
            self._writer.begin_turn()

    async def run(self, call: Read | Write | Edit | Search, scope: CallScope) -> Outcome:
        match call:
            case Read():
                return await self._read(call, scope)
            case Write() | Edit():
                async with self._setting.lock:
                    return await self._writer.write(self._project.resolve(call.path), call, scope)
            case Search():
                from nodwyn.tools.files.search import Searcher

                searcher = Searcher(self._project, self._redactor)
                return Outcome(await searcher.search(call, scope.max_bytes))

    async def _read(self, call: Read, scope: CallScope) -> Outcome:
        path = self._project.resolve(call.path, reading=True)
        if self._project.is_secret(path, call.path) and Path(path).is_file():
            async with self._setting.lock:
                await self._setting.approvals.require_reading(self._project.name(path), scope.ctx)
        try:
            text, self._seen[scope.agent, path] = await self._reader.read(
                path, call, scope.max_bytes
            )
        except FileNotFoundError:
            raise self._project.missing(path) from None
        return Outcome(text)

    async def read_whole(self, path: str, workspace: Workspace | None) -> str | None:
        """For a strategy: a file's text, or None if there is no such file. It never asks."""
        found = self._project.resolve(path, reading=True)
        if not Path(found).is_file():
            return None
        if self._project.is_secret(found, path):
            raise ToolError(f"{path} may hold secrets. Only fs-read, which asks, can read it.")
        if Path(found).stat().st_size > MAX_WHOLE_BYTES:
            raise ToolError(f"{path} is over {MAX_WHOLE_BYTES:,} bytes. Read it with fs-read.")
        text, _ = await self._reader.read(found, Read(path), 4 * MAX_WHOLE_BYTES)
        return text if Path(found).stat().st_size else ""

    async def list_files(self, glob: str, workspace: Workspace | None) -> list[str]:
        """For a strategy: the files that fs-search would list, sorted."""
        from nodwyn.tools.files.globs import compile_glob
        from nodwyn.tools.files.walk import files

        start, wanted = self._project.start.rstrip("/") + "/", compile_glob(glob)
        found = files(start, [], list(self._project.own_folders), True)
        names = await trio.to_thread.run_sync(lambda: [path[len(start) :] for path in found])
        return sorted(filter(wanted, names))
