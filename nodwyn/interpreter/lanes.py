"""The order in which the branches of one job take turns.

Trio runs ready tasks in a random order, so the branches keep a queue of their own. Only the first
in it runs Scheme. After each primitive, a branch goes to the back.
"""

from collections import deque
from collections.abc import Awaitable, Callable

import trio


class Lane:
    """A job's own line of execution, or a branch's.

    In `lockstep`, the others also wait while its primitive runs. Then nothing depends on timing."""

    def __init__(self, lockstep: bool, parent: "Lane | None" = None) -> None:
        self.children: list[Lane] = []
        self._lockstep = lockstep
        self._parent = parent
        self._queue: deque[Lane] = parent._queue if parent else deque()
        self._first = trio.Event()
        self._primitive = trio.CancelScope()
        self._cancelled = self._told = False
        self._join()

    async def wait(self) -> None:
        if self._queue[0] is not self:
            await self._first.wait()

    async def wait_again(self) -> None:
        self.leave()
        self._join()
        await self.wait()

    async def call(self, primitive: Callable[[], Awaitable[bytes]]) -> bytes:
        """The primitive's answer, when it is this lane's turn again; empty if it was cancelled."""
        if self._parent is None:
            return await primitive()
        answer = b""
        if not self._lockstep:
            self.leave()
        self._primitive = trio.CancelScope()
        with self._primitive:
            answer = await primitive()
        await self.wait_again()
        return answer

    def split(self, count: int) -> list["Lane"]:
        """Give way to `count` branches, until one of them calls `hand_back`."""
        self.children = [Lane(self._lockstep, self) for _ in range(count)]
        self.leave()
        return list(self.children)

    def hand_back(self) -> None:
        """The parent goes on, in this lane's place if it has one."""
        parent, queue = self._parent, self._queue
        if parent and parent not in queue:
            parent._first = trio.Event()
            queue.insert(queue.index(self) + 1 if self in queue else len(queue), parent)

    def leave(self) -> None:
        if self in self._queue:
            self._queue.remove(self)
        if self._queue:
            self._queue[0]._first.set()

    def cancel(self) -> None:
        """Break off the primitive that it is in. Its after thunks may still call others."""
        if not self._cancelled:
            self._cancelled = True
            self._primitive.cancel()
            for child in self.children:
                child.cancel()

    def take_cancellation(self) -> bool:
        """True just once, after `cancel`."""
        news = self._cancelled and not self._told
        self._told = self._cancelled
        return news

    def _join(self) -> None:
        self._first = trio.Event()
        self._queue.append(self)
