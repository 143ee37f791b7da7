"""One turn: run some Scheme under a budget, and leave the log whole however that ends."""

import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from nodwyn.errors import Halt, ModelError, NodwynError, UsageError, first_cause
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.sources import Source
from nodwyn.interpreter.values import Symbol
from nodwyn.journal import closing
from nodwyn.journal.budget import Budget, spent
from nodwyn.log.events import Eval, TurnEnd, UserMsg
from nodwyn.scripting.branch import Job
from nodwyn.session.resources import Resources

_NOT_A_MISTAKE = (*ModelError.KINDS, "key", "egress", "refused", "sandbox", "stuck")
_MAYBE_A_MISTAKE = ("usage", "config")  # such as the name of a model, written in a strategy


class Turn:
    """Begun by a message, or by hand (no message), when it lasts over several evaluations."""

    def __init__(
        self, resources: Resources, message: UserMsg | None = None, until: str | None = None
    ) -> None:
        self.message = message
        self._resources = resources
        self._strategy = resources.strategy
        self._job = Job(True, message, until)
        self._host = resources.host(self._job)
        self._prepared = False

    async def answer(self, stop: trio.CancelScope) -> TurnEnd:
        """Hand the message to the strategy. Only cancellation from outside is raised."""
        assert self.message
        end = TurnEnd("stopped")
        try:
            with self._faults_as_errors(), stop:
                await self._prepare()
                with self._wall_limit():
                    await self._strategy.fix_prompt()
                    value = await self._strategy.interpreter.call(
                        self._entry_point(), [self.message.text], self._host
                    )
                end = TurnEnd("done")
                if isinstance(value, str) and not isinstance(value, Symbol):
                    end.answer = self._resources.world.clean(value)
        except NodwynError as error:
            end = self.failure(error)
        finally:
            end = self.finish(end)
        return end

    async def evaluate(self, source: Source) -> str | None:
        self._resources.journal.append(
            Eval(source.text, source.name, ctx=self._host.branch.context.id)
        )
        with self._faults_as_errors():
            await self._prepare()
            with self._wall_limit():
                return await self._strategy.interpreter.load(source, self._host)

    def failure(self, error: NodwynError) -> TurnEnd:
        is_limit = isinstance(error, Halt) and error.kind == "limit"
        text = self._resources.world.clean(self._wording(error))
        return TurnEnd("limit" if is_limit else "error", error=text, error_kind=error.kind)

    def finish(self, end: TurnEnd) -> TurnEnd:
        if end.outcome in ("stopped", "limit"):
            end.steps = self._host.branch.steps
        try:
            return closing.end_turn(self._resources.journal, end)
        except Halt as error:
            # Clients must still hear that it ended. The next turn closes it in the log.
            unlogged = self.failure(error)
            self._resources.journal.publish(unlogged)
            return unlogged

    def _wording(self, error: NodwynError) -> str:
        """A place and a trace help only with a mistake in Scheme that the user can fix."""
        if not isinstance(error, SchemeError):
            return str(error)
        in_own_file = any(file.name in str(error) for file in self._strategy.files)
        plain = error.kind in _NOT_A_MISTAKE or (error.kind in _MAYBE_A_MISTAKE and not in_own_file)
        return error.message if plain and self.message else str(error)

    async def _prepare(self) -> None:
        if not self._prepared:
            self._job.budget = Budget(self._resources.world.limits())
            self._resources.models.forget_sizes()
            await self._resources.world.prepare()
            await self._strategy.refresh()
            self._prepared = True

    def _entry_point(self) -> str:
        for name in ("handle-message", "agent-turn"):
            if self._strategy.interpreter.defines(name):
                return name
        raise UsageError("no strategy defines (agent-turn request); define it in init.scm")

    @contextmanager
    def _faults_as_errors(self) -> Iterator[None]:
        """A fault of ours must end this turn, not every session in the process."""
        try:
            yield
        except Exception as raised:
            if isinstance(error := first_cause(raised), NodwynError):
                raise error from error.__cause__
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = self._resources.world.clean(f"{error!r} at {place.filename}:{place.lineno}")
            raise Halt(f"a fault in nodwyn, please report it: {fault}", kind="internal") from error

    @contextmanager
    def _wall_limit(self) -> Iterator[None]:
        seconds = self._job.budget.limits.wall
        with trio.move_on_after(seconds or math.inf) as scope:
            yield
        if scope.cancelled_caught and seconds:
            raise spent("wall", seconds)
