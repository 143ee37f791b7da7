"""Checkpoints around each call that has an effect on the project, and the events that they make.

While a command or a background job runs, the recorder is watching: each checkpoint is compared
with the one before, and the difference is logged. What changes at any other time is the user's.
"""

import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
import trio
from msgspec import Struct

from nodwyn.checkpoints.changes import patch
from nodwyn.checkpoints.changes.reports import Listing
from nodwyn.checkpoints.disk import Disk
from nodwyn.checkpoints.omissions import Omissions
from nodwyn.checkpoints.place import Place
from nodwyn.checkpoints.store.folder import Store, reason
from nodwyn.checkpoints.store.git import NoGit, Unavailable
from nodwyn.checkpoints.store.objects import Expired, Objects
from nodwyn.checkpoints.store.trees import Delta, difference, parent_of, write_delta, write_paths
from nodwyn.checkpoints.workspace import Workspace
from nodwyn.config.paths import Paths
from nodwyn.errors import ConfigError, Halt, Refused
from nodwyn.journal.journal import Journal
from nodwyn.log.events import FilesChanged

_FRESH_SECONDS = 0.1  # a checkpoint taken to decide on a question serves the command too
_POLL_SECONDS = 0.5  # for the end of the last background job


class Surroundings(Struct):
    """What the recorder needs to know of a session's tools."""

    start: str
    root: str
    folders: Callable[[], list[str]]  # all that tools can write, the root first
    has_background: Callable[[], bool]
    leave: Callable[[Workspace], Awaitable[None]]  # ends whatever commands still have of it
    clean: Callable[[str], str]  # text as it may enter the log


class Effect(Struct, eq=False):
    """One call's change, from its `before_effect` to its result."""

    call: str | None
    ctx: int
    path: bytes | None = None  # the only file that it changes
    before: str = ""  # empty: there is no checkpoint
    unheld: list[str] | None = None


class _Watch(Struct):
    """Changes since `before` are yet to be logged. It is on disk too, in case of a crash."""

    turn: int
    before: str
    depth: int
    path: bytes | None = None
    since: float = 0
    unclear: bool = False


