"""A session does one thing at a time: a turn, a run, an evaluation, an attachment or a switch.

Messages and model choices that arrive meanwhile wait in the log, and are taken up in that gap.
"""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Literal, Self

import trio

from nodwyn.errors import Halt, NodwynError, Refused, UsageError
from nodwyn.interpreter.sources import Source
from nodwyn.journal import closing
from nodwyn.journal.journal import Item, Journal
from nodwyn.log import events as ev
from nodwyn.scripting.primitives.arguments import convert
from nodwyn.scripting.world import World
from nodwyn.services import Services
from nodwyn.session import attachments, lifecycle
from nodwyn.session.details import Details, details_of
from nodwyn.session.lifecycle import Options
from nodwyn.session.resources import Resources
from nodwyn.session.turn import Turn
from nodwyn.text import clip

__all__ = ["Options", "Session"]

# Limit on a message: it is refused.
MAX_MESSAGE_CHARS = 4_000_000
# Limit on messages queued in a session: the next is refused.
MAX_QUEUED_MESSAGES = 100
# Limit on an evaluation's value, as the log keeps it: its middle is left out.
MAX_VALUE_BYTES = 64 * 1024

Activity = Literal["a turn", "a run", "an evaluation", "an attachment", "a change"]


class Session:
    def __init__(self, resources: Resources, options: Options) -> None:
        self.resources = resources
        self.journal = resources.journal
        self.id = resources.journal.id
        self.repo = resources.repo
        self.strategy = resources.strategy
        self._options = options
        self._activity: Activity | None = None
        self._stop = trio.CancelScope()
        self._idle = trio.Event()
        self._held: Turn | None = None  # stepped by hand
        self._closed = False
        self._watch()
        self.use_environment(options.environment)
        resources.client_mcp = {server.name: server for server in options.mcp}

    @classmethod
    async def create(
        cls,
        services: Services,
        options: Options,
        world: World | None = None,
        *,
        logged: bool = True,
    ) -> Self:
        world = world or World(services)
        journal = Journal.stored_in(services.paths.sessions_dir, world.session_id(), logged=logged)
        repo = lifecycle.project_folder(options.repo)
        session = cls(Resources(world, journal, repo), options)
        async with session._opening():
            session.strategy.names = await lifecycle.start(session.resources, options)
            await session.strategy.reload()
            journal.keep_on_need = True
            if not options.deferred:
                journal.keep()
        return session

    @classmethod
    async def resume(
        cls, services: Services, session_id: str, options: Options, world: World | None = None
    ) -> Self:
        journal = Journal.stored_in(services.paths.sessions_dir, session_id)
        try:
            set_aside = await trio.to_thread.run_sync(journal.reopen)  # a long log takes a while
            repo = lifecycle.project_now(journal, options)
            session = cls(Resources(world or World(services), journal, repo), options)
        except BaseException:
            journal.close()
            raise
        async with session._opening():
            session.strategy.names = await lifecycle.resume(session.resources, options, set_aside)
            await session.strategy.reload()
        return session

    @property
    def busy(self) -> bool:
        return self._activity is not None

    @property
    def events(self) -> list[ev.Event]:
        return self.journal.events

    def details(self) -> Details:
        models, approvals = self.resources.models, self.resources.approvals
        running = self._activity == "a run"
        return details_of(self.journal, models, approvals, busy=self.busy, running=running)

    def listen(self, listener: Callable[[Item], object]) -> Callable[[], None]:
        """A `turn.end` with seq 0 is one that the log could not take."""
        return self.journal.listen(listener)

    def answer_of(self, end: ev.TurnEnd) -> str:
        reply = self.events[end.reply - 1] if end.reply else None
        return reply.content if isinstance(reply, ev.LlmResp) else end.answer or ""

    def send(
        self, text: str, mode: str = "queue", by: ev.Via = "local", device: str | None = None
    ) -> None:
        text = self._accept(text)
        if not self.busy:
            self._start_soon(self._begin("a turn", ev.UserMsg(text, by=by)))
        elif len(self.journal.state.queue) < MAX_QUEUED_MESSAGES:
            # A command is for the strategy to dispatch, so it always begins a turn.
            steer = mode == "steer" and text[0] != "/"
            self.journal.append(ev.UserQueued(text, steer, by, device))
        else:
            raise Refused(f"{MAX_QUEUED_MESSAGES} messages are queued; wait, or stop the turn")

    def start_run(self, text: str, until: str | None, no_sandbox: bool = False) -> None:
        """A turn that nobody watches: what --yes would not allow is declined."""
        self._start_soon(self._begin("a run", ev.UserMsg(self._accept(text)), until))
        approvals = self.resources.approvals
        approvals.ask, approvals.yes, approvals.no_sandbox = None, True, no_sandbox

    async def run_turn(self, text: str, until: str | None = None) -> ev.TurnEnd:
        return await self._play(self._begin("a turn", ev.UserMsg(self._accept(text)), until))

    async def idle(self) -> None:
        while self.busy:
            await self._idle.wait()

    def abort(self) -> None:
        self._stop.cancel()
        with contextlib.suppress(Halt):
            closing.drop_queue(self.journal)

    def unqueue(self, seq: int) -> None:
        if seq not in self.journal.state.queue:
            raise Refused("that message is no longer queued; it may have been sent")
        self.journal.append(ev.UserDropped([seq]))

    def answer(
        self, confirm: int, answer: ev.Answer, by: ev.Via = "local", reason: str | None = None
    ) -> None:
        reason = reason and self.resources.world.clean(reason)
        self.resources.confirms.answer(confirm, answer, by, reason)

    async def attach(
        self, name: str, data: bytes, *, confirmed: bool = False, by: ev.Via = "local"
    ) -> ev.Attach:
        async with self._doing("an attachment"):
            self._settle()
            return await attachments.attach(self.resources, name, data, confirmed=confirmed, by=by)

    async def detach(self, seq: int) -> None:
        async with self.changing():
            base = self.journal.conversation.base
            sent = any(isinstance(event, ev.UserMsg | ev.Eval) for event in self.events[seq:])
            if sent or seq not in [said.seq for said in base.attached]:
                raise Refused(
                    "that attachment is not waiting for a message; to take it back, rewind"
                )
            self.journal.append(ev.AttachRemoved(seq, ctx=base.id))

    async def evaluate(self, source: str, name: str = "eval", *, hold: bool = False) -> str | None:
        async with self._doing("an evaluation"):
            if self._held is None:
                self._settle()
                self._held = Turn(self.resources)
            turn, end = self._held, ev.TurnEnd("stopped")
            try:
                clean = self.resources.world.clean
                value = await turn.evaluate(Source(clean(name), clean(source)))
                end = ev.TurnEnd("done", value=value and clip(clean(value), MAX_VALUE_BYTES))
                return value
            except NodwynError as error:
                end = turn.failure(error)
                hold = hold and not isinstance(error, Halt)
                raise
            finally:
                if not hold or end.outcome == "stopped" or self.strategy.interpreter.broken:
                    self._held = None
                    turn.finish(end)

    def end_held_turn(self) -> None:
        if turn := self._held:
            self._held = None
            turn.finish(ev.TurnEnd("done"))

    async def set_model(self, choice: ev.Choice, by: ev.Via = "local") -> None:
        if self._activity in ("a turn", "an evaluation"):
            self.resources.models.queue(choice, by)
            return
        async with self.changing():
            await self.resources.models.switch(choice, by)

    def use_environment(self, environment: dict[str, str] | None) -> None:
        """Later commands get this in place of the daemon's own. It is never logged."""
        if environment is not None:
            self.resources.tool_setting.environment = environment

    def set_delegates(self, names: list[str]) -> None:
        lifecycle.set_delegates(self.resources, names)

    @contextlib.asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """Hold the session between turns. Messages that arrive meanwhile are queued."""
        async with self._doing("a change"):
            self._settle()
            yield

    async def reload(self) -> None:
        async with self.changing():
            await self.strategy.reload()

    def rewind_points(self) -> list[ev.UserMsg]:
        """The messages that the conversation can go back to, oldest first."""
        return list(self.journal.conversation.turns)

    def rewind(self, seq: int, by: ev.Via = "local") -> ev.UserMsg:
        """Go back to just before the user's message at `seq`. Call it inside `changing`."""
        taken = [point for point in self.rewind_points() if point.seq >= seq]
        if not taken or taken[0].seq != seq:
            raise UsageError(f"event {seq} is not one of your messages in this conversation")
        self.journal.append(ev.Rewind(seq, len(taken), by, ctx=self.journal.conversation.base.id))
        self.journal.sync()
        return taken[0]

    def names(self) -> list[str]:
        return self.strategy.interpreter.names()

    async def commands(self, *, fresh: bool = False) -> dict[str, str]:
        """`fresh` first takes up strategy files that have been saved, as the next turn would."""
        if fresh and not self.busy and not self._held:
            async with self.changing():
                await self.strategy.refresh()
        if self.strategy.interpreter.broken:
            return {}
        specs = await self.strategy.value_of("command-specs", "commands") or []
        return dict(convert(specs, list[tuple[str, str]], "command-specs"))

    async def loaded(self) -> list[str]:
        """Short phrases for a banner, such as "AGENTS.md" and "3 skills"."""
        if self.strategy.interpreter.broken:
            return []
        phrases = await self.strategy.value_of("loaded-summary", "commands") or []
        return list(map(self.resources.world.clean, convert(phrases, list[str], "loaded-summary")))

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with trio.CancelScope(shield=True):
            self._stop.cancel()
            await self.idle()
            self.end_held_turn()
            try:
                await self.resources.toolbox.aclose()
            finally:
                self.strategy.close()
                self.journal.close()

    @contextlib.asynccontextmanager
    async def _opening(self) -> AsyncIterator[None]:
        try:
            await self.resources.world.prepare()
            yield
        except BaseException:
            await self.close()
            raise

    def _accept(self, text: str) -> str:
        if not text.strip():
            raise UsageError("the message is empty; say what you want done")
        if len(text) > MAX_MESSAGE_CHARS:
            raise UsageError(
                f"the message is over {MAX_MESSAGE_CHARS:,} characters; "
                "save it as a file in the project, and name that"
            )
        self.resources.models.check_available()
        return self.resources.world.clean(text)

    def _watch(self) -> None:
        approvals, options = self.resources.approvals, self._options
        approvals.ask = self.resources.confirms.ask if options.attended else None
        approvals.yes, approvals.no_sandbox = options.yes, options.no_sandbox

    def _settle(self) -> None:
        self.end_held_turn()
        closing.recover(self.journal)

    def _check_free(self) -> None:
        if self._closed:
            raise Refused(f"session {self.id} is closed; resume it first")
        if self._activity:
            raise Refused(f"{self._activity} is under way; wait for it, or stop it", kind="busy")

    def _occupy(self, activity: Activity) -> None:
        self._activity, self._stop, self._idle = activity, trio.CancelScope(), trio.Event()

    def _begin(self, activity: Activity, message: ev.UserMsg, until: str | None = None) -> Turn:
        self._check_free()
        self._settle()
        self.resources.world.announce_mode(self.resources.approvals)
        message.ctx = self.journal.conversation.base.id
        message.until = until and self.resources.world.clean(until)
        self.journal.append(message)
        self._occupy(activity)
        return Turn(self.resources, message, until)

    def _start_soon(self, turn: Turn) -> None:
        self.resources.services.nursery.start_soon(self._play, turn)

    async def _play(self, turn: Turn) -> ev.TurnEnd:
        try:
            return await turn.answer(self._stop)
        finally:
            await self._release()

    @contextlib.asynccontextmanager
    async def _doing(self, activity: Activity) -> AsyncIterator[None]:
        self._check_free()
        self._occupy(activity)
        try:
            with self._stop as stop:
                yield
            if stop.cancelled_caught:
                raise Halt("stopped", kind="stopped")
        finally:
            await self._release()

    async def _release(self) -> None:
        """Take up what waited: a choice of model first, then the next message."""
        queue = self.journal.state.queue
        self._watch()
        try:
            try:
                if not self._closed and not self._held:
                    self._activity = "a turn"  # so that a further choice is queued too
                    await self.resources.models.apply_queued()
            finally:
                self._activity = None
                self._idle.set()
            if queue and not self._closed:
                queued = next(iter(queue.values()))
                message = ev.UserMsg(queued.text, queued=queued.seq, by=queued.by)
                self._start_soon(self._begin("a turn", message))
        except Halt as error:
            self.journal.publish(ev.Output(f"{error}\n"))
