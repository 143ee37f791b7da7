"""A primitive's procedure is its whole declaration.

    @primitive(acts=True, observes=Observes(waits=True))
    async def some_name(models: ModelChoice, observe: Observe, /, name: str) -> int:

Before the `/` it names, by type, what it is to be handed: the Branch, `Observe`, or a part of the
session. After it come Scheme's arguments, which are checked against their types. The docstring is
its entry in the reference.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import Value
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.observation import Observation, Observes
from nodwyn.scripting.primitives.arguments import convert

T = TypeVar("T")
Procedure = TypeVar("Procedure", bound=Callable[..., Awaitable[Any]])


class Observe:
    """The way by which a primitive learns anything that the log does not already hold."""

    def __init__(self, branch: Branch, primitive: str, declared: Observes) -> None:
        self._branch = branch
        self._primitive = primitive
        self._declared = declared

    async def __call__(
        self, kind: Any, find_out: Callable[[], Awaitable[T]], subject: str = ""
    ) -> T:
        """`find_out` gives a `kind`, which must survive JSON. A test or a rerun may not call it."""
        observation = Observation(self._primitive, subject, self._declared, kind)
        return await self._branch.observe(observation, find_out)

    async def now(self, kind: Any, find_out: Callable[[], T], subject: str = "") -> T:
        """The same, for what takes no waiting."""

        async def at_once() -> T:
            return find_out()

        return await self(kind, at_once, subject)


class Primitive:
    def __init__(
        self, procedure: Callable[..., Awaitable[Any]], acts: bool, observes: Observes | None
    ) -> None:
        code, types = procedure.__code__, procedure.__annotations__
        names, handed = code.co_varnames[: code.co_argcount], code.co_posonlyargcount
        self.name = procedure.__name__.replace("_", "-")
        self.module = procedure.__module__
        self.acts = acts
        self.observes = observes
        self.needs: list[type] = [types[name] for name in names[:handed]]
        assert Branch not in map(types.get, names[handed:]), "what is handed goes before a /"
        assert (Observe in self.needs) == bool(observes), "Observe and observes= go together"
        self._procedure = procedure
        self.parameters = [(name.replace("_", "-"), types[name]) for name in names[handed:]]
        self.most = len(self.parameters)
        self.least = self.most - len(procedure.__defaults__ or ())

    @property
    def doc(self) -> str:
        return inspect.getdoc(self._procedure) or ""

    @property
    def signature(self) -> str:
        names = [name for name, _ in self.parameters]
        words = [self.name, *names[: self.least], *(f"[{name}" for name in names[self.least :])]
        return f"({' '.join(words)}{']' * (self.most - self.least)})"

    async def call(
        self, branch: Branch, resources: Mapping[type, object], args: list[Value]
    ) -> Value:
        if not self.least <= len(args) <= self.most:
            raise UsageError(f"{self.name} was given {len(args)} arguments; use {self.signature}")
        checked = [
            convert(value, kind, f"{self.name}: {name}")
            for value, (name, kind) in zip(args, self.parameters, strict=False)
        ]
        own: dict[type, object] = {Branch: branch}
        if self.observes:
            own[Observe] = Observe(branch, self.name, self.observes)
        handed = [own.get(need) or resources[need] for need in self.needs]
        result: Value = await self._procedure(*handed, *checked)
        return result


PRIMITIVES: dict[str, Primitive] = {}


def primitive(
    *, acts: bool = False, observes: Observes | None = None
) -> Callable[[Procedure], Procedure]:
    """Declare `some_name` as `(some-name ...)`. One that `acts` works only during a turn."""

    def declare(procedure: Procedure) -> Procedure:
        declared = Primitive(procedure, acts, observes)
        PRIMITIVES[declared.name] = declared
        return procedure

    return declare
