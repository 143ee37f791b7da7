"""JSON Schemas, in the forms that servers take."""

from typing import Any

from msgspec.json import encode

from nodwyn.models.protocols.values import dig, listed

# Limit on the depth of a tool's schema, for Ollama: deeper parts are sent without a type.
MAX_SCHEMA_DEPTH = 16
# Limit on the references in a tool's schema, for Ollama: later ones are sent as plain objects.
MAX_INLINED_REFERENCES = 200

_KEPT = ("type", "description", "enum", "required")
_DESCRIBED = (
    *("default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum"),
    *("exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
)


def reply_format(schema: dict[str, Any]) -> dict[str, Any]:
    """As OpenAI takes a reply's schema. It enforces only a strict one, and refuses as strict any
    that leaves a property optional or an object open."""
    return {"name": "reply", "schema": schema, "strict": _is_closed(schema)}


def _is_closed(value: Any) -> bool:
    if not isinstance(value, dict):
        return all(map(_is_closed, listed(value)))
    if "object" in (value.get("type"), *listed(value.get("type"))) and (
        value.get("additionalProperties") is not False
        or any(name not in listed(value.get("required")) for name in value.get("properties") or ())
    ):
        return False
    return all(map(_is_closed, value.values()))


def flattened(root: dict[str, Any]) -> dict[str, Any]:
    """A tool's schema, in the small subset that Ollama shows to a model.

    Ollama drops references, `oneOf` and limits without a word. Here references are inlined, and
    limits move into descriptions. The result is part of the stored request format.
    """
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
