"""Values as bytes, so that a whole message crosses the bridge in one call.

A value is a program for a stack machine. Each step is a tag, a 64-bit number and maybe bytes:

    i  f  t  u    an integer; a float's bits; a boolean; the unspecified value
    s  y  b  o    that many bytes: a string, a symbol, a bytevector, an opaque value's text
    n             a large integer: the magnitude's bytes, with their count carrying the sign
    l  v  d       that many values off the stack: a list; a vector; a list whose tail is on top
    r             a Record: the alist, and on top a vector of its optional keys

native/wire.c is the other end.
"""

from collections.abc import Mapping
from functools import cache
from math import inf
from struct import Struct

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import UNSPECIFIED, Opaque, Pair, Record, Symbol, Value, Vector
from nodwyn.text import well_formed

# Limit on the nesting of a value passed to a primitive, and of JSON: error.
MAX_DEPTH = 200

_STEP = Struct("=cq")
_FLOAT = Struct("=cd")
_FIXNUMS = range(-(2**61), 2**61)
_step = _STEP.pack
_FALSE = _step(b"t", False)
_ENTRY = _step(b"d", 1)


class TooMany(Exception):
    pass


def encode(value: Value, most: float = inf) -> bytes:
    """Gives up with TooMany after about `most` items."""
    parts: list[bytes] = []
    _encode(value, parts, MAX_DEPTH, most)
    return b"".join(parts)


def _encode(value: Value, parts: list[bytes], room: int, most: float) -> None:
    if len(parts) > most:
        raise TooMany
    if room < 0:
        raise UsageError(f"this value is nested more than {MAX_DEPTH} deep", kind="range")
    if isinstance(value, str):
        _encode_text(b"y" if isinstance(value, Symbol) else b"s", value, parts)
    elif value is None or isinstance(value, bool):
        parts.append(_step(b"t", bool(value)))
    elif isinstance(value, int):
        if _FIXNUMS.start <= value < _FIXNUMS.stop:
            parts.append(_step(b"i", value))
        else:
            size = (value.bit_length() + 63) // 64 * 8
            parts += _step(b"n", size if value > 0 else -size), abs(value).to_bytes(size, "little")
    elif isinstance(value, (list, tuple)):
        for item in value:
            _encode(item, parts, room - 1, most)
        parts.append(_step(b"v" if isinstance(value, Vector) else b"l", len(value)))
    elif isinstance(value, Pair):
        _encode(value.car, parts, room - 1, most)
        _encode(value.cdr, parts, room - 1, most)
        parts.append(_ENTRY)
    elif isinstance(value, float):
        parts.append(_FLOAT.pack(b"f", value))
    elif isinstance(value, (dict, Mapping)):  # dict first, since the other test is slow
        _encode_alist(value, parts, room - 1, most)
    elif isinstance(value, bytes):
        parts += _step(b"b", len(value)), value
    elif isinstance(value, Opaque):
        parts.append(_step(b"u", 0))
    else:
        raise TypeError(f"a {type(value).__name__} has no Scheme form")


def _encode_alist(entries: Mapping[str, Value], parts: list[bytes], room: int, most: float) -> None:
    """Each round sends several records, so their keys and simplest values take a short cut."""
    is_record = type(entries) is Record
    for key, item in entries.items():
        if is_record:
            parts.append(_record_key(key))
        else:
            _encode_text(b"y", key, parts)
        if type(item) is str:
            _encode_text(b"s", item, parts)
        elif item is None:
            parts.append(_FALSE)
        else:
            _encode(item, parts, room, most)
        parts.append(_ENTRY)
        if len(parts) > most:
            raise TooMany
    parts.append(_step(b"l", len(entries)))
    if isinstance(entries, Record) and entries:
        parts.append(_record_mark(entries.optional))


@cache
def _record_key(key: str) -> bytes:
    return encode(Symbol(key))


@cache
def _record_mark(optional: tuple[str, ...]) -> bytes:
    return encode(Vector(map(Symbol, optional))) + _step(b"r", 0)


def _encode_text(tag: bytes, text: str, parts: list[bytes]) -> None:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        data = well_formed(text).encode()
    parts += _step(tag, len(data)), data


def decode(data: bytes) -> Value:
    stack: list[Value] = []
    at, end = 0, len(data)
    while at < end:
        tag, number = _STEP.unpack_from(data, at)
        at += _STEP.size
        value: Value
        if tag in b"syo":
            # Scheme can make a string that is not UTF-8.
            text = data[at : at + number].decode(errors="replace")
            value = text if tag == b"s" else Symbol(text) if tag == b"y" else Opaque(text)
            at += number
        elif tag in b"lv":
            start = len(stack) - number
            value = stack[start:] if tag == b"l" else Vector(stack[start:])
            del stack[start:]
        elif tag == b"d":
            value = stack.pop()
            for _ in range(number):
                value = Pair(stack.pop(), value)
        elif tag == b"i":
            value = number
        elif tag == b"t":
            value = bool(number)
        elif tag == b"f":
            value = _FLOAT.unpack_from(data, at - _STEP.size)[1]
        elif tag == b"u":
            value = UNSPECIFIED
        else:
            value = data[at : at + abs(number)]
            at += abs(number)
            if tag == b"n":
                value = int.from_bytes(value, "little") * (1 if number > 0 else -1)
        stack.append(value)
    return stack[0] if stack else []
