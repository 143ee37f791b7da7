"""One session's checkpoints, as its tools and its strategy use them."""

import os
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from nodwyn.checkpoints import migration
from nodwyn.checkpoints.changes import patch
from nodwyn.checkpoints.changes.history import History, trees_of
from nodwyn.checkpoints.changes.reports import Listing
from nodwyn.checkpoints.changes.reversal import Plan, Trees, net_change, plan_reversal
from nodwyn.checkpoints.copies import THE_PROJECT, Copies, Copy
from nodwyn.checkpoints.place import Place
from nodwyn.checkpoints.recorder import Effect, Recorder, Surroundings
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.checkpoints.store.trees import (
    FOLDER,
    Delta,
    difference,
    git_parts,
    kind_of,
    name_of,
    write_delta,
)
from nodwyn.checkpoints.undo import conflict, some
from nodwyn.checkpoints.workspace import Workspace
from nodwyn.config.paths import Paths
from nodwyn.errors import Refused, UsageError
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Event, FilesChanged

# Given a file's absolute path and a way to its diff, it returns only if the write is allowed.
Guard = Callable[[str, Callable[[], Awaitable[str]]], Awaitable[None]]


class Checkpoints:
    def __init__(
        self, paths: Paths, journal: Journal, nursery: trio.Nursery, around: Surroundings
    ) -> None:
        self.recorder = Recorder(paths, journal, nursery, around)
        self.copies = Copies(self.recorder, paths.cache_dir / "workspaces", nursery)
        self._journal = journal

    async def begin(
        self, workspace: Workspace | None, call: str | None, ctx: int, file: str | None
    ) -> Effect | None:
        """Call it just before a change: to that one `file`, or else to any."""
        if workspace is None:
            return await self.recorder.begin(call, ctx, file)
        if file:  # nobody else works in a workspace, and a file tool has its own diff
            return None
        try:
            return Effect(call, ctx, None, await self.copies.find(workspace.id).snapshot(), [])
        except Unavailable:
            return Effect(call, ctx, unheld=[])

    async def end(self, workspace: Workspace | None, effect: Effect) -> str | None:
        """Gives the diff of a command."""
        if workspace is None or not effect.before:
            return await self.recorder.end(effect)
        try:
            copy = self.copies.find(workspace.id)
            listing = await self.recorder.describe(copy.place, effect.before, await copy.snapshot())
        except (Unavailable, UsageError):  # another branch may have dropped it
            return None
        return listing.text() or None

    async def handle(self, workspace: Workspace | None) -> str:
        """In the project it is a place in the log, since only logged changes are taken back."""
        if workspace:
            copy = self.copies.find(workspace.id)
            copy.checkpoints.add(tree := await copy.snapshot())
            return f"{workspace.id}:{tree}"
        await self.recorder.catch_up()
        return f"{THE_PROJECT}:{len(self._journal.events)}"

    def _find(self, handle: str) -> tuple[Copy | None, str]:
        number, _, mark = handle.partition(":")
        if number == str(THE_PROJECT) and mark.isdecimal() and len(mark) < 12:
            return None, mark
        if number.isdecimal() and len(number) < 12:
            copy = self.copies.find(int(number))
            if mark in copy.checkpoints:
                return copy, mark
        raise UsageError(f"{handle[:60]!r} is not a checkpoint; pass what (checkpoint) returned")

    async def changes(self, workspace: Workspace | None, handle: str | None) -> str:
        copy, mark = self._find(handle or f"{THE_PROJECT}:{self._journal.state.turn_start}")
        if workspace and not handle:
            copy = self.copies.find(workspace.id)
            mark = copy.bases[THE_PROJECT]
        if copy:
            return (await self._listing(copy.place, [(mark, await copy.snapshot())])).text()
        await self.recorder.catch_up()
        events = self._journal.events[int(mark) :]
        listing = await self._listing(self.recorder.place, trees_of(events))
        unknown = f"[commands may have changed more; there was no checkpoint: {_missed(events)}]\n"
        return listing.text() + (unknown if _missed(events) else "")

    async def diff(self, *, whole_session: bool) -> Listing:
        """What stands of the session's changes, or of those of its last turn that made any."""
        async with self.recorder.paused():
            await migration.take_over(self.recorder)
        history = History(self._journal.events)
        changes = history.standing if whole_session else history.last_turn()
        return await self._listing(self.recorder.place, trees_of(changes))

    async def _listing(self, place: Place, changes: list[Trees]) -> Listing:
        def work(objects: Objects) -> Listing:
            delta = patch.significant(objects, net_change(objects, changes))
            return self.recorder.listing(objects, delta, patch.MAX_WHOLE_DIFF_BYTES)

        return await place.using_store(work) if changes else Listing()

    async def restore(self, handle: str, ctx: int) -> list[str]:
        copy, mark = self._find(handle)
        if copy:
            return await self._take_back(copy, [(mark, await copy.snapshot())], ctx)
        await self.recorder.catch_up()
        return await self.take_back_events(self._journal.events[int(mark) :], ctx)

    async def take_back_events(self, events: list[Event], ctx: int) -> list[str]:
        if why := _missed(events):
            raise Refused(f"the files cannot be put back, as there was no checkpoint: {why}")
        return await self._take_back(None, trees_of(events), ctx)

    async def keep(self, number: int, into: Workspace | None, ctx: int, guard: Guard) -> list[str]:
        """Git's own files stay behind: a commit that was made in a workspace is only its edits."""
        copy = self.copies.find(number)
        target = self.copies.find(into.id) if into else None
        if target is copy:
            raise UsageError("keep-workspace: call it outside with-workspace of the same workspace")
        shared = into.id if into and into.id in copy.bases else THE_PROJECT
        now = await copy.snapshot()

        def work(objects: Objects) -> tuple[Delta, Trees]:
            whole = difference(objects, copy.bases[shared], now)
            delta = {path: step for path, step in whole.items() if not git_parts(path)}
            before, after = write_delta(objects, delta)
            copy.place.store.hold(objects, before, after)
            return delta, (after, before)

        delta, reversed_change = await copy.place.using_store(work)
        for path, step in delta.items() if target is None else ():
            if all(one.is_held for one in step if one) and {*map(kind_of, step)} - {FOLDER, None}:
                diff = partial(copy.place.using_store, partial(self._text, {path: step}))
                await guard(os.fsdecode(copy.place.disk.absolute(path)), diff)
        names = await self._take_back(target, [reversed_change] if delta else [], ctx)
        if shared == (into.id if into else THE_PROJECT):
            copy.bases[shared] = now
        return names

    def _text(self, delta: Delta, objects: Objects) -> str:
        return self.recorder.listing(objects, delta).text()

    async def _take_back(self, copy: Copy | None, changes: list[Trees], ctx: int) -> list[str]:
        """In that workspace, or else in the project. Gives the names of the files that changed."""
        if not changes:
            return []
        shown, place = self.recorder.shown, copy.place if copy else self.recorder.place

        def work(objects: Objects) -> Plan:
            plan = plan_reversal(objects, place.disk, changes)
            objects.flush()
            return plan

        async with place.lock if copy else self.recorder.paused():
            plan = await place.using_store(work)
            if plan.conflicts:
                names = [shown(name_of(path)) for path in sorted(set(plan.conflicts))]
                raise conflict(names, "nothing was changed")
            if copy:
                await place.using_store(lambda objects: place.disk.apply(objects, plan.delta))
            elif plan.delta:
                await self.recorder.apply(plan.delta, ctx)
        if plan.left:
            left = some([shown(name_of(path)) for path in sorted(plan.left)])
            self._journal.note(f"In no checkpoint, so left as they are: {left}")
        return list(map(shown, patch.names_of(plan.delta)))

    async def aclose(self) -> None:
        await self.copies.aclose()
        await self.recorder.aclose()


def _missed(events: list[Event]) -> str | None:
    changes = (event for event in events if isinstance(event, FilesChanged))
    return next((change.missed for change in changes if change.missed), None)
