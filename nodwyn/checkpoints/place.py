"""The project or one workspace, and the way in which work on it leaves trio's thread."""

import time
from collections.abc import Callable
from typing import TypeVar

import trio

from nodwyn.checkpoints.disk import Disk
from nodwyn.checkpoints.scan import Scan
from nodwyn.checkpoints.store.folder import Store
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Progress

T = TypeVar("T")

_QUIET_SECONDS = 0.3  # before progress is shown, and between two reports
_WAITING = "Taking a checkpoint"


class Place:
    def __init__(self, store: Store, disk: Disk, journal: Journal) -> None:
        self.store = store
        self.disk = disk
        self.scan = Scan(store, disk)
        self.lock = trio.Lock()  # held while it is scanned or changed
        self._journal = journal
        self._next_report = 0.0
        self._shown = 0

    async def using_store(self, work: Callable[[Objects], T]) -> T:
        def in_thread() -> T:
            with self.store.opened() as objects:
                return work(objects)

        return await trio.to_thread.run_sync(in_thread)

    async def snapshot(self, labels: list[bytes], *, after: bool = False) -> str:
        """The caller holds the lock."""
        self._next_report = time.monotonic() + _QUIET_SECONDS
        try:
            return await self.using_store(
                lambda objects: self.scan.take(objects, labels, self._report, after=after)
            )
        finally:
            if total := self._shown:
                self._shown = 0
                self._journal.publish(Progress(_WAITING, total, total))

    def _report(self, done: int, total: int) -> None:
        if time.monotonic() > self._next_report:
            trio.from_thread.check_cancelled()
            self._next_report, self._shown = time.monotonic() + _QUIET_SECONDS, max(total, 1)
            progress = Progress(_WAITING, min(done, self._shown - 1), self._shown)
            trio.from_thread.run_sync(self._journal.publish, progress)
