"""json-parse and json-emit."""

import json

from nodwyn.errors import NodwynError
from nodwyn.interpreter.values import Pair, Symbol, Value, Vector, split_pair

_NULL = Symbol("null")


def parse(text: str) -> Value:
    try:
        return _from_json(json.loads(text, parse_constant=_refuse_constant))
    except RecursionError:
        raise NodwynError("this JSON is nested too deeply", kind="json") from None
    except ValueError as error:
        raise NodwynError(f"this is not JSON: {error}", kind="json") from None


def emit(value: Value) -> str:
    try:
        return json.dumps(
            _to_json(value), ensure_ascii=False, allow_nan=False, separators=(",", ":")
        )
    except (ValueError, RecursionError) as error:
        raise NodwynError(f"this value has no JSON form: {error}", kind="json") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _from_json(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _from_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return Vector([_from_json(item) for item in value])
    return _NULL if value is None else value


def _to_json(value: Value) -> Value:
    if isinstance(value, Symbol):
        return None if value == _NULL else str(value)
    if isinstance(value, str | int | float):
        return value
    if not isinstance(value, list):
        raise ValueError("a pair outside an alist" if isinstance(value, Pair) else repr(value))
    if isinstance(value, Vector) or not all(map(_is_entry, value)):
        return [_to_json(item) for item in value]
    members: dict[str, Value] = {}
    for key, item in filter(None, map(split_pair, value)):
        members.setdefault(str(key), _to_json(item))
    return members


def _is_entry(item: Value) -> bool:
    """("a" "b") is a row of strings, but (a "b") and ("a" . "b") are entries of an alist."""
    if isinstance(item, Pair):
        return isinstance(item.car, str)
    return type(item) is list and bool(item) and isinstance(item[0], Symbol)
