"""Read the tools that a strategy declares into the specs that models are offered."""

import re
from typing import Any

import msgspec

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import Value
from nodwyn.log.events import ToolSpec
from nodwyn.scripting.primitives.arguments import convert

_TYPES = ("string", "integer", "number", "boolean", "array", "object")


class _Declared(msgspec.Struct):
    name: str
    doc: str
    params: list[list[Any]]
    hidden: bool = False


def read_specs(value: Value) -> list[ToolSpec]:
    return [_spec(tool) for tool in convert(value, list[_Declared], "define-agent-tool")]


def _spec(tool: _Declared) -> ToolSpec:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
        raise UsageError(
            f"define-agent-tool: servers refuse the name {tool.name!r}; "
            "use up to 64 letters, digits, - and _"
        )
    properties: dict[str, Any] = {}
    required = []
    for param in tool.params:
        match param:
            case [str(name), str(kind), str(doc), *optional] if kind in _TYPES:
                properties[name] = {"type": kind, "description": doc}
                if kind == "array":
                    properties[name]["items"] = {}  # some servers refuse an array without it
                if not any(optional):
                    required.append(name)
            case _:
                raise UsageError(
                    f'define-agent-tool {tool.name}: write a parameter as ("name" "string" '
                    f'"What it is for"), with one of the types {", ".join(_TYPES)}'
                )
    schema = {"type": "object", "properties": properties, "required": required}
    return ToolSpec(tool.name, tool.doc, schema, tool.hidden, agent=True)
