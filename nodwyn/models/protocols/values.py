"""JSON from a server, which may be anything."""

import json
import math
from collections.abc import Callable
from typing import Any

# Limit on the nesting of JSON in a reply: the reply is dropped.
MAX_NESTING = 64
MAX_COUNT = 10**9


def parse(data: bytes) -> Any:
    """Unlike msgspec, this takes half a surrogate pair, whose other half may come later."""
    try:
        text = data.decode(errors="replace")
        return json.loads(text, strict=False, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _finite(number: str) -> float | None:
    """The log would give any other back as null."""
    return value if math.isfinite(value := float(number)) else None


def with_text(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    """The value with each of its strings changed. ValueError if it is nested too deeply."""
    if depth > MAX_NESTING:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return {change(key): with_text(item, change, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [with_text(item, change, depth + 1) for item in value]
    return change(value) if isinstance(value, str) else value


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_in(value: Any, key: str) -> str:
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, str) else ""


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def amount(value: Any) -> float | None:
    """A number that can be a count, a price or a wait."""
    return value if type(value) in (int, float) and 0 <= value <= MAX_COUNT else None


def count(*candidates: Any) -> int:
    """The first that is a count above zero, else zero."""
    for candidate in candidates:
        if found := amount(candidate):
            return int(found)
    return 0
