"""A session's workspaces: making them, comparing them, and removing them when the turn ends."""

import fcntl
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import trio
from msgspec import Struct, field

from nodwyn.checkpoints.copying import Copier
from nodwyn.checkpoints.disk import Disk
from nodwyn.checkpoints.place import Place
from nodwyn.checkpoints.recorder import Recorder
from nodwyn.checkpoints.store.folder import folder_lock, reason
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.checkpoints.store.trees import PROJECT
from nodwyn.checkpoints.system import remove_tree
from nodwyn.checkpoints.workspace import Workspace
from nodwyn.errors import Refused, UsageError
from nodwyn.log.events import TurnEnd

# Limit on workspaces at one time: new-workspace fails.
MAX_WORKSPACES = 64

THE_PROJECT = 0  # in place of a workspace's id


class Copy(Struct):
    workspace: Workspace
    place: Place
    held: ExitStack  # the lock that tells other processes that it is in use
    # For the project and for each workspace that it descends from: its tree when they last agreed.
    bases: dict[int, str] = {}
    checkpoints: set[str] = field(default_factory=set)

    async def snapshot(self) -> str:
        async with self.place.lock:
            return await self.place.snapshot([PROJECT], after=True)


class Copies:
    def __init__(self, recorder: Recorder, folder: Path, nursery: trio.Nursery) -> None:
        self._recorder = recorder
        self._folder = folder
        self._nursery = nursery
        self._live: dict[int, Copy] = {}
        self._last_id = THE_PROJECT
        self._removing = trio.Lock()
        self._ended: list[Copy] = []
        recorder.journal.listen(self._end_with_turn)

    def find(self, number: int) -> Copy:
        if number not in self._live:
            raise UsageError(
                f"there is no workspace {number}; a workspace lasts until its turn ends, "
                "so make one with (new-workspace) in this turn"
            )
        return self._live[number]

    async def make(self, of: Workspace | None) -> int:
        if len(self._live) >= MAX_WORKSPACES:
            raise Refused(f"{MAX_WORKSPACES} workspaces are in use; free some with drop-workspace")
        self._last_id += 1
        number, recorder = self._last_id, self._recorder
        parent = self.find(of.id) if of else None
        source = parent.place if parent else recorder.place
        try:
            if recorder.root != recorder.around.root:
                raise Unavailable("the project's root has changed since this session began")
            async with source.lock:
                await source.snapshot([PROJECT] if parent else recorder.labels())
                copy = await trio.to_thread.run_sync(self._copy, number, source, of)
                self._live[number] = copy
            first = await copy.snapshot()
        except BaseException as error:
            self.drop(number)
            if isinstance(error, Unavailable | OSError):
                why = reason(error) if isinstance(error, OSError) else error
                raise Refused(f"no workspace can be made: {why}", kind="checkpoint") from None
            raise
        copy.bases = {**(parent.bases if parent else {}), of.id if of else THE_PROJECT: first}
        return number

    def _copy(self, number: int, source: Place, of: Workspace | None) -> Copy:
        remove_abandoned(self._folder)
        folder = Path(os.path.realpath(self._folder), os.urandom(8).hex())
        root = self._recorder.root
        with ExitStack() as held:
            held.enter_context(folder_lock(folder, fcntl.LOCK_SH))
            held.callback(remove_tree, folder)
            (folder / "layers").mkdir()
            copier, files = Copier(root, of), f"{folder}/files"
            scanned = copier.copy(source.scan.project_folder(), of.path if of else root, files)
            disk = Disk(root, source.disk.omissions, files)
            place = Place(source.store, disk, self._recorder.journal)
            place.scan.begin_from(source.scan, scanned)
            shared, layers = tuple(copier.shared), f"{folder}/layers"
            workspace = Workspace(number, files, layers, shared, copier.borrowed)
            return Copy(workspace, place, held.pop_all())

    def drop(self, number: int) -> None:
        if copy := self._live.pop(number, None):
            self._ended.append(copy)
            self._nursery.start_soon(self._remove_ended)

    def _end_with_turn(self, item: object) -> None:
        if isinstance(item, TurnEnd):
            for number in list(self._live):
                self.drop(number)

    async def _remove_ended(self) -> None:
        with trio.CancelScope(shield=True):
            async with self._removing:
                while self._ended:
                    copy = self._ended.pop()
                    await self._recorder.around.leave(copy.workspace)
                    await trio.to_thread.run_sync(copy.held.close)

    async def aclose(self) -> None:
        self._ended += self._live.values()
        self._live.clear()
        await self._remove_ended()
        await trio.to_thread.run_sync(remove_abandoned, self._folder)


def remove_abandoned(workspaces: Path) -> None:
    """Those that a killed process left: no lock is held on them."""
    for folder in workspaces.glob("*"):
        with suppress(OSError), folder_lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            remove_tree(folder)
