"""A World that answers from a log, and notices where the strategy leaves it.

A request is matched by its hash, not by its place, since branches start in any order. Their
replies and results are then handed over in the recorded order, one each time that all wait.
"""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import msgspec
import trio

from nodwyn.config.schema import Limits, Model
from nodwyn.egress.door import Record
from nodwyn.errors import ModelError, NodwynError
from nodwyn.interpreter.sources import Source
from nodwyn.log import events as ev
from nodwyn.providers.adapter import Reply
from nodwyn.session.catalog import Catalog, Facts
from nodwyn.session.services import Services
from nodwyn.session.sources import UserFiles
from nodwyn.session.world import Look, Sending, World
from nodwyn.tools.toolbox import Outcome, Toolbox, Use
from nodwyn.workbench.recording import RecordedTurn

T = TypeVar("T")

Files = Callable[[ev.SessionStrategy | None], list[Source]]

# A look at anything else has an effect, or an answer that only the recording can give.
_HARMLESS = (
    "sleep",
    "model",
    "model-info",
    "model-names",
    "project-info",
    "session-id",
    "current-second",
)
_SLOW = ("sleep", "egress", "ask-user", "check-until")


class Departure(msgspec.Struct):
    """Something that the strategy wants, and that the recording does not hold."""

    what: str
    where: str = ""
    body: bytes | None = None
    branch: str = ""


class Waiter(msgspec.Struct, eq=False):
    seq: int | None  # of the recorded outcome; none if there is nothing to wait for
    departure: Departure | None = None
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
        self._turns = turns
        self._files = files

    async def prepare(self) -> None:
        """No key is needed."""

    def user_files(self, repo: Path, strategy: str | None) -> UserFiles:
        return UserFiles(self._files(self.turn.strategy))

    def limits(self) -> Limits:
        return Limits(tool_calls=sys.maxsize, requests=sys.maxsize)  # the recording is the limit

    async def start_tools(
        self, toolbox: Toolbox, record: Record
    ) -> tuple[list[ev.ToolSpec], list[str]]:
        return self.turn.core_tools or toolbox.specs, []

    async def sleep(self, seconds: float) -> None:
        await trio.lowlevel.checkpoint()

    async def reply(self, sending: Sending) -> Reply:
        request = sending.request
        if not (same := self.turn.unasked.get(request.sha256)):
            what = f"asks {request.name}"
            await self._stall(Departure(what, sending.where(), bytes(sending.body), request.branch))
        self.matched += 1
        outcome = self.turn.outcomes.get(same.popleft().seq)
        if outcome is None:
            await self._stall(None)
        await self._in_order(outcome, request.branch)
        if isinstance(outcome, ev.LlmError):
            raise ModelError(
                outcome.message,
                kind=outcome.error,
                retryable=outcome.retry_in is not None,
                status=outcome.status,
            )
        return Reply(
            done=outcome.done,
            content=outcome.content,
            thinking=outcome.thinking,
            thinking_field=outcome.thinking_field,
            opaque=outcome.opaque,
            calls=outcome.calls,
            usage=outcome.usage,
        )

    async def run_tool(self, toolbox: Toolbox, call: ev.Call, use: Use, branch: str) -> Outcome:
        if call.id not in self.turn.started:
            await self._stall(Departure(f"runs the call {call.name} {call.args[:200]}"))
        result = self.turn.results.get(call.id)
        if result is None or result.status not in ("ok", "error", "declined"):
            await self._stall(None)
        await self._in_order(result, branch)
        return Outcome(result.text, result.status, result.diff)

    async def observe(self, look: Look, for_real: Callable[[], Awaitable[T]]) -> T:
        records = self.turn.observed.get(look.key, [])
        own = (r for r in reversed(records) if r.branch == look.branch and r.nth <= look.nth)
        unlogged: dict[str, object] = {  # a first #f is not worth a line in the log
            "take-steering": None,
            "session-judge": self.turn.judge,
            "delegate-models": self.turn.delegates or None,
        }
        record = next(own, None)
        if record and record.nth == look.nth and look.key.startswith(_SLOW):
            await self._in_order(record, look.branch)
        if record is None and look.key in unlogged:
            record = ev.Observed(look.key, unlogged[look.key])
        record = record or next(iter(records), None)
        if record is None:
            if look.key.partition(" ")[0] not in _HARMLESS:
                await self._stall(Departure(f"calls ({look.key})"))
            record = self._seen_in_another_turn(look.key)
        if record is None:
            return await for_real()
        if record.error:
            raise NodwynError(record.value, kind=record.error)
        value: T = msgspec.convert(record.value, look.type)
        return value

    def _seen_in_another_turn(self, key: str) -> ev.Observed | None:
        found = [record for turn in self._turns for record in turn.observed.get(key, [])]
        earlier = [record for record in found if record.seq < self.turn.last_seq]
        return earlier[-1] if earlier else next(iter(found), None)

    async def _in_order(self, outcome: ev.Event, branch: str) -> None:
        if branch:  # the turn's own line has no sibling to wait for
            await self._wait(Waiter(outcome.seq))

    async def _stall(self, departure: Departure | None) -> NoReturn:
        """Wait for what ended this branch when it was recorded: a sibling's failure, or a stop."""
        await self._wait(Waiter(None, departure))
        raise AssertionError("only a waiter with an outcome is released")

    async def _wait(self, waiter: Waiter) -> None:
        self.waiters.append(waiter)
        try:
            await waiter.released.wait()
        finally:
            self.waiters.remove(waiter)
