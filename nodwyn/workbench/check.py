"""Find a strategy's mistakes without running it. Its macros are expanded, and nothing else runs."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing

import nodwyn.scripting.primitives.table  # noqa: F401  (fills PRIMITIVES)
from nodwyn.errors import Refused
from nodwyn.interpreter.failures import SchemeError, from_report, unbound
from nodwyn.interpreter.machine import Host, Interpreter
from nodwyn.interpreter.sources import Source, shipped_library
from nodwyn.interpreter.values import Pair, Symbol, Value, Vector
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.text import did_you_mean
from nodwyn.workbench.testing.kit_host import Stage
from nodwyn.workbench.testing.runner import TEST_SUFFIX, kit_source

# The primitives whose first argument names a model. In the library, a parameter `model` does.
MODEL_PRIMITIVES = ["model-turn", "next-request", "model-info", "context-tokens", "window-limits"]
_NEARBY_LINES = 60
_PROCEDURE_HEADS = re.compile(r"^\(define \(([^()]+)\)", re.MULTILINE)


class _NoHost:
    async def call(self, name: str, args: list[Value], where: Callable[[], str]) -> Value:
        raise Refused(f"{name} cannot be called during a check")

    def display(self, text: str) -> None:
        pass

    def branches(self, count: int) -> AbstractContextManager[Sequence[Host]]:
        raise Refused("parallel cannot be called during a check")


async def check_source(
    source: Source, *, before: list[Source], model_names: set[str] | None
) -> list[str]:
    """The problems, as `file:line: message`. `before` has the user's files that load earlier.
    With `model_names` None, the names of models are not checked."""
    primitives, library = list(PRIMITIVES), shipped_library()
    if source.name.endswith((TEST_SUFFIX, "testing/kit.scm")):  # these see the test kit alone
        primitives, library, before, model_names = Stage.primitives(), [kit_source()], [], None
    with closing(await Interpreter.start(primitives, library, _NoHost())) as interpreter:
        checker = _Checker(interpreter, library, model_names)
        try:
            for earlier in before:
                await checker.survey(earlier)
            problems = await checker.problems(source)
        except SchemeError as error:  # a macro or a nesting that ran away
            return [f"{error.place or f'{source.name}:1'}: {error.message}"]
    return [f"{source.name}:{line}: {message}" for line, message in sorted(set(problems))]


class _Checker:
    """Judges the findings of scheme/runtime/survey.scm."""

    def __init__(
        self, interpreter: Interpreter, library: list[Source], model_names: set[str] | None
    ) -> None:
        self._interpreter = interpreter
        self._model_names = None if model_names is None else model_names | {"control"}
        # What the user's files give to each name: (least most), a string, or False if unknown.
        self._assigned: dict[str, list[Value]] = {}
        self._arities: dict[str, Value] = {
            name: [primitive.least, primitive.most] for name, primitive in PRIMITIVES.items()
        }
        self._model_position = dict.fromkeys(MODEL_PRIMITIVES, 0)
        for head in _PROCEDURE_HEADS.findall("\n".join(file.text for file in library)):
            name, *parameters = head.split()
            if "model" in parameters:
                self._model_position[name] = parameters.index("model")

    async def survey(self, source: Source) -> list[Value]:
        findings: list[Value] = await self._interpreter.run_job(
            "survey", [source.name, source.text], _NoHost()
        )
        for kind, *details in findings:
            if kind == "set":
                self._assigned.setdefault(details[1], []).append(details[2])
        return findings

    async def problems(self, source: Source) -> list[tuple[int, str]]:
        findings, lines = await self.survey(source), source.text.split("\n")
        names = self._interpreter.names()
        known = set(names)
        candidates = sorted(known | {found[2] for found in findings if found[0] == "local"})
        found: list[tuple[int, str]] = []
        messages: dict[str, str] = {}
        for kind, *details in findings:
            if kind == "failed":
                error = from_report(details, lambda: names)
                found.append((int(error.place.rpartition(":")[2] or 1), error.message))
                continue
            line, name, *arguments = details
            if kind == "use" and name not in known:
                messages[name] = messages.get(name) or unbound(name, candidates)
                found.append((_line_of(name, lines, line), messages[name]))
            elif kind == "set" and name == "agent-turn" and not _may_take(arguments[0], 1):
                found.append((line, "agent-turn must take 1 argument, the user's request"))
            elif kind == "call" and name in known:
                if message := await self._wrong_count(name, len(arguments)):
                    found.append((line, message))
                found += [(line, message) for message in self._unknown_models(name, arguments)]
        return found

    async def _wrong_count(self, name: str, count: int) -> str | None:
        if name not in self._arities:
            self._arities[name] = await self._interpreter.run_job("arity", [name], _NoHost())
        assigned = self._assigned.get(name, [])
        # A name that is given several values is in the clear if any of them would do.
        ranges = [*assigned, *filter(None, [self._arities[name]])]
        if not ranges or any(_may_take(each, count) for each in ranges):
            return None
        usage = f"; use {PRIMITIVES[name].signature}" if name in PRIMITIVES and not assigned else ""
        return f"{name} takes {_describe_range(*ranges[0])}, but is given {count}{usage}"

    def _unknown_models(self, name: str, arguments: list[Value]) -> Iterator[str]:
        if self._model_names is None or name in self._assigned:
            return
        named = []
        if (position := self._model_position.get(name)) is not None:
            named = arguments[position : position + 1]
        elif name == "sub-agent" and arguments and type(options := arguments[-1]) is list:
            named = [each.cdr for each in options if isinstance(each, Pair) and each.car == "model"]
        for model in map(self._resolve, named):
            if type(model) is str and model not in self._model_names:
                near = did_you_mean(model, self._model_names)
                yield f'the config has no model "{model}"{near}'

    def _resolve(self, argument: Value) -> Value:
        """A global variable that is given one value stands for that value."""
        if isinstance(argument, Vector) and argument and isinstance(argument[0], Symbol):
            values = self._assigned.get(argument[0], [])
            return values[0] if len(values) == 1 else None
        return argument


def _may_take(value: Value, count: int) -> bool:
    """Only a (least most) is known to be a procedure."""
    match value:
        case [least, most]:
            return bool(least <= count and (most is False or count <= most))
    return True


def _line_of(name: str, lines: list[str], start: int) -> int:
    """Chibi knows only the line on which the list around a name starts."""
    word = re.compile(rf"[^;]*(?<![^\s(,@]){re.escape(name)}(?![^\s)])")
    nearby = enumerate(lines[start - 1 : start + _NEARBY_LINES], start)
    return next((number for number, line in nearby if word.match(line)), start)


def _describe_range(least: int, most: int | bool) -> str:
    if most is not False and most > least:
        return f"{least} to {most} arguments"
    return f"{'at least ' * (most is False)}{least} argument{'s' * (least != 1)}"
