"""What a file defines, uses and calls, as scheme/runtime/survey.scm finds it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from nodwyn.errors import Refused
from nodwyn.interpreter.failures import SchemeError, from_report
from nodwyn.interpreter.machine import Host, Interpreter
from nodwyn.interpreter.sources import Source
from nodwyn.interpreter.values import Symbol, Value, Vector


class Problem(NamedTuple):
    file: str
    line: int
    message: str
    warning: bool = False  # it may be meant, so it does not fail the check

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'warning: ' * self.warning}{self.message}"

    @classmethod
    def of(cls, error: SchemeError, source: Source) -> "Problem":
        file, _, line = error.place.rpartition(":")
        return cls(file or source.name, int(line or 1), error.message)


class Mention(NamedTuple):
    file: str
    line: int
    name: str
    values: list[Value]  # a call's arguments, or what a name is set to; False where not constant

    def problem(self, message: str, warning: bool = False) -> Problem:
        return Problem(self.file, self.line, message, warning)


class NoHost:
    async def call(self, name: str, args: list[Value], where: Callable[[], str]) -> Value:
        raise Refused(f"{name} cannot be called during a check")

    def display(self, text: str) -> None:
        pass

    def branches(self, count: int) -> AbstractContextManager[Sequence[Host]]:
        raise Refused("parallel cannot be called during a check")


class Survey:
    """Of the last file that was read, except for `assigned`."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self.mentions: defaultdict[str, list[Mention]] = defaultdict(list)  # use, local, call, set
        self.failures: list[Problem] = []
        # What all the files give to each name: (least most), a string, or False if unknown.
        self.assigned: dict[str, list[Value]] = {}

    async def read(self, source: Source) -> None:
        self.mentions.clear()
        self.failures.clear()
        for kind, *details in await self._interpreter.read("survey", source, NoHost()):
            if kind == "failed":
                error = from_report(details, self._interpreter.names)
                self.failures.append(Problem.of(error, source))
            else:
                (file, line), name, *values = details
                self.mentions[kind].append(Mention(file, line, str(name), values))
        for definition in self.mentions["set"]:
            self.assigned.setdefault(definition.name, []).append(definition.values[0])

    def unused_definitions(self) -> list[Mention]:
        uses = Counter(use.name for use in self.mentions["use"])
        uses.subtract(definition.name for definition in self.mentions["set"])
        return [definition for definition in self.mentions["set"] if uses[definition.name] <= 0]

    def resolve(self, argument: Value) -> Value:
        """A global variable that is given one string stands for it."""
        if isinstance(argument, Vector) and argument and isinstance(argument[0], Symbol):
            values = self.assigned.get(argument[0], [])
            return values[0] if len(values) == 1 and type(values[0]) is str else False
        return argument
