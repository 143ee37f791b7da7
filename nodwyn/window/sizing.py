"""How large a window may be, and what is left out to keep it so."""

from bisect import bisect_left
from functools import lru_cache

from msgspec import Struct

from nodwyn.log.events import Marks
from nodwyn.window.context import NOTHING_ELIDED, Context, Elided

MAX_REPLY_TOKENS = 16384
# Limit on one tool result, or an eighth of the high water if that is less: it is shortened.
MAX_RESULT_TOKENS = 16384
UNKNOWN_HIGH_WATER = 61440
# Each round pays for the whole prompt again, and OpenAI's prices rise above 272,000 tokens. So a
# window is filled beyond this only where it is over four times as large.
USUAL_HIGH_WATER = 256_000
FEWEST_BYTES_PER_TOKEN = 2.0
MOST_BYTES_PER_TOKEN = 4.0


@lru_cache
def marks_for(
    context_tokens: int | None, max_output: int | None, high_water: int | None = None
) -> Marks:
    room, high = None, high_water or UNKNOWN_HIGH_WATER
    if context_tokens:
        cap = max_output or min(MAX_REPLY_TOKENS, context_tokens // 4)
        room = max(context_tokens - cap, context_tokens // 8)  # a cap may not take it all
        high = min(room * 3 // 4, high_water or max(USUAL_HIGH_WATER, room // 4))
    return Marks(high, high // 2, min(high // 8, MAX_RESULT_TOKENS), room)


def observed_ratio(size: int, prompt_tokens: int) -> float:
    return min(max(size / prompt_tokens, FEWEST_BYTES_PER_TOKEN), MOST_BYTES_PER_TOKEN)


class Window(Struct):
    """A context as one model would be sent it."""

    context: Context
    marks: Marks
    fixed_size: int  # bytes of system prompt and tools
    ratio: float

    def size(self, elided: Elided = NOTHING_ELIDED) -> int:
        return self.fixed_size + self.context.size_after(elided)

    def tokens(self, elided: Elided = NOTHING_ELIDED) -> int:
        return round(self.size(elided) / self.ratio)

    def kept(self) -> Elided:
        return self.context.elided.get(self.marks.high_water, NOTHING_ELIDED)

    def trimmed(self, *, high: int | None = None, low: int | None = None) -> Elided:
        """The kept elisions, extended down to `low` tokens if the window passes `high`.

        The newest reply and its results stay, unless the request could otherwise never be sent.
        """
        elided = self.kept()
        if self.tokens(elided) <= (high or self.marks.high_water):
            return elided
        elided = self._elide(elided, low or self.marks.low_water, self.context.newest_reply() or 0)
        if ceiling := high or self.marks.ceiling:
            elided = self._elide(elided, ceiling, len(self.context.entries))
        return elided

    def _elide(self, elided: Elided, tokens: int, stop: int) -> Elided:
        """As little more as brings the window within `tokens`, but no entry from `stop` on."""
        results, replies = elided
        results += bisect_left(
            range(results, stop), True, key=lambda at: self.tokens((at, replies)) <= tokens
        )
        replies += bisect_left(
            range(replies, min(results, stop)),
            True,
            key=lambda at: self.tokens((results, at)) <= tokens,
        )
        return results, replies
