"""How large a window may be, and what is left out to keep it so."""

from nodwyn.log.events import Marks
from nodwyn.window.context import Context, Elided

MAX_REPLY_TOKENS = 16384
MAX_RESULT_TOKENS = 16384
UNKNOWN_HIGH_WATER = 61440
FEWEST_BYTES_PER_TOKEN = 2.0
MOST_BYTES_PER_TOKEN = 4.0


def marks_for(context_tokens: int | None, max_output: int | None) -> Marks:
    room, high = None, UNKNOWN_HIGH_WATER
    if context_tokens:
        cap = max_output or min(MAX_REPLY_TOKENS, context_tokens // 4)
        room = max(context_tokens - cap, context_tokens // 8)  # a cap may not take it all
        high = room * 3 // 4
    return Marks(high, high // 2, min(high // 8, MAX_RESULT_TOKENS), room)


def observed_ratio(size: int, prompt_tokens: int) -> float:
    return min(max(size / prompt_tokens, FEWEST_BYTES_PER_TOKEN), MOST_BYTES_PER_TOKEN)


def trim(context: Context, kept: Elided, *, high: float, low: float, hard: float | None) -> Elided:
    """Extend the elisions `kept` if the entries pass `high`. Sizes are bytes of entries.

    The newest reply and its results stay, unless the request could otherwise never be sent.
    """
    if context.size_after(kept) <= high:
        return kept
    elided = _elide_until(context, kept, low, context.newest_reply() or 0)
    return elided if hard is None else _elide_until(context, elided, hard, len(context.entries))


def _elide_until(context: Context, elided: Elided, size: float, stop: int) -> Elided:
    results, replies = elided
    while results < stop and context.size_after((results, replies)) > size:
        results += 1
    while replies < stop and context.size_after((results, replies)) > size:
        replies += 1
    return results, replies
