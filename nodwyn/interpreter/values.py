"""Scheme values as Python sees them.

Numbers, strings and booleans are themselves, a list is a list, and a bytevector is bytes.
On the way in, a dict becomes an alist with symbol keys, a tuple a list, and None is #f.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from nodwyn.errors import UsageError

# What a strategy passes is checked where it is used, so no narrower type would be true.
Value: TypeAlias = Any


class Symbol(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return f"Symbol({str(self)!r})"


class Vector(list[Value]):
    __slots__ = ()


class Record(dict[str, Value]):
    """An alist with a fixed set of keys: its own, and any that are `optional`. To ask `assoc-ref`
    for another is a mistake, and raises an error."""

    __slots__ = ("optional",)

    def __init__(self, fields: Mapping[str, Value], optional: tuple[str, ...] = ()) -> None:
        super().__init__(fields)
        self.optional = optional


class Pair:
    """A pair whose cdr is not a list."""

    __slots__ = __match_args__ = ("car", "cdr")

    def __init__(self, car: Value, cdr: Value) -> None:
        self.car = car
        self.cdr = cdr

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pair) and (self.car, self.cdr) == (other.car, other.cdr)

    def __repr__(self) -> str:
        return f"Pair({self.car!r}, {self.cdr!r})"


class Opaque:
    """A value with no Python form, such as a procedure or a character."""

    __slots__ = __match_args__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and self.text == other.text

    def __repr__(self) -> str:
        return self.text


UNSPECIFIED = Opaque("#<unspecified>")


def split_pair(value: Value) -> tuple[Value, Value] | None:
    """The car and cdr of a pair, or None for any other value."""
    if isinstance(value, Pair):
        return value.car, value.cdr
    if type(value) is list and value:
        return value[0], value[1:]
    return None


def as_dict(value: Value) -> dict[str, Value]:
    """Read an alist whose keys are symbols or strings. As in assq, a key's first entry counts."""
    entries: dict[str, Value] = {}
    for entry in value if type(value) is list else [None]:
        pair = split_pair(entry)
        if pair is None or not isinstance(pair[0], str):
            raise UsageError("expected an alist, such as '((key . value) (other . value))")
        entries.setdefault(str(pair[0]), pair[1])
    return entries
