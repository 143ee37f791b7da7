"""A World that answers from a log, and notices where the strategy differs from it.

Branches may ask in any order. Whenever all of them are waiting, the one whose reply or result came
first in the recording is given it.
"""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import msgspec
import trio

from nodwyn.config.schema import Limits, Model
from nodwyn.egress.door import Record
from nodwyn.errors import Halt, NodwynError
from nodwyn.interpreter.sources import Source
from nodwyn.journal import closing
from nodwyn.log import events as ev
from nodwyn.models.catalog import Catalog, Facts
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.replay import relive
from nodwyn.models.request import Sending
from nodwyn.scripting.observation import Observation
from nodwyn.scripting.sources import UserFiles
from nodwyn.scripting.world import World
from nodwyn.services import Services
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.call import CallScope, Outcome
from nodwyn.tools.toolbox import Toolbox
from nodwyn.workbench.rerun.recording import RAN, RecordedTurn

T = TypeVar("T")

Files = Callable[[ev.SessionStrategy | None], list[Source]]

AFTER_ALL = sys.maxsize  # the place in that order of a wait that never ended in the recording


class Difference(msgspec.Struct):
    """Something that the strategy wants, and that the recording does not hold."""

    what: str
    where: str = ""
    body: bytes | None = None
    shape: ev.Shape | None = None
    instead_of: ev.LlmReq | None = None  # what its branch asked at that point


class Waiter(msgspec.Struct, eq=False):
    seq: int | None  # of the recorded outcome; none if there is nothing to wait for
    difference: Difference | None = None
    released: trio.Event = msgspec.field(default_factory=trio.Event)


class OfflineCatalog(Catalog):
    async def facts(self, model: Model, record: Record) -> Facts:
        return Facts(model.num_ctx, bool(model.vision))


class RecordedWorld(World):
    def __init__(self, services: Services, turns: list[RecordedTurn], files: Files) -> None:
        super().__init__(services)
        self.turn = turns[0]
        self.waiters: list[Waiter] = []
        self.matched = 0
        self.changed: list[Difference] = []  # these count even if their branch is then cancelled
        self._turns = turns
        self._files = files

    async def prepare(self) -> None:
        """No key is needed."""

    def user_files(self, repo: Path, strategies: list[str]) -> UserFiles:
        return UserFiles(self._files(self.turn.strategy))

    def announce_mode(self, approvals: Approvals) -> None:
        """The recording has the message, if there was one."""

    def limits(self) -> Limits:
        return Limits(tool_calls=sys.maxsize, requests=sys.maxsize)  # the recording is the limit

    async def start_tools(
        self, toolbox: Toolbox, record: Record
    ) -> tuple[list[ev.ToolSpec], list[str]]:
        if self.turn.prompt is None:
            return toolbox.specs, []
        # An agent tool with a core tool's name stands in that one's place.
        built_in = {spec.name: spec for spec in toolbox.specs}
        core = (built_in.get(tool.name) if tool.agent else tool for tool in self.turn.prompt.tools)
        return list(filter(None, core)), []

    def stepped(self, steps: int) -> None:
        if self.turn.ended_by(steps):  # going on would give later turns a state that they never had
            raise Halt("the recorded turn ended here")

    async def sleep(self, seconds: float) -> None:
        await trio.lowlevel.checkpoint()

    async def reply(self, sending: Sending) -> Reply:
        request = sending.request
        recorded = self.turn.take(request)
        if recorded is None:
            await self._differ(sending)
        self.matched += 1
        outcome = self.turn.outcomes.get(recorded.seq)
        if outcome is None:
            await self._stall(None)
        await self._in_order(outcome, request.branch)
        return relive(outcome)

    async def run_tool(
        self, toolbox: Toolbox, call: ev.Call, scope: CallScope, branch: str
    ) -> Outcome:
        recorded = self.turn.take_call(call, branch) if scope.by_strategy else call
        if recorded is None or recorded.id not in self.turn.started:
            await self._stall(Difference(f"runs the call {call.name} {call.args[:200]}"))
        result = self.turn.results.get(recorded.id)
        if result is None or result.status not in RAN:
            if result and result.status == "unknown":
                await scope.before_effect()  # it had got that far
                scope.partial = result.text.partition(closing.OUTPUT_SO_FAR)[2]
            await self._stall(None)
        await self._in_order(result, branch)
        return Outcome(*(getattr(result, name) for name in Outcome.__struct_fields__))

    async def observe(self, observation: Observation, for_real: Callable[[], Awaitable[T]]) -> T:
        key, declared, branch = observation.key, observation.declared, observation.branch
        records = self.turn.observed.get(key, [])
        own = (r for r in reversed(records) if r.branch == branch and r.nth <= observation.nth)
        record = next(own, None)
        # Going first on a sibling's answer, it would take that sibling's requests too.
        never_heard = branch and record is None and not declared.default
        if declared.waits and record and record.nth == observation.nth:
            await self._in_order(record, branch)
        elif declared.waits and (declared.repeatable or never_heard):
            await self._wait(Waiter(AFTER_ALL))
        if record is None and declared.default:
            record = ev.Observed(key, declared.default(self.turn.state))
        record = record or next(iter(records), None)
        if record is None:
            if not declared.repeatable:
                await self._stall(Difference(f"calls ({key})"))
            record = self._seen_in_another_turn(key)
        if record is None:
            return await for_real()
        if record.error:
            raise NodwynError(record.value, kind=record.error)
        value: T = msgspec.convert(record.value, observation.type)
        return value

    def _seen_in_another_turn(self, key: str) -> ev.Observed | None:
        found = [record for turn in self._turns for record in turn.observed.get(key, [])]
        earlier = [record for record in found if record.seq < self.turn.last_seq]
        return earlier[-1] if earlier else next(iter(found), None)

    async def _differ(self, sending: Sending) -> NoReturn:
        request = sending.request
        difference = Difference(
            f"asks {request.name}", sending.where(), bytes(sending.body), request.shape
        )
        if own := self.turn.unasked[request.branch]:
            difference.instead_of = own[0]
            self.changed.append(difference)
        await self._stall(difference)

    async def _in_order(self, outcome: ev.Event, branch: str) -> None:
        if branch:  # the turn's own line has no sibling to wait for
            await self._wait(Waiter(outcome.seq))

    async def _stall(self, difference: Difference | None) -> NoReturn:
        """Wait for what ended this branch when it was recorded: a sibling's failure, or a stop."""
        await self._wait(Waiter(None, difference))
        raise AssertionError("only a waiter with an outcome is released")

    async def _wait(self, waiter: Waiter) -> None:
        self.waiters.append(waiter)
        try:
            await waiter.released.wait()
        finally:
            self.waiters.remove(waiter)
