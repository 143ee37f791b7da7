"""One command: what was asked for, and what became of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import trio
from msgspec import Struct, field

from nodwyn.tools.call import CallScope
from nodwyn.tools.shell.output import CommandOutput

TICK_SECONDS = 0.1


class JobRow(Struct):
    number: int
    command: str


class Job(Struct):
    command: str
    scope: CallScope
    sandboxed: bool
    seconds: float
    output: CommandOutput
    background: bool = False
    stopping: trio.CancelScope = field(default_factory=trio.CancelScope)
    timer: trio.CancelScope = field(default_factory=trio.CancelScope)
    started: trio.Event = field(default_factory=trio.Event)  # or has failed to
    ended: trio.Event = field(default_factory=trio.Event)
    status: int | None = None
    timed_out: bool = False
    # Sentences for both the model and the user: what the sandbox refused or withheld.
    refused: list[str] = []
    # Whatever its exit status says, some of its work was taken back, or is not where it seems.
    was_thwarted: bool = False
    _chores: list[tuple[int, Callable[[], None]]] = []  # each with the ticks between its turns

    @contextmanager
    def every(self, seconds: float, chore: Callable[[], None]) -> Iterator[None]:
        """Have `chore` done that often within the block. Most commands end before the first tick,
        so the chores share one task."""
        self._chores.append(entry := (max(1, round(seconds / TICK_SECONDS)), chore))
        try:
            yield
        finally:
            self._chores.remove(entry)

    async def do_chores(self) -> None:
        for tick in count(1):
            await trio.sleep(TICK_SECONDS)
            for ticks, chore in self._chores:
                if tick % ticks == 0:
                    chore()

    async def end(self) -> None:
        self.stopping.cancel()
        await self.ended.wait()

    def thwart(self, why: str) -> None:
        self.refused.append(why)
        self.was_thwarted = True
