"""Find a strategy's mistakes without running it. Its macros are expanded, and nothing else runs."""

import re
from collections.abc import Iterator
from contextlib import closing

import nodwyn.scripting.primitives.table  # noqa: F401  (fills PRIMITIVES)
from nodwyn.interpreter.failures import SchemeError, lookalikes, unbound
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source, each_file, shipped_library
from nodwyn.interpreter.values import Symbol, Value
from nodwyn.scripting.docs import documented
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.workbench.check.arguments import Arguments, Known
from nodwyn.workbench.check.survey import Mention, NoHost, Problem, Survey
from nodwyn.workbench.testing.kit_host import Stage
from nodwyn.workbench.testing.runner import TEST_SUFFIX, kit_source

_NEARBY_LINES = 60
_SURELY_MEANT = 0.87  # a likeness: in a name of ten letters, one may be wrong or two swapped
_DEFINED = re.compile(r"^\(define \(?([^\s()]+)", re.MULTILINE)


async def check_source(
    source: Source, *, before: list[Source], model_names: set[str] | None
) -> list[str]:
    """The problems, as `file:line: message`. `before` has the user's files that load earlier.
    With `model_names` None, the names of models are not checked."""
    problems = await find_problems(source, before, Known(model_names))
    return [str(found) for found in problems if not found.warning]


def is_strategy(source: Source) -> bool:
    """Otherwise it is a test, or a part of nodwyn's own library."""
    return not _is_test(source) and all(source.text != file.text for file in shipped_library())


async def find_problems(source: Source, before: list[Source], known: Known) -> list[Problem]:
    primitives, library = list(PRIMITIVES), shipped_library()
    if _is_test(source):
        primitives, library, before = Stage.primitives(), [kit_source()], []
    with closing(await Interpreter.start(primitives, library, NoHost())) as interpreter:
        survey = Survey(interpreter)
        try:
            for file in [*before, source]:
                await survey.read(file)
        except SchemeError as error:  # a macro or a nesting that ran away
            return [Problem.of(error, source)]
        names = set(interpreter.names())
        found = [*survey.failures, *_unbound(survey, names, source), *_wrong_loop(survey)]
        calls = [call for call in survey.mentions["call"] if call.name in names]
        found += await _wrong_counts(calls, survey, interpreter)
    if is_strategy(source):
        arguments = Arguments(survey, library, known)
        found += [problem for call in calls for problem in arguments.problems(call)]
        found += _idle_definitions(survey, library, names)
    return sorted(set(found))


def _is_test(source: Source) -> bool:
    return source.name.endswith((TEST_SUFFIX, "testing/kit.scm"))


def _unbound(survey: Survey, names: set[str], source: Source) -> Iterator[Problem]:
    candidates = sorted(names | {local.name for local in survey.mentions["local"]})
    uses = [use for use in survey.mentions["use"] if use.name not in names]
    messages = {name: unbound(name, candidates) for name in {use.name for use in uses}}
    lines = {file.name: file.text.split("\n") for file in each_file([source])}
    for use in uses:
        yield Problem(use.file, _line_of(use.name, lines[use.file], use.line), messages[use.name])


def _wrong_loop(survey: Survey) -> Iterator[Problem]:
    for definition in survey.mentions["set"]:
        if definition.name == "agent-turn" and not _may_take(definition.values[0], 1):
            yield definition.problem("agent-turn must take 1 argument, the user's request")


def _idle_definitions(survey: Survey, library: list[Source], names: set[str]) -> Iterator[Problem]:
    """A definition that its file never uses was most likely meant to change the library."""
    open_names = {*documented(library), *PRIMITIVES}
    private = set(_DEFINED.findall("\n".join(file.text for file in library))) - open_names
    for definition in (one for one in survey.unused_definitions() if one.name in names):
        name = definition.name
        if name in private:
            message = f"the library's {name} is private, so this definition does not change it"
            yield definition.problem(message, warning=True)
        elif name not in open_names and (near := lookalikes(name, open_names, _SURELY_MEANT)):
            yield definition.problem(f"nothing uses {name} (did you mean {near[0]}?)")


async def _wrong_counts(
    calls: list[Mention], survey: Survey, interpreter: Interpreter
) -> list[Problem]:
    arities: dict[str, Value] = {name: [one.least, one.most] for name, one in PRIMITIVES.items()}
    for name in {call.name for call in calls} - arities.keys():
        arities[name] = await interpreter.run_job("arity", [Symbol(name)], NoHost())
    found = []
    for call in calls:
        name, count = call.name, len(call.values)
        assigned = survey.assigned.get(name, [])
        # A name that is given several values is in the clear if any of them would do.
        ranges = [*assigned, *filter(None, [arities[name]])]
        if ranges and not any(_may_take(each, count) for each in ranges):
            message = f"{name} takes {_describe_range(*ranges[0])}, but is given {count}"
            if name in PRIMITIVES and not assigned:
                message += f"; use {PRIMITIVES[name].signature}"
            found.append(call.problem(message))
    return found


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
