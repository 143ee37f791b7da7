"""What servers have refused in this session, so that no later request repeats it."""

import re
from collections import defaultdict

from nodwyn.errors import ModelError
from nodwyn.log.events import MCP_MARK, Shape, ToolSpec
from nodwyn.models.protocols.table import protocol_for

Origin = tuple[str, str]  # an endpoint and a model

_TOOL_AT = r"function_declarations\[([0-9]{1,5})\]|\btools[.\[]([0-9]{1,5})(?![0-9]|\]\.function_d)"
_TOO_MANY = r"(?i)too (long|many)|maximum|at most|more than|exceed"
_CHOOSING = "`tools` in an [mcp.NAME] table chooses which MCP tools are offered."


class Adjustments:
    def __init__(self) -> None:
        self._refusals: dict[Origin, list[tuple[Shape, ModelError]]] = defaultdict(list)
        self._tools: dict[Origin, set[str]] = defaultdict(set)

    def clear(self) -> None:
        self._refusals.clear()
        self._tools.clear()

    def shape(self, shape: Shape) -> Shape:
        """A refusal applies again where the values refused are the same."""
        for refused, error in self._refusals.get(_origin(shape), ()):
            if adjusted := protocol_for(shape.provider).adjust(shape, error):
                before, after = shape.params, adjusted[0].params
                changed = (key for key in before | after if before.get(key) != after.get(key))
                if all(before.get(key) == refused.params.get(key) for key in changed):
                    shape = adjusted[0]
        return shape

    def refused_tools(self, shape: Shape) -> set[str]:
        return self._tools.get(_origin(shape), set())

    def learn(self, shape: Shape, tools: list[ToolSpec], error: ModelError) -> str | None:
        """A sentence for the user, if the next request can do without what was refused."""
        if error.kind == "request" and (found := _tools_to_drop(tools, error.complaint)):
            self._tools[_origin(shape)].update(found[0])
            return f"{shape.model} {found[1]}"
        if adjusted := protocol_for(shape.provider).adjust(shape, error):
            self._refusals[_origin(shape)].append((shape, error))
            return adjusted[1]
        return None


def _origin(shape: Shape) -> Origin:
    return shape.url, shape.model


def _tools_to_drop(tools: list[ToolSpec], complaint: str) -> tuple[list[str], str] | None:
    """The built-in tools always stay: without them, an error says more than a session would."""
    from_mcp = [tool.name for tool in tools if MCP_MARK in tool.name and not tool.agent]
    optional = from_mcp + [tool.name for tool in tools if tool.agent]
    named = [name for name in optional if re.search(f"['\"`]{re.escape(name)}['\"`]", complaint)]
    if place := re.search(_TOOL_AT, complaint):
        named = [tool.name for tool in tools[int(place[1] or place[2]) :][:1]]
    if named and (place or "schema" in complaint.lower()):
        if named[0] not in optional:
            return None
        return named[:1], f"refused the tool {named[0]}, so it is left out: {complaint}"
    if re.search(r"(?i)\b(tools|functions?)\b", complaint) and re.search(_TOO_MANY, complaint):
        numbers = map(int, re.findall(r"\b[0-9]{1,5}\b", complaint))
        most = max((n for n in numbers if len(tools) - len(from_mcp) <= n < len(tools)), default=0)
        if most:
            surplus = from_mcp[most - len(tools) :]
            left_out = f"the MCP tools from {surplus[0]} on ({len(surplus)}) are left out"
            return surplus, f"takes {most} tools at most, so {left_out}. {_CHOOSING}"
    return None
