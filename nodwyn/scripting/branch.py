"""One line of Scheme execution, and the host that serves its primitives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import to_builtins

from nodwyn.config.schema import Limits
from nodwyn.errors import Halt, NodwynError, UsageError
from nodwyn.interpreter.values import Value
from nodwyn.journal import closing
from nodwyn.journal.budget import Budget
from nodwyn.log.events import EgressCheck, Observed, Output
from nodwyn.models.profile import Profile
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.scripting.strategy import Strategy
from nodwyn.scripting.world import Look
from nodwyn.session.resources import Parts
from nodwyn.window.context import Context

if TYPE_CHECKING:
    from nodwyn.session.turn import Turn

T = TypeVar("T")


class Branch:
    """`path` is empty for a turn's own line, and like `1.0/2.3` inside `parallel`."""

    def __init__(self, parts: Parts, strategy: Strategy, path: str, turn: Turn | None) -> None:
        self.parts = parts
        self.journal = parts.journal
        self.strategy = strategy
        self.path = path
        self.open_turn = turn  # none while files load
        self.where: Callable[[], str] = str
        self.outer = self.context = parts.journal.conversation.base
        self._budget_while_loading = Budget(Limits())
        self.steps = 0  # calls of a primitive, or of `parallel`
        self._forks = 0
        self._looks: Counter[str] = Counter()
        self._seen: dict[str, tuple[str | None, object]] = {}

    def begin(self, context: Context) -> None:
        self.outer = self.context = context

    @property
    def turn(self) -> Turn:
        assert self.open_turn, "only primitives that act ask for the turn"
        return self.open_turn

    async def call(self, name: str, args: list[Value], where: Callable[[], str]) -> Value:
        primitive = PRIMITIVES[name]
        budget = self.open_turn.budget if self.open_turn else self._budget_while_loading
        self.steps += 1
        budget.before_host_call()
        if primitive.acts and not self.open_turn:
            raise UsageError(
                f"{name} works only during a turn, not while a file loads; "
                "call it from a procedure such as agent-turn"
            )
        self.where = where
        value = await primitive.call(self, args)
        if not self.path:
            self.parts.world.stepped(self.steps)
        return value

    def display(self, text: str) -> None:
        self.journal.publish(Output(self.parts.world.clean(text)))

    def record(self, check: EgressCheck) -> None:
        check.ctx = self.context.id
        self.journal.append(check)

    @contextmanager
    def branches(self, count: int) -> Iterator[list[Branch]]:
        self.steps += 1
        self._forks += 1
        prefix = f"{self.path}/{self._forks}".lstrip("/")
        branches = [
            Branch(self.parts, self.strategy, f"{prefix}.{index}", self.open_turn)
            for index in range(count)
        ]
        for branch in branches:
            branch.begin(self.context)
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

    async def profile(self, name: str) -> Profile:
        return await self.observe(f"model {name}", Profile, lambda: self.parts.models.profile(name))

    async def observe(self, key: str, kind: Any, look: Callable[[], Awaitable[T]]) -> T:
        """Look at the world, and log what was seen if it is news to this branch."""
        self._looks[key] += 1
        try:
            value = await self.parts.world.observe(
                Look(key, self.path, self._looks[key], kind), look
            )
        except NodwynError as error:
            if not isinstance(error, Halt):
                self._saw(key, error.kind, str(error))
            raise
        self._saw(key, None, value)
        return value

    async def glance(self, key: str, kind: Any, look: Callable[[], T]) -> T:
        """`observe`, for what takes no waiting."""

        async def at_once() -> T:
            return look()

        return await self.observe(key, kind, at_once)

    def _saw(self, key: str, error: str | None, value: object) -> None:
        if self._seen.get(key, (None, None)) != (error, value):
            self._seen[key] = (error, value)
            plain = to_builtins(value)
            nth, ctx = self._looks[key], self.context.id
            self.journal.append(Observed(key, plain, error, nth, self.path, ctx=ctx))
