"""How long to wait before a failed request is sent again."""

import random

from nodwyn.errors import ModelError

# Limit on attempts at a request to an overloaded or rate-limited server: the last error is raised.
MAX_OVERLOADED_ATTEMPTS = 18  # about ten minutes
# Limit on attempts at a request that meets another server error: the last error is raised.
MAX_ATTEMPTS = 6
MAX_ATTEMPTS_BY_KIND = {"unreachable": 4, "slip": 3}  # waiting rarely cures these
# Limit on a server's Retry-After: the request fails at once.
MAX_WAIT_SECONDS = 5 * 60
FIRST_WAIT_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 60

_OVERLOADED = (429, 502, 503, 504, 529)


def delay_before(attempt: int, error: ModelError) -> float | None:
    """Seconds to wait after failure number `attempt` of this kind, from 1; None to give up."""
    is_overloaded = error.kind == "rate-limit" or error.status in _OVERLOADED
    most = MAX_OVERLOADED_ATTEMPTS if is_overloaded else MAX_ATTEMPTS
    if not error.retryable or attempt >= MAX_ATTEMPTS_BY_KIND.get(error.kind, most):
        return None
    # A rate limit is usually counted by the minute. Jitter keeps parallel branches apart.
    first = FIRST_WAIT_SECONDS * (4 if error.kind == "rate-limit" else 1)
    backoff = min(first * 2.0 ** (attempt - 1), LONGEST_BACKOFF_SECONDS)
    backoff = round(backoff * random.uniform(0.75, 1), 2)
    if (asked := error.retry_after) is None:
        return 0.0 if error.kind == "slip" else backoff
    if asked > MAX_WAIT_SECONDS:
        return None
    # A server that keeps asking for a few seconds more would use up the attempts within a minute.
    return max(asked, backoff if attempt >= MAX_ATTEMPTS and asked >= 1 else 0.0)
