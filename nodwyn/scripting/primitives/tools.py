"""Tools' descriptions and schemas."""

import functools
from typing import TYPE_CHECKING, Any

import msgspec

from nodwyn.errors import UsageError
from nodwyn.log.events import ToolSpec
from nodwyn.scripting.agent_tools import read_schema
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.text import clip

if TYPE_CHECKING:
    from jsonschema_rs import Validator

# Limit on the errors that schema-errors gives: the rest are left out.
MAX_SCHEMA_ERRORS = 10
# Limit on one of those errors, which can quote the value: it is clipped.
MAX_SCHEMA_ERROR_BYTES = 500

Described = dict[str, str] | None


@primitive(acts=True)
async def tool_spec(strategy: Strategy, /, name: str) -> Described:
    """The `name`, `description` and `schema` (JSON text) of a tool, as models are offered it; or
    #f if the session has no such tool."""
    await strategy.fix_prompt()
    return _described(strategy.specs, name)


@primitive(observes=Observes(repeatable=True))
async def built_in_tool(strategy: Strategy, observe: Observe, /, name: str) -> Described:
    """Like `tool-spec`, for a core or MCP tool as it is before the strategy changes or removes it.
    The tools are known from the time that `agent-tool-specs` is called."""
    return await observe.now(Described, lambda: _described(strategy.built_in, name), name)


@primitive()
async def schema_errors(schema: str, json: str) -> list[str]:
    """How the text JSON fails the JSON Schema in the text SCHEMA: a list of sentences, which is
    empty if it fits. A `$ref` can point only within the schema."""
    from jsonschema_rs import ValidationError

    validator = _validator(schema)
    try:
        errors: list[ValidationError] = list(validator.iter_errors(msgspec.json.decode(json)))
    except (ValueError, RecursionError) as error:
        return [f"it is not JSON: {error}"]
    return [_sentence(e.instance_path, e.message) for e in errors[:MAX_SCHEMA_ERRORS]]


def _described(specs: list[ToolSpec], name: str) -> Described:
    spec = next((spec for spec in specs if spec.name == name), None)
    if spec is None:
        return None
    schema = msgspec.json.encode(spec.parameters).decode()
    return {"name": name, "description": spec.description, "schema": schema}


@functools.lru_cache(maxsize=64)
def _validator(schema: str) -> "Validator":
    from jsonschema_rs import ValidationError, validator_for

    try:
        return validator_for(read_schema(schema, "schema-errors"), offline=True)
    except ValidationError as error:
        problem = _sentence(error.instance_path, error.message)
        raise UsageError(f"this is no JSON Schema: {problem}") from None


def _sentence(path: list[Any], message: str) -> str:
    place = f"`{'.'.join(map(str, path))}`: " if path else ""
    return clip(place + message, MAX_SCHEMA_ERROR_BYTES)
