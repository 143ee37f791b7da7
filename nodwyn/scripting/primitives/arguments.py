"""Check Scheme values against Python types, and say what is wrong in Scheme's terms."""

import functools
import types
import typing
from typing import Any

import msgspec

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import Symbol, Value, as_dict
from nodwyn.text import did_you_mean

_SCHEME_WORDS = {
    "`str`": "a string",
    "`str | null`": "a string or #f",
    "`int`": "an integer",
    "`int | null`": "an integer or #f",
    "`float`": "a number",
    "`bool`": "a boolean",
    "`array`": "a list",
    "`bool | array`": "a list or a boolean",
    "`object`": "an alist",
    "`Opaque`": "a procedure, or another value that cannot leave Scheme",
    "`Pair`": "a pair",
    "`$.": "`",
    "Expected": "expected",
}


def convert(value: Value, kind: Any, who: str) -> Any:
    """An alist becomes a Struct or a dict, and #f is None wherever None is allowed."""
    if type(value) is kind:
        return value
    try:
        return msgspec.convert(_plain(value, kind), kind)
    except (msgspec.ValidationError, UsageError) as error:
        raise UsageError(f"{who}: {in_scheme_words(error)}") from None


def in_scheme_words(error: Exception) -> str:
    text = str(error)
    for word, ours in _SCHEME_WORDS.items():
        text = text.replace(word, ours)
    return text


def _plain(value: Any, kind: Any) -> Any:
    if kind is object or (kind is str and type(value) is str):
        return value
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is False and type(None) in arguments else _plain(value, arguments[0])
    if origin is dict:
        return {str(key): _plain(item, arguments[1]) for key, item in as_dict(value).items()}
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return _record(as_dict(value), kind)
    if isinstance(value, list):
        return [_plain(item, arguments[0] if origin is list else Any) for item in value]
    return str.__str__(value) if isinstance(value, Symbol) else value


def _record(given: dict[str, Value], kind: type[msgspec.Struct]) -> dict[str, Any]:
    fields = _fields(kind)
    if kind.__struct_config__.forbid_unknown_fields:
        for key in given.keys() - fields.keys():
            known = ", ".join(fields)
            raise UsageError(f"no option {key}{did_you_mean(key, fields)}; there are: {known}")
    return {key: _plain(given[key], fields[key]) for key in fields if key in given}


@functools.cache
def _fields(kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
