"""Join the tools that a strategy declares to the built-in ones, as models are offered them."""

import re
from typing import Any

import msgspec

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import Value
from nodwyn.log.events import ToolSpec
from nodwyn.scripting.primitives.arguments import convert


class _Declared(msgspec.Struct):
    name: str
    doc: str = ""
    params: list[list[Any]] | str = []  # the short form, or JSON Schema
    hidden: bool = False
    removed: bool = False


def offered_tools(built_in: list[ToolSpec], declared: Value) -> list[ToolSpec]:
    """`declared` is what `agent-tool-specs` gave. A tool takes the place of one with its name."""
    specs = {spec.name: spec for spec in built_in}
    for tool in convert(declared, list[_Declared], "define-agent-tool"):
        if tool.removed:
            specs.pop(tool.name, None)
        else:
            specs[tool.name] = _spec(tool)
    return list(specs.values())


def read_schema(text: str, who: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{who}: a schema is the text of one JSON object: {error}") from None


def _spec(tool: _Declared) -> ToolSpec:
    who = f"define-agent-tool {tool.name}"
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
        raise UsageError(f"{who}: servers refuse that name; use up to 64 letters, digits, - and _")
    params = tool.params
    schema = read_schema(params, who) if isinstance(params, str) else _short_form(params, who)
    if schema.get("type") != "object":
        raise UsageError(f'{who}: servers take only a schema whose "type" is "object"')
    return ToolSpec(tool.name, tool.doc, schema, tool.hidden, agent=True)


def _short_form(params: list[list[Any]], who: str) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    for param in params:
        if list(map(type, param[:3])) != [str, str, str]:  # from a redefined agent-tool-specs
            raise UsageError(f'{who}: write a parameter as ("name" "type" "doc"), all strings')
        name, kind, doc = param[:3]
        properties[name] = {"type": kind, "description": doc}
        if kind == "array":
            properties[name]["items"] = {}  # some servers refuse an array without it
    required = [param[0] for param in params if not any(param[3:])]
    return {"type": "object", "properties": properties, "required": required}
