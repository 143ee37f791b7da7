"""A tool's JSON Schema, in the small subset that Ollama shows to a model.

Ollama drops references, `oneOf` and limits without a word. Here references are inlined, and
limits move into descriptions. The result is part of the stored request format.
"""

from typing import Any

from msgspec.json import encode

from nodwyn.models.protocols.values import dig, listed

MAX_SCHEMA_DEPTH = 16
MAX_INLINED_REFERENCES = 200

_KEPT = ("type", "description", "enum", "required")
_DESCRIBED = (
    *("default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum"),
    *("exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
)


def flattened(root: dict[str, Any]) -> dict[str, Any]:
    inlined = 0

    def flatten(schema: Any, within: tuple[str, ...], depth: int) -> dict[str, Any]:
        nonlocal inlined
        if not isinstance(schema, dict) or depth > MAX_SCHEMA_DEPTH:
            return {}
        flat: dict[str, Any] = {}
        if isinstance(ref := schema.get("$ref"), str):
            inlined += 1
            if ref in within or inlined > MAX_INLINED_REFERENCES:
                flat = {"type": "object"}
            else:
                flat = flatten(dig(root, *ref.split("/")[1:]), (*within, ref), depth + 1)
        for part in listed(schema.get("allOf")):
            _merge(flat, flatten(part, within, depth + 1))
        own = {key: value for key, value in schema.items() if key in _KEPT}
        if "const" in schema:
            own["enum"] = [schema["const"]]
        if isinstance(properties := schema.get("properties"), dict):
            own["properties"] = {k: flatten(v, within, depth + 1) for k, v in properties.items()}
        if "items" in schema:
            own["items"] = flatten(schema["items"], within, depth + 1)
        if choices := listed(schema.get("anyOf")) + listed(schema.get("oneOf")):
            own["anyOf"] = [flatten(choice, within, depth + 1) for choice in choices]
        _merge(flat, own)
        limits = [f"{k} {encode(schema[k]).decode()}" for k in _DESCRIBED if k in schema]
        if limits:
            flat["description"] = f"{flat.get('description', '')} ({', '.join(limits)})".lstrip()
        return flat

    return flatten(root, ("#",), 0)


def _merge(schema: dict[str, Any], more: dict[str, Any]) -> None:
    for key, value in more.items():
        if key == "properties":
            value = schema.get(key, {}) | value
        elif key == "required":
            value = listed(schema.get(key)) + listed(value)
        schema[key] = value
