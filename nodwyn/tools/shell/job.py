"""One command: what was asked for, and what became of it."""

import trio
from msgspec import Struct, field

from nodwyn.tools.call import CallScope
from nodwyn.tools.shell.output import CommandOutput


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

    async def end(self) -> None:
        self.stopping.cancel()
        await self.ended.wait()

    def thwart(self, why: str) -> None:
        self.refused.append(why)
        self.was_thwarted = True
