"""Run a strategy on the real core against a recorded session, and find where it first differs."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import trio
import trio.testing
from msgspec import Struct
from msgspec.structs import replace

from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError
from nodwyn.interpreter.sources import Source
from nodwyn.log import events as ev
from nodwyn.log.codec import reading
from nodwyn.models.replay import rebuild
from nodwyn.scripting.sources import from_logged
from nodwyn.services import open_services
from nodwyn.session.session import Options, Session
from nodwyn.text import clip
from nodwyn.window.context import Context
from nodwyn.window.entries import Said
from nodwyn.workbench.rerun.recorded_world import (
    AFTER_ALL,
    Difference,
    Files,
    OfflineCatalog,
    RecordedWorld,
)
from nodwyn.workbench.rerun.recording import RecordedTurn, each_turn
from nodwyn.workbench.rerun.request_diff import request_diff

SPIN_SECONDS = 1
POLL_SECONDS = 0.002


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
        earlier = f" after {count}" if self.matched else ""
        lines = [f"differs{earlier}: {self.difference}", self.where, self.diff]
        return "\n".join(filter(None, lines))


def recorded_files(strategy: ev.SessionStrategy | None) -> list[Source]:
    return [from_logged(file) for file in strategy.files] if strategy else []


async def rerun(paths: Paths, events: list[ev.Event], blobs: Path, files: Files) -> Verdict:
    """`files` gives the user's strategy files, for a turn that ran the given ones."""
    with reading(events) as in_order:
        turns = list(each_turn(in_order))
    if not turns:
        return Verdict(0)
    async with open_services(paths, OfflineCatalog) as services:
        world = RecordedWorld(services, turns, files)
        turns[0].reloaded = False  # opening loads it
        session = await Session.create(services, Options(attended=False), world, logged=False)
        session.journal.blobs.folder = blobs
        try:
            for turn in turns:
                again = _Rerun(session, world, turn, events)
                verdict = await again.play()
                if not verdict and turn.cut_short and turn is not turns[-1]:
                    verdict = again.rewind()
                if verdict:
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
        self._had_prompt = session.strategy.prompt_fixed and not turn.reloaded
        self._difference: Difference | None = None
        self._stalled = False

    async def play(self) -> Verdict | None:
        self._catch_up()
        end, leave = None, self._session.listen(self._cross_off)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._hand_over_in_order)
            for opener in self._turn.openers:
                if self._turn.cut_short and opener is self._turn.openers[-1]:
                    nursery.start_soon(self._stop_an_endless_loop)
                end = await self._open(opener)
            self._session.end_held_turn()
            nursery.cancel_scope.cancel()
        leave()
        return self._judge(end)

    def rewind(self) -> Verdict | None:
        """Go on from where the turn was cut short, which the strategy may have run past."""
        journal, strategy = self._session.journal, self._session.strategy
        own_prompt = journal.conversation.prompt
        journal.restore(self._events[: self._turn.last_seq])
        journal.state.queue.clear()  # what waited is in the recording's later turns
        journal.state.queued_choice = None
        strategy.prompt_fixed &= self._had_prompt or self._turn.prompted
        if strategy.prompt_fixed and own_prompt:
            journal.append(replace(own_prompt.event))
        # No request of this turn may have shown these, but the next turn's will.
        for seq, text in _written_since(journal.conversation.base, self._turn.openers[0].seq):
            if text in self._turn.unwritten:
                sentence = f"the strategy does not write event {seq}: {clip(text, 300)}"
                return Verdict(self._world.matched, sentence, seq)
        return None

    def _catch_up(self) -> None:
        journal = self._session.journal
        self._session.strategy.stale |= self._turn.reloaded
        removed = {e.attach for e in self._turn.before if isinstance(e, ev.AttachRemoved)}
        for event in (event for event in self._turn.before if event.seq not in removed):
            if isinstance(event, ev.SessionResume):
                self._session.resources.requester.adjustments.clear()
            elif isinstance(event, ev.Attach | ev.HarnessMsg | ev.Rewind):
                journal.append(replace(event, ctx=journal.conversation.base.id))

    def _cross_off(self, item: object) -> None:
        if isinstance(item, ev.UserMsg | ev.HarnessMsg | ev.ToolResult):
            self._turn.unwritten.discard(item.text)

    async def _open(self, opener: ev.UserMsg | ev.Eval) -> ev.TurnEnd | None:
        if isinstance(opener, ev.UserMsg):
            return await self._session.run_turn(opener.text, opener.until)
        if opener.name and not self._stalled:
            with contextlib.suppress(NodwynError):  # as at the REPL
                await self._session.evaluate(opener.source, opener.name, hold=True)
        return None

    async def _hand_over_in_order(self) -> None:
        waiters, threads = self._world.waiters, trio.to_thread.current_default_thread_limiter()
        while True:
            await trio.testing.wait_all_tasks_blocked()
            if not waiters or self._session.strategy.interpreter.running or threads.borrowed_tokens:
                await trio.sleep(POLL_SECONDS)
                continue
            due = min((w for w in waiters if w.seq), key=lambda w: w.seq or 0, default=None)
            if due and (due.seq != AFTER_ALL or not self._has_run_its_course()):
                due.released.set()
            else:
                self._stall()

    def _has_run_its_course(self) -> bool:
        differs = any(waiter.difference for waiter in self._world.waiters)
        return differs or (self._turn.cut_short and not self._turn.first_unasked())

    async def _stop_an_endless_loop(self) -> None:
        """Once all that was recorded has been asked, and the strategy has had time to settle."""
        while self._turn.first_unasked():
            await trio.sleep(SPIN_SECONDS)
        began = time.process_time()  # not the clock, or a busy machine would look like a loop
        while time.process_time() - began < SPIN_SECONDS:
            await trio.sleep(SPIN_SECONDS / 10)
        self._stall()

    def _stall(self) -> None:
        if not self._stalled:
            self._difference = next(
                (w.difference for w in self._world.waiters if w.difference), None
            )
        self._stalled = True
        self._session.abort()

    def _judge(self, end: ev.TurnEnd | None) -> Verdict | None:
        turn, matched = self._turn, self._world.matched
        difference = next(iter(self._world.changed), self._difference)
        recorded = (difference and difference.instead_of) or turn.first_unasked()
        if turn.cut_short and not recorded:
            return None
        if difference and difference.body and difference.shape and recorded:
            sentence = f"the request at event {recorded.seq} has changed"
            was, now = recorded.shape, difference.shape
            if now.url != was.url:
                sentence += f": it went to {was.url}, and now goes to {now.url}"
            before = rebuild(self._events, recorded.seq, self._session.journal.blobs.folder)
            providers = (was.provider, now.provider)
            diff = (
                request_diff(before, difference.body, providers)
                if before != difference.body
                else ""
            )
            return Verdict(matched, sentence, recorded.seq, difference.where, diff)
        if difference:
            sentence = f"the strategy {difference.what}, which the recorded turn did not"
            return Verdict(matched, sentence, recorded.seq if recorded else None, difference.where)
        failure = f"; it failed with: {end.error}" if end and end.error else ""
        if recorded:
            sentence = (
                f"the strategy does not ask {recorded.name}, as it did at event {recorded.seq}"
            )
            return Verdict(matched, sentence + failure, recorded.seq)
        if made := turn.first_uncalled():
            sentence = f"the strategy does not call {made.call.name}, as it did at event {made.seq}"
            return Verdict(matched, sentence + failure, made.seq)
        if self._stalled:
            return Verdict(matched, "the strategy waits for work that was cancelled when recorded")
        if failure and turn.end and turn.end.outcome == "done":
            return Verdict(
                matched, f"the turn that ends at event {turn.last_seq} was done{failure}"
            )
        return None


def _written_since(context: Context, seq: int) -> Iterator[tuple[int, str]]:
    """The messages and the answers to calls that stayed in the conversation."""
    for entry in context.entries:
        if isinstance(entry, Said):
            if entry.seq > seq and entry.text:
                yield entry.seq, entry.text
        elif entry.reply.seq > seq:
            yield from ((r.seq, r.text) for r in entry.results if r and r.status == "answered")
