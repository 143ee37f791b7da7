"""The matching behind scheme/runtime/regexps.scm, within limits of time and memory."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from math import prod
from time import thread_time
from typing import TYPE_CHECKING

from nodwyn.errors import NodwynError
from nodwyn.interpreter.values import Value

if TYPE_CHECKING:
    import regex

# Limit on the CPU time of one call of a regexp procedure: error `regexp`.
MAX_MATCH_SECONDS = 3
# Limit on a regular expression: error `regexp`.
MAX_PATTERN_CHARS = 20_000
# Limit on a regular expression's length with its counted repeats written out: error `regexp`.
MAX_UNROLLED_CHARS = 200_000
# Limit on the matches and groups that one regexp call returns: error `regexp`.
MAX_FOUND_CHARS = 32_000_000

_COUNTED_REPEAT = re.compile(r"\\[\\{]|(?P<single>[\w.\]])?\{\s*(?P<least>\d[\d\s]*)[,}]")
# A brace that is neither escaped nor a count. The library would read f"{e}" as a fuzzy match.
_BRACE = re.compile(r"(?<!\\)((?:\\\\)*)(?<!\\[pPN])\{(?!\d+\}|\d*,\d*\})")
_ITEM_CHARS = 16  # what a match or a group costs besides its text


def find(pattern: str, text: str, most: int | bool, with_gaps: bool, seconds: float) -> Value:
    """The first `most` matches, or with False all, each as a list of its text and its groups.
    `with_gaps` puts the text around and between them in too. Past `seconds`, TimeoutError."""
    found: list[Value] = []
    size = end = 0
    for match in islice(_matches(pattern, text, seconds), None if most is False else most):
        if with_gaps:
            found.append(text[end : match.start()])
            end = match.end()
        found.append([match[0], *match.groups()])
        size += sum(len(part or "") + _ITEM_CHARS for part in found[-1])
        if size > MAX_FOUND_CHARS:
            raise _refusal(pattern, "finds too much; search a shorter text")
    return [*found, text[end:]] if with_gaps else found


def too_slow(pattern: str) -> NodwynError:
    return _refusal(
        pattern,
        f"took over {MAX_MATCH_SECONDS} s; avoid a repeat inside a repeat, such as (a|aa)+",
    )


def _matches(pattern: str, text: str, seconds: float) -> Iterator["regex.Match[str]"]:
    compiled = _compiled(pattern)
    deadline = thread_time() + seconds
    try:
        # `concurrent` lets other threads run. The library's timeout starts again at each match.
        for match in compiled.finditer(text, timeout=seconds, concurrent=True):
            if thread_time() > deadline:
                raise TimeoutError
            yield match
    except MemoryError:
        raise _refusal(pattern, "needs too much memory; does it call itself?") from None


@lru_cache(maxsize=64)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    if len(pattern) > MAX_PATTERN_CHARS:
        raise _refusal(pattern, f"is over {MAX_PATTERN_CHARS:,} characters long")
    if _unrolled_size(pattern) > MAX_UNROLLED_CHARS:
        raise _refusal(pattern, "counts too many repeats; use + or * in place of {n}")
    try:
        return regex.compile(_BRACE.sub(r"\1\\{", pattern), cache_pattern=False)
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        hint = "regexp-quote makes a pattern of literal text"
        raise _refusal(pattern, f"is not a regular expression: {error}; {hint}") from None


def _unrolled_size(pattern: str) -> int:
    """At most this many characters: the library compiles x{n} as n copies of x, with no timeout.
    Only repeats of groups can nest, and so multiply."""
    singles, groups = [1], [1]
    for repeat in _COUNTED_REPEAT.finditer(pattern):
        if repeat["least"]:  # else it is an escape, and counts nothing
            least = int("".join(repeat["least"].split())[:20])
            (singles if repeat["single"] else groups).append(max(least, 1))
    return (len(pattern) + sum(singles)) * prod(groups)


def _refusal(pattern: str, problem: str) -> NodwynError:
    return NodwynError(f"the pattern {pattern[:80]!r} {problem}", kind="regexp")
