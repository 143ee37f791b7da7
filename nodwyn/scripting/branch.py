"""One line of Scheme execution: where it stands in the tree of contexts, and what it has seen."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from random import Random
from typing import TypeVar

from msgspec import Struct, field, to_builtins

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.config.schema import Limits
from nodwyn.errors import Halt, NodwynError, UsageError
from nodwyn.journal import closing
from nodwyn.journal.budget import Budget
from nodwyn.journal.journal import Journal
from nodwyn.log.events import EgressCheck, Observed, Output, UserMsg
from nodwyn.scripting.observation import Observation
from nodwyn.scripting.world import World
from nodwyn.window.context import Context

T = TypeVar("T")

_NOTHING = (None, None)  # no error, and no value


class Job(Struct):
    """What a branch and those inside it work for: a turn, or else loading the strategy."""

    is_turn: bool = False
    message: UserMsg | None = None  # none for a turn that is stepped by hand
    until: str | None = None  # as it is run; the message has it redacted
    budget: Budget = field(default_factory=lambda: Budget(Limits()))
    is_traced: bool = False


class Branch:
    """`path` is empty for a turn's own line, and like `1.0/2.3` inside `parallel`."""

    def __init__(self, journal: Journal, world: World, job: Job, path: str = "") -> None:
        self.journal = journal
        self.job = job
        self.path = path
        self.clean = world.clean
        self.where: Callable[[], str] = str
        self.outer = self.context = journal.conversation.base
        self.workspace: Workspace | None = None  # the private copy that its tools work in
        self.random: Random | None = None
        self.steps = 0  # calls of a primitive, or of `parallel`
        self._world = world
        self._forks = 0
        self._times_asked: Counter[str] = Counter()
        self._seen: dict[str, tuple[str | None, object]] = {}

    def begin(self, context: Context) -> None:
        self.outer = self.context = context

    def display(self, text: str) -> None:
        self.journal.publish(Output(self.clean(text)))

    def record(self, check: EgressCheck) -> None:
        check.ctx = self.context.id
        self.journal.append(check)

    @contextmanager
    def fork(self, count: int) -> Iterator[list["Branch"]]:
        self.steps += 1
        self._forks += 1
        prefix = f"{self.path}/{self._forks}".lstrip("/")
        branches = [
            Branch(self.journal, self._world, self.job, f"{prefix}.{index}")
            for index in range(count)
        ]
        for branch in branches:
            branch.begin(self.context)
            branch.workspace = self.workspace
        try:
            yield branches
        finally:
            for branch in branches:
                if narrowed := branch.narrowed():
                    closing.fold(self.journal, narrowed[-1], "its branch ended")

    def narrowed(self) -> list[Context]:
        """The open contexts that this branch made, innermost first."""
        return list(self.context.lineage())[: self.context.depth - self.outer.depth]

    def writable_context(self, who: str) -> Context:
        """The current context, if a message or a reply may be added to it now."""
        if self.path and self.context is self.outer:
            raise UsageError(
                f"{who}: a branch of parallel must first open a context of its own; "
                "use sub-agent or narrow-context inside the thunk"
            )
        if waiting := self.context.waiting():
            raise UsageError(
                f"{who}: the call to {waiting[0].name} has no result yet; "
                "give each call one with run-calls, skip-tools or answer-call"
            )
        return self.context

    async def observe(self, observation: Observation, find_out: Callable[[], Awaitable[T]]) -> T:
        """Learn something from the world, and log it if it is news to this branch."""
        key = observation.key
        self._times_asked[key] += 1
        observation.branch, observation.nth = self.path, self._times_asked[key]
        try:
            value = await self._world.observe(observation, find_out)
        except NodwynError as error:
            if not isinstance(error, Halt):
                self._log(observation, error.kind, self.clean(str(error)))
            raise
        self._log(observation, None, value)
        return value

    def _log(self, observation: Observation, error: str | None, value: object) -> None:
        key, declared = observation.key, observation.declared
        if self._seen.get(key, declared.default and _NOTHING) != (error, value):
            self._seen[key] = (error, value)
            event = Observed(key, to_builtins(value), error, observation.nth, self.path)
            event.ctx = self.context.id
            if declared.shown:
                event.shown = (observation.primitive, observation.subject)
            self.journal.append(event)
