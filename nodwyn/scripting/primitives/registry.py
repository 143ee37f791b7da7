"""A primitive's procedure is its declaration: checks, `describe` and the reference come from it."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import Value
from nodwyn.scripting.primitives.arguments import convert

if TYPE_CHECKING:
    from nodwyn.scripting.branch import Branch

Procedure = TypeVar("Procedure", bound=Callable[..., Awaitable[Any]])


class Primitive:
    def __init__(self, name: str, procedure: Callable[..., Awaitable[Any]], *, acts: bool) -> None:
        code = procedure.__code__
        self.name = name
        self.acts = acts  # so it needs a turn
        self._procedure = procedure
        self._parameters = [
            (parameter.replace("_", "-"), procedure.__annotations__[parameter])
            for parameter in code.co_varnames[1 : code.co_argcount]
        ]
        self.most = len(self._parameters)
        self.least = self.most - len(procedure.__defaults__ or ())

    @property
    def doc(self) -> str:
        return inspect.getdoc(self._procedure) or ""

    @property
    def signature(self) -> str:
        names = [name for name, _ in self._parameters]
        words = [self.name, *names[: self.least], *(f"[{name}" for name in names[self.least :])]
        return f"({' '.join(words)}{']' * (self.most - self.least)})"

    async def call(self, branch: Branch, args: list[Value]) -> Value:
        if not self.least <= len(args) <= self.most:
            raise UsageError(f"{self.name} was given {len(args)} arguments; use {self.signature}")
        checked = [
            convert(value, kind, f"{self.name}: {name}")
            for value, (name, kind) in zip(args, self._parameters, strict=False)
        ]
        result: Value = await self._procedure(branch, *checked)
        return result


PRIMITIVES: dict[str, Primitive] = {}


def primitive(*, acts: bool = False) -> Callable[[Procedure], Procedure]:
    """Declare `async def some_name(branch, ...)` as `(some-name ...)`."""

    def declare(procedure: Procedure) -> Procedure:
        name = procedure.__name__.replace("_", "-")
        PRIMITIVES[name] = Primitive(name, procedure, acts=acts)
        return procedure

    return declare
