"""An MCP tool's JSON Schema, without the valid forms that providers are known to refuse.

What is dropped only loosens it. The server still checks each call against its own.
"""

from typing import Any

Schema = dict[str, Any]

_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINATIONS, "not", "enum", "const", "if", "then", "else", "$schema", "$ref")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = (*_COMBINATIONS, "items", "prefixItems", "additionalProperties")


def portable(schema: Schema) -> Schema:
    """An object at the top, with the properties of each of its alternatives."""
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    wholes = [schema, _referred(schema, schema), *_parts(schema, "allOf")]
    properties: Schema = {}
    for part in [*wholes, *_parts(schema, "anyOf"), *_parts(schema, "oneOf")]:
        for name, value in _mapping(part.get("properties")).items():
            # Alternatives may each have their own value for it, as with a "kind".
            is_choice = name in properties and value != properties[name] and part not in wholes
            properties[name] = {"anyOf": [properties[name], value]} if is_choice else value
    lists = [part["required"] for part in wholes if isinstance(part.get("required"), list)]
    required = [name for name in properties if any(name in names for names in lists)]
    top.pop("required", None)
    top |= {"type": "object", "properties": properties}
    return _with_items(top | {"required": required} if required else top)


def _mapping(value: object) -> Schema:
    return value if isinstance(value, dict) else {}


def _referred(root: Schema, schema: Schema) -> Schema:
    """What `schema` refers to, else itself."""
    if not isinstance(reference := schema.get("$ref"), str):
        return schema
    for step in reference.split("/")[1:]:
        root = _mapping(root.get(step))
    return root


def _parts(root: Schema, key: str) -> list[Schema]:
    parts = root.get(key)
    return [_referred(root, _mapping(part)) for part in parts] if isinstance(parts, list) else []


def _with_items(schema: Schema) -> Schema:
    """Every array says what its items are, if only that they may be anything."""

    def inner(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(inner, value))
        return _with_items(value) if isinstance(value, dict) else value

    fixed = dict(schema)
    for key, value in schema.items():
        if key in _SCHEMAS:
            fixed[key] = inner(value)
        elif key in _NAMED_SCHEMAS:
            fixed[key] = {name: inner(part) for name, part in _mapping(value).items()}
    kind = schema.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        fixed.setdefault("items", {})
    return fixed
