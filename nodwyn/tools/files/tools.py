"""One session's file tools. Only reading is imported at the start; the rest load on first use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import trio

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.files.encoding import shown
from nodwyn.tools.files.places import Place, Places
from nodwyn.tools.files.read import Reader
from nodwyn.tools.files.seen import Sightings
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.specs import Edit, Read, Search, Write

# Limit on the paths that project-files gives: the call fails.
MAX_LISTED_FILES = 200_000


class FileTools:
    def __init__(self, setting: ToolSetting) -> None:
        self._setting = setting
        self._project = setting.project
        self._redactor = setting.door.redactor
        self._reader = Reader(self._redactor)
        self._sightings = Sightings()
        self._knows_secrets = False

    def learn_secrets(self) -> None:
        """Before anything is read or run, so that they are redacted from whatever comes back."""
        if not self._knows_secrets:
            from nodwyn.tools.secrets.known import learn_secrets

            folders = [*self._project.writable_folders(), self._project.start]
            learn_secrets(folders, self._setting.environment, self._redactor)
            self._knows_secrets = True

    async def run(self, call: Read | Write | Edit | Search, scope: CallScope) -> Outcome:
        places = Places(self._project, scope.workspace)
        match call:
            case Read():
                outcome = await self._read(places, call, scope)
            case Write() | Edit():
                outcome = await self._write(places, call, scope)
            case Search():
                outcome = await self._search(places, call, scope)
        self._sightings.note(outcome, scope)
        return outcome

    async def read_whole(self, path: str, workspace: Workspace | None) -> str | None:
        """For a strategy: a file's text, or None if there is no such file. It never asks."""
        places = Places(self._project, workspace)
        with _as_tool_error(path):
            place = await self._reachable(places, places.find(path))
            if not Path(place.real).is_file():
                return None
            if places.is_secret(place):
                raise ToolError(f"{path} may hold secrets. Only fs-read, which asks, can read it.")
            self.learn_secrets()
            text, seen = await trio.to_thread.run_sync(self._reader.whole, place)
        self._sightings.strategy_saw(seen)
        return text

    async def list_files(self, glob: str, workspace: Workspace | None) -> list[str]:
        """For a strategy: the files that fs-search would list, sorted."""
        from nodwyn.tools.files.search.selection import Selection

        def list_them() -> list[str]:
            selection, names = Selection(Places(self._project, workspace), "", glob), []
            for name in () if selection.is_empty else selection.area.names():
                trio.from_thread.check_cancelled()
                if selection.wants(name):
                    names.append(shown(self._project.name(selection.path(name))))
                if len(names) > MAX_LISTED_FILES:
                    raise ToolError(f"Over {MAX_LISTED_FILES:,} files match. Narrow the glob.")
            return sorted(map(self._redactor.redact, names))

        with _as_tool_error(glob):
            return await trio.to_thread.run_sync(list_them)

    async def _reachable(self, places: Places, place: Place) -> Place:
        """Without a sandbox, commands have the machine's /tmp, which file tools may not use."""
        if place.is_temporary:
            from nodwyn.tools.sandbox.bubblewrap import probe

            if self._setting.approvals.no_sandbox or await probe(self._project.root):
                raise places.outside(place.given)
        return place

    def _is_secret(self, places: Places, place: Place) -> bool:
        """If it is, its passwords are redacted from now on, whatever a person allows."""
        if not (places.is_secret(place) and Path(place.real).is_file()):
            return False
        from nodwyn.tools.secrets.known import learn_file

        learn_file(place.real, self._redactor)
        return True

    async def _ask_to_read(self, place: Place, scope: CallScope) -> None:
        name = place.path.removeprefix(f"{self._project.root}/")
        await self._setting.approvals.secret_file(name, scope.ctx)

    async def _read(self, places: Places, call: Read, scope: CallScope) -> Outcome:
        place = await self._reachable(places, places.find(call.path))
        if self._is_secret(places, place):
            await self._ask_to_read(place, scope)
        try:
            return await self._reader.read(place, call, scope)
        except FileNotFoundError:
            raise place.missing() from None

    async def _write(self, places: Places, call: Write | Edit, scope: CallScope) -> Outcome:
        from nodwyn.tools.files.write import Writer

        place = await self._reachable(places, places.find(call.path, writing=True))
        if not place.is_temporary:
            self._setting.approvals.check_writable(scope.ctx)
        is_secret = self._is_secret(places, place)
        guard = None if place.is_temporary else self._project.why_guarded(place.path, call.path)
        guard = guard or ("may hold secrets" if is_secret else None)
        writer = Writer(self._setting, self._sightings, place, call, scope, guard)
        # Why a change to a secrets file comes to nothing says something of what is in it.
        try:
            plan = await writer.plan()
        except ToolError:
            if is_secret:
                await self._ask_to_read(place, scope)
            raise
        if plan.new is not None:
            return await writer.carry_out(plan)
        if is_secret:
            await self._ask_to_read(place, scope)
        return plan.outcome

    async def _search(self, places: Places, call: Search, scope: CallScope) -> Outcome:
        from nodwyn.tools.files.search.selection import Selection
        from nodwyn.tools.files.search.tool import Searcher

        selection = await trio.to_thread.run_sync(
            Selection, places, call.path or "", call.glob or ""
        )
        await self._reachable(places, selection.place)
        searcher = Searcher(places, selection, self._redactor)
        return Outcome(await searcher.search(call, scope.max_bytes))


@contextmanager
def _as_tool_error(subject: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"cannot read {subject[:200]}: {error.strerror}") from None
