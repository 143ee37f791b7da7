"""Run a strategy on the real core against a recorded session, and find where it first differs."""

import contextlib
import copy
from pathlib import Path

import trio
import trio.testing
from msgspec import Struct

from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError
from nodwyn.interpreter.sources import Source
from nodwyn.log import events as ev
from nodwyn.session.replay import reading, rebuild
from nodwyn.session.services import open_services
from nodwyn.session.session import Options, Session
from nodwyn.workbench.recorded_world import Departure, Files, OfflineCatalog, RecordedWorld
from nodwyn.workbench.recording import RecordedTurn, each_turn
from nodwyn.workbench.request_diff import request_diff

SPIN_SECONDS = 1


class Verdict(Struct):
    matched: int  # requests that were the same
    difference: str | None = None  # a sentence
    seq: int | None = None  # of the recorded request that differs
    where: str = ""  # the Scheme that made the new one
    diff: str = ""

    def __str__(self) -> str:
        count = f"{self.matched} request{'s' * (self.matched != 1)}"
        if self.difference is None:
            return f"same ({count})"
        lines = [f"differs after {count} the same: {self.difference}", self.where, self.diff]
        return "\n".join(filter(None, lines))


def recorded_files(strategy: ev.SessionStrategy | None) -> list[Source]:
    return [Source(file.name, file.text) for file in strategy.files] if strategy else []


async def rerun(paths: Paths, events: list[ev.Event], blobs: Path, files: Files) -> Verdict:
    """`files` gives the user's strategy files, for a turn that ran the given ones."""
    with reading(events):
        turns = list(each_turn(events))
    if not turns:
        return Verdict(0)
    async with open_services(paths) as services:
        services.catalog = OfflineCatalog(services.door)
        world = RecordedWorld(services, turns, files)
        turns[0].reloaded = False  # opening loads it
        session = await Session.create(services, Options(attended=False), world, logged=False)
        session.journal.blobs.folder = blobs
        try:
            for turn in turns:
                if verdict := await _Rerun(session, world, turn, events).play():
                    return verdict
        finally:
            await session.close()
    return Verdict(world.matched)


class _Rerun:
    """Of one turn."""

    def __init__(
        self, session: Session, world: RecordedWorld, turn: RecordedTurn, events: list[ev.Event]
    ) -> None:
        self._session = session
        self._world = world
        self._turn = world.turn = turn
        self._events = events
        self._departure: Departure | None = None
        self._stalled = False

    async def play(self) -> Verdict | None:
        self._catch_up()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._hand_over_in_order)
            end = await self._open()
            nursery.cancel_scope.cancel()
        verdict = self._judge(end)
        if self._turn.cut_short and not verdict:
            # The strategy may have gone a step further before it waited than it did then.
            self._session.journal.restore(self._events[: self._turn.last_seq])
            self._session.strategy.prompt_fixed &= bool(self._turn.outcomes)
        return verdict

    def _catch_up(self) -> None:
        journal = self._session.journal
        self._session.strategy.stale |= self._turn.reloaded
        for event in self._turn.before:
            if isinstance(event, ev.SessionResume):
                self._session.parts.shapes.clear()
            elif isinstance(event, ev.Attach | ev.HarnessMsg):
                again = copy.copy(event)
                again.ctx = journal.conversation.base.id
                journal.append(again)

    async def _open(self) -> ev.TurnEnd | None:
        for opener in self._turn.openers:
            if isinstance(opener, ev.UserMsg):
                return await self._session.run_turn(opener.text, opener.until)
            if opener.name and not self._stalled:
                with contextlib.suppress(NodwynError):  # as at the REPL
                    await self._session.evaluate(opener.source, opener.name, hold=True)
        self._session.end_held_turn()
        return None

    async def _hand_over_in_order(self) -> None:
        waiters, began = self._world.waiters, trio.current_time()
        while True:
            await trio.testing.wait_all_tasks_blocked()
            if not waiters or self._session.strategy.interpreter.running:
                await trio.sleep(0.002)
                overdue = trio.current_time() - began > SPIN_SECONDS
                if overdue and self._turn.cut_short and not self._turn.first_unasked():
                    self._stall()  # it may be in the endless loop that the user stopped
            elif ready := [waiter for waiter in waiters if waiter.seq]:
                min(ready, key=lambda waiter: waiter.seq or 0).released.set()
            else:
                self._stall()

    def _stall(self) -> None:
        self._departure = next((w.departure for w in self._world.waiters if w.departure), None)
        self._stalled = True
        self._session.abort()

    def _judge(self, end: ev.TurnEnd | None) -> Verdict | None:
        turn, departure, matched = self._turn, self._departure, self._world.matched
        recorded = turn.first_unasked(departure.branch if departure else None)
        if turn.cut_short and not recorded:
            return None
        if departure and departure.body and recorded:
            before = rebuild(self._events, recorded.seq, self._session.journal.blobs.folder)
            diff = request_diff(before, departure.body)
            return Verdict(matched, f"request {recorded.seq}", recorded.seq, departure.where, diff)
        if departure:
            sentence = f"the strategy {departure.what}, which the recorded turn did not"
            return Verdict(matched, sentence, recorded.seq if recorded else None, departure.where)
        failure = f"; it failed with: {end.error}" if end and end.error else ""
        if recorded:
            sentence = f"the strategy does not make request {recorded.seq} (to {recorded.name})"
            return Verdict(matched, sentence + failure, recorded.seq)
        if self._stalled:
            return Verdict(matched, "the strategy waits for work that was cancelled when recorded")
        if failure and turn.end and turn.end.outcome == "done":
            return Verdict(
                matched, f"the turn that ends at event {turn.last_seq} was done{failure}"
            )
        return None