class Recorder:
    def __init__(
        self, paths: Paths, journal: Journal, nursery: trio.Nursery, around: Surroundings
    ) -> None:
        self.journal = journal
        self.around = around
        self.clean = around.clean
        self.old_journals = paths.data_dir / "undo" / journal.id
        store = Store(paths, journal.id, around.root)
        self._watch = _left_open(store)
        # The root stays where the log's paths need it, even if a repository has come or gone.
        logged = (event for event in journal.events if isinstance(event, FilesChanged))
        first = next(logged, self._watch)
        start = Path(around.start)
        self._depth = first.depth if first else len(start.relative_to(around.root).parts)
        self.root = str([start, *start.parents][: self._depth + 1][-1])
        omissions = Omissions(around.root, map(str, paths.own_folders))
        self.place = Place(store, Disk(self.root, omissions), journal)
        self._nursery = nursery
        self._home = os.path.realpath(Path.home())
        self._writable = [around.root]
        self._running: list[Effect] = []
        self._fresh: tuple[float, str | Unavailable] | None = None
        self._promised = False  # commands are running unasked, on the strength of a checkpoint
        self._polling: trio.CancelScope | None = None
        self._missed_in = 0  # the last turn with a call that had no checkpoint

    def _folders(self) -> list[str]:
        with suppress(ConfigError):  # a config that is half edited must not lose a change
            self._writable = self.around.folders()
        return self._writable

    def labels(self) -> list[bytes]:
        folders, home = self._folders(), self._home
        for folder in folders:
            if f"{home}/".startswith(f"{folder.rstrip('/')}/"):
                raise Unavailable(
                    f"{folder} {'is' if home == folder else 'holds'} your home folder"
                )
        return self.place.disk.labels(folders)

    async def why_no_checkpoint(self) -> str | None:
        async with self.place.lock:
            found: str | Unavailable
            try:
                found = await self._advance()
            except Unavailable as error:
                found = error
            self._fresh, self._promised = (time.monotonic(), found), isinstance(found, str)
            return None if isinstance(found, str) else str(found)

    async def unheld(self) -> list[str] | None:
        """For a command that can change nothing, and so needs no checkpoint, only its masks."""
        async with self.place.lock:
            with suppress(Unavailable, OSError):
                find = partial(self.place.scan.find_secrets, after=self._watch is not None)
                await trio.to_thread.run_sync(find, self.labels())
                return self._unheld()
        return None

    def _unheld(self) -> list[str]:
        names = map(os.fsdecode, map(self.place.disk.absolute, self.place.scan.unheld))
        # The sandbox has its own way with the settings of the project's repository.
        return [name for name in names if name != f"{self.around.root}/.git/config"]

    async def begin(self, call: str | None, ctx: int, file: str | None) -> Effect | None:
        """None if `file` is in no folder that checkpoints cover."""
        effect, disk = Effect(call, ctx), self.place.disk
        if file and not (path := disk.path_of(file, self._folders())):
            return None
        async with self.place.lock:
            fresh, self._fresh = self._fresh, None
            try:
                if file and path:
                    await self._begin_edit(effect, path)
                elif fresh and time.monotonic() - fresh[0] < _FRESH_SECONDS:
                    self._begin_whole(effect, fresh[1])
                else:
                    self._begin_whole(effect, await self._advance())
            except Unavailable as error:
                must_have_one = not isinstance(error, NoGit) if file else self._promised
                if must_have_one:
                    self._promised = False
                    raise Refused(
                        f"Nothing was done, as it could not be undone: {error}."
                    ) from None
                effect.before = ""
                self._missed(effect, error)
        return effect

    def _begin_whole(self, effect: Effect, tree: str | Unavailable) -> None:
        if isinstance(tree, Unavailable):
            raise tree
        self._start_watching(tree, self._turn(), unclear=self.around.has_background())
        self._running.append(effect)
        effect.before, effect.unheld = tree, self._unheld()

    async def _begin_edit(self, effect: Effect, path: bytes) -> None:
        effect.path = path
        try:
            if self._watch:  # a scan would find this edit too, so it must be the scan that logs it
                tree = await self._advance()
                if self._watch and self.place.scan.holds(path):
                    self._start_watching(tree, self._turn())
                    self._running.append(effect)
                    effect.before = tree
                    return
        except Unavailable:
            if self._watch and self._watch.path:  # the note on disk has room for only one edit
                raise
        effect.before = await self._copy_file(path)
        if not self._watch:
            self._write_watch(_Watch(self._turn(), effect.before, self._depth, path))

    async def _copy_file(self, path: bytes) -> str:
        def work(objects: Objects) -> str:
            paths = [path]
            while above := parent_of(paths[-1]):
                paths.append(above)
            tree = write_paths(objects, {p: self.place.disk.read(objects, p) for p in paths})
            self.place.store.hold(objects, tree)
            return tree

        return await self.place.using_store(work)

    def abandon(self, effect: Effect) -> None:
        """The call has changed nothing."""
        if effect in self._running:
            self._running.remove(effect)

    async def end(self, effect: Effect) -> str | None:
        """Log what the call changed. Gives a command's diff; a file tool has its own."""
        if not effect.before:
            return None
        async with self.place.lock:
            self._fresh = None
            try:
                if effect in self._running:
                    return await self._end_whole(effect)
                assert effect.path
                after = await self._copy_file(effect.path)
                if after != effect.before:
                    self.log(FilesChanged(self._turn(), effect.before, after), effect)
                if not self._watch:
                    self._write_watch(None)
            except (Unavailable, Halt) as error:
                self._watch = self._watch or _left_open(self.place.store)  # it is logged later
                if isinstance(error, Halt):
                    raise
                self.journal.note_once(self.clean(f"Changes cannot be shown for now: {error}."))
        return None

    async def _end_whole(self, effect: Effect) -> str | None:
        logged = len(self.journal.events)
        self._running.remove(effect)
        after = await self._advance(effect)
        if effect.path or after == effect.before:
            return None
        for event in self.journal.events[logged:]:
            if isinstance(event, FilesChanged) and event.before == effect.before:
                return Listing(event.files, event.more).text() or None
        return (await self.describe(self.place, effect.before, after)).text() or None

    def listing(
        self, objects: Objects, delta: Delta, room: int = patch.MAX_CHANGE_DIFF_BYTES
    ) -> Listing:
        listing = patch.describe(objects, delta, self.clean, room)
        for file in listing.files:
            file.path = self.shown(file.path)
        return listing

    async def describe(self, place: Place, before: str, after: str) -> Listing:
        def work(objects: Objects) -> Listing:
            delta = patch.significant(objects, difference(objects, before, after))
            return self.listing(objects, delta)

        return await place.using_store(work)

    async def _advance(self, ending: Effect | None = None) -> str:
        """Take a checkpoint, and log what has changed under watch."""
        watch, self._fresh = self._watch, None
        if watch and watch.path:  # a crash cut an edit short
            self.place.disk.remove_drafts([watch.path])
            await self._log_watched(watch, await self._copy_file(watch.path), None)
            self._watch = watch = None
            self._write_watch(None)
        tree = await self.place.snapshot(self.labels(), after=watch is not None)
        if watch:
            await self._log_watched(watch, tree, ending or next(iter(self._running), None))
            self._carry_on(tree)
        return tree

    async def _log_watched(self, watch: _Watch, after: str, author: Effect | None) -> None:
        if after == watch.before:
            return
        event = FilesChanged(watch.turn, watch.before, after)
        event.unclear = (
            author is None or watch.unclear or self.place.store.others_active_since(watch.since)
        )
        if not (author and author.path):
            try:
                listing = await self.describe(self.place, watch.before, after)
            except Expired:
                return
            except Unavailable:  # it cannot be shown, but it must be there to be undone
                pass
            else:
                event.files, event.more = listing.files, listing.more
                event.minor = not listing.files
        self.log(event, author)

    def _carry_on(self, tree: str) -> None:
        """All up to `tree` has been logged. Go on watching if anything is still running."""
        has_background = self.around.has_background()
        if self._watch and (self._running or has_background):
            with suppress(Unavailable):  # the earlier note on disk still serves
                self._start_watching(tree, self._watch.turn, unclear=has_background)
            if has_background and not self._polling:
                self._polling = trio.CancelScope()
                self._nursery.start_soon(self._outwait_background, self._polling)
        elif self._watch:
            self._watch = None
            self._write_watch(None)

    def _start_watching(self, tree: str, turn: int, *, unclear: bool = False) -> None:
        self._watch = _Watch(turn, tree, self._depth, since=time.time(), unclear=unclear)
        self._write_watch(self._watch)

    def _write_watch(self, watch: _Watch | None) -> None:
        file = self.place.store.open_file
        try:
            if watch is None:
                file.unlink(missing_ok=True)
            else:
                (draft := file.with_suffix(".new")).write_bytes(msgspec.json.encode(watch))
                draft.replace(file)
        except OSError as error:
            raise Unavailable(reason(error)) from None

    async def _outwait_background(self, polling: trio.CancelScope) -> None:
        """Or all that the user did after the job had ended would be of unclear author."""
        with polling:
            while self.around.has_background():
                await trio.sleep(_POLL_SECONDS)
            self._polling = None
            with suppress(Unavailable, Halt):
                await self.catch_up()

    def _turn(self) -> int:
        return self.journal.state.turn_start or len(self.journal.events) or 1

    def _missed(self, effect: Effect, error: Unavailable) -> None:
        if self._missed_in != self._turn():
            self._missed_in = self._turn()
            self.log(FilesChanged(self._turn(), missed=self.clean(str(error))), effect)

    def log(self, event: FilesChanged, author: Effect | None = None) -> None:
        event.depth = self._depth
        event.call = author.call if author else None
        event.ctx = author.ctx if author else self.journal.conversation.base.id
        self.journal.append(event)

    async def catch_up(self) -> None:
        """Log what background jobs, or a command that a crash cut short, have changed so far."""
        async with self.place.lock:
            await self._catch_up()

    async def _catch_up(self) -> None:
        if self._watch:
            await self._advance()

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """For changes that the block logs itself."""
        async with self.place.lock:
            self._fresh = None
            await self._catch_up()
            try:
                yield
            finally:
                with trio.CancelScope(shield=True), suppress(Unavailable):
                    if self._watch:
                        self._carry_on(await self.place.snapshot(self.labels(), after=True))

    async def apply(self, delta: Delta, ctx: int) -> None:
        """Change files for a strategy, as a part of its turn. Call it while `paused`."""
        before, after = await self.keep(delta)
        listing = await self.describe(self.place, before, after)
        event = FilesChanged(self._turn(), before, after, files=listing.files, more=listing.more)
        event.minor = not listing.files
        self.log(event, Effect(None, ctx))  # first: what is logged can be undone, however it ends
        self.journal.sync()
        with trio.CancelScope(shield=True):
            await self.place.using_store(lambda objects: self.place.disk.apply(objects, delta))

    async def keep(self, delta: Delta) -> tuple[str, str]:
        def work(objects: Objects) -> tuple[str, str]:
            trees = write_delta(objects, delta)
            self.place.store.hold(objects, *trees)
            return trees

        return await self.place.using_store(work)

    def shown(self, name: str) -> str:
        """As the user types it and the tools name it: from where the session started."""
        if self._depth and not name.startswith("/"):
            near = os.path.relpath(Path(self.root, name), self.around.start)
            name = near + "/" * name.endswith("/")
        return self.clean(name)

    def paths_of(self, names: Iterable[str]) -> list[bytes]:
        """Names are relative to where the session started, or absolute."""
        folders = [self.root, *self._folders()]
        absolute = (os.path.normpath(Path(self.around.start, name)) for name in names)
        return list(filter(None, (self.place.disk.path_of(name, folders) for name in absolute)))

    async def aclose(self) -> None:
        """Call it once the session's commands have ended."""
        if self._polling:
            self._polling.cancel()
        with suppress(Unavailable, Halt):
            await self.catch_up()
        if self.place.store.folder.exists():
            await trio.to_thread.run_sync(self.place.store.tidy)
            await trio.to_thread.run_sync(self.place.scan.save)


def _left_open(store: Store) -> _Watch | None:
    try:
        watch = msgspec.json.decode(store.open_file.read_bytes(), type=_Watch)
    except (OSError, msgspec.DecodeError):
        return None
    watch.unclear = True
    return watch
