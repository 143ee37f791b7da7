"""The lines of `(trace-primitives #t)`: values cut short, much as Scheme would write them."""

import json
from collections.abc import Awaitable, Callable
from itertools import islice

from nodwyn.errors import NodwynError
from nodwyn.interpreter.values import UNSPECIFIED, Pair, Symbol, Value, Vector
from nodwyn.scripting.branch import Branch

# Limit on a value in a trace: the rest is left out.
MAX_TRACED_CHARS = 200
_DEEPEST, _MOST_ITEMS = 4, 12

Clean = Callable[[str], str]


async def traced(
    branch: Branch, name: str, args: list[Value], calling: Callable[[], Awaitable[Value]]
) -> Value:
    margin = f";; [{branch.path}]" if branch.path else ";;"
    branch.display(f"{margin} ({' '.join([name, *(_sketch(a, branch.clean) for a in args)])})\n")
    try:
        value = await calling()
    except NodwynError as error:
        branch.display(f"{margin}   {name} raised {error.kind}\n")
        raise
    if value is not UNSPECIFIED:
        branch.display(f"{margin}   => {_sketch(value, branch.clean)}\n")
    return value


def _sketch(value: Value, clean: Clean) -> str:
    """`clean` sees each string whole, since half of a secret is not recognised."""
    text = _written(value, clean, _DEEPEST)
    return text if len(text) <= MAX_TRACED_CHARS else f"{text[:MAX_TRACED_CHARS]}..."


def _written(value: Value, clean: Clean, depth: int) -> str:
    match value:
        case None | bool():
            return "#t" if value else "#f"
        case Symbol():
            return clean(value)
        case str():
            return json.dumps(clean(value)[: MAX_TRACED_CHARS + 1], ensure_ascii=False)
        case bytes():
            return f"#<{len(value)} bytes>"
        case dict() | list() | tuple() | Pair() if not depth:
            return "(...)"
        case Pair(car, cdr):
            return f"({_written(car, clean, depth - 1)} . {_written(cdr, clean, depth - 1)})"
        case dict():
            return _written(
                [Pair(Symbol(key), inner) for key, inner in value.items()], clean, depth
            )
        case list() | tuple():
            items = [_written(item, clean, depth - 1) for item in islice(value, _MOST_ITEMS)]
            items += ["..."] * (len(value) > _MOST_ITEMS)
            return f"{'#' * isinstance(value, Vector)}({' '.join(items)})"
    return repr(value)
