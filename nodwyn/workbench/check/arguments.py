"""Judge the constant arguments of calls: options, and the names of models, labels and tools."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct

from nodwyn.config.schema import CONTROL
from nodwyn.errors import UsageError
from nodwyn.interpreter.failures import lookalikes
from nodwyn.interpreter.sources import Source
from nodwyn.interpreter.values import Pair, Symbol, Value, as_dict
from nodwyn.log.events import MCP_MARK
from nodwyn.scripting.docs import documented
from nodwyn.scripting.primitives.arguments import convert
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.text import did_you_mean, letters_of
from nodwyn.workbench.check.survey import Mention, Problem, Survey

# What a first argument names, where the parameter's own name does not say it.
_FIRST_ARGUMENT = {
    **dict.fromkeys(["model-turn", "next-request", "model-info"], "model"),
    **dict.fromkeys(["context-tokens", "window-limits"], "model"),
    "model-names": "label",
    **dict.fromkeys(["call-tool", "use-tool", "wrap-tool!", "remove-tool!"], "tool"),
}
_COMPARISONS = ("equal?", "string=?", "member")
_LABEL_IN_LIBRARY = re.compile(r'\((?:model-for|model-names) "([^"]+)"')
_OPTION_IN_DOC = re.compile(r"`\(([\w-]+) ")


class Known(Struct):
    """The names that exist. Where one is None, such names are not checked."""

    models: set[str] | None = None
    labels: set[str] | None = None
    tools: set[str] | None = None


class Arguments:
    def __init__(self, survey: Survey, library: list[Source], known: Known) -> None:
        self._survey = survey
        self._known = known
        self._docs = documented(library)
        self._usual_labels = set(_LABEL_IN_LIBRARY.findall("".join(file.text for file in library)))
        self._request_options = dict(PRIMITIVES["model-turn"].parameters)["options"]

    def problems(self, call: Mention) -> Iterator[Problem]:
        if call.name in self._survey.assigned:
            return
        values = [self._survey.resolve(value) for value in call.values]
        if call.name in _COMPARISONS:
            yield from self._misspelt_tools(call, values)
        for (role, kind), value in zip(self._parameters(call.name), values, strict=False):
            if _has_comma(value):
                yield call.problem("a comma inside ' is not evaluated; start the list with `")
                continue
            try:
                if kind and type(value) in (list, str):
                    convert(value, kind, f"{call.name}: {role}")
                elif role == "options" and type(value) is list:
                    self._check_library_options(call.name, as_dict(value))
            except UsageError as error:
                yield call.problem(str(error))
                continue
            yield from self._unknown_names(call, role, value)

    def _parameters(self, name: str) -> list[tuple[str, Any]]:
        """The role of each, and its type if that is declared."""
        if name in PRIMITIVES:
            parameters = list(PRIMITIVES[name].parameters)
        else:
            signature = self._docs[name].signature if name in self._docs else ""
            parameters = [(role, None) for role in re.findall(r"[^\s()\[\]]+", signature)[1:]]
        if name in _FIRST_ARGUMENT:
            parameters[0] = _FIRST_ARGUMENT[name], parameters[0][1]
        return parameters

    def _check_library_options(self, name: str, options: dict[str, Value]) -> None:
        """They are those that its comment shows and, most often, also model-turn's."""
        own = _OPTION_IN_DOC.findall(self._docs[name].text)
        of_request = _OPTION_IN_DOC.findall(PRIMITIVES["model-turn"].doc)
        for key, value in options.items():
            if key in of_request:
                convert([Pair(key, value)], self._request_options, f"{name}: options")
            elif key not in own and (near := lookalikes(key, [*own, *of_request])):
                raise UsageError(f"{name}: no option {key} (did you mean {near[0]}?)")

    def _unknown_names(self, call: Mention, role: str, value: Value) -> Iterator[Problem]:
        if role == "options" and type(value) is list:
            with suppress(UsageError):
                for key, item in as_dict(value).items():
                    yield from self._unknown_names(call, key, item)
        elif role == "tools" and type(value) is list:
            for tool in value:
                yield from self._unknown_names(call, "tool", tool)
        elif type(value) is str and role == "model":
            yield from self._unknown_model(call, value)
        elif type(value) is str and role == "label":
            yield from self._unknown_label(call, value)
        elif type(value) is str and role == "tool":
            yield from self._unknown_tool(call, value)

    def _unknown_model(self, call: Mention, name: str) -> Iterator[Problem]:
        if self._known.models is not None and name not in (known := {*self._known.models, CONTROL}):
            yield call.problem(f'the config has no model "{name}"{did_you_mean(name, known)}')

    def _unknown_label(self, call: Mention, label: str) -> Iterator[Problem]:
        known = {*self._usual_labels, *(self._known.labels or ())}
        if label in known:
            return
        if near := lookalikes(label, known):
            yield call.problem(f'no model has the label "{label}" (did you mean {near[0]}?)')
        elif self._known.labels is not None:
            yield call.problem(f'no model in the config has the label "{label}"', warning=True)

    def _unknown_tool(self, call: Mention, name: str) -> Iterator[Problem]:
        """A check starts no MCP server, so it does not know their tools."""
        if self._tools and name not in self._tools and MCP_MARK not in name:
            listed = ", ".join(sorted(self._tools))
            yield call.problem(f'there is no tool "{name}"; there are: {listed}')

    def _misspelt_tools(self, call: Mention, values: list[Value]) -> Iterator[Problem]:
        """A hook that compares a call's name with "shell_exec" would never object."""
        tools = {letters_of(tool): tool for tool in self._tools if not tool.isalpha()}
        texts = [text for value in values for text in (value if type(value) is list else [value])]
        for text in texts:
            meant = tools.get(letters_of(text)) if isinstance(text, str) else None
            if meant and (meant != text or isinstance(text, Symbol)):
                yield call.problem(f'a tool\'s name is never {text}; write "{meant}"', warning=True)

    @cached_property
    def _tools(self) -> set[str]:
        """With the strategy's own, even those that it offers only at times."""
        calls = self._survey.mentions["call"]
        own = [call.values[0] for call in calls if call.name == "define-agent-tool" and call.values]
        own = [name for name in map(self._survey.resolve, own) if type(name) is str]
        return {*self._known.tools, *own} if self._known.tools else set()


def _has_comma(value: Value) -> bool:
    if isinstance(value, Pair):
        return _has_comma(value.car)
    if isinstance(value, Symbol):
        return value in ("unquote", "unquote-splicing")
    return type(value) is list and "quasiquote" not in value and any(map(_has_comma, value))
