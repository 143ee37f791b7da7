"""How long to wait before a failed request is sent again."""

import random

from nodwyn.errors import ModelError

MAX_ATTEMPTS = 6
MAX_ATTEMPTS_BY_KIND = {"unreachable": 4, "slip": 3}  # waiting rarely cures these
MAX_WAIT_SECONDS = 60
FIRST_WAIT_SECONDS = 0.5


def delay_before(attempt: int, error: ModelError) -> float | None:
    """Seconds to wait after the failure of attempt number `attempt`, from 1; None to give up."""
    if not error.retryable or attempt >= MAX_ATTEMPTS_BY_KIND.get(error.kind, MAX_ATTEMPTS):
        return None
    if error.retry_after is not None:
        return max(0.0, error.retry_after) if error.retry_after <= MAX_WAIT_SECONDS else None
    if error.kind == "slip":
        return 0.0
    # A rate limit is usually counted by the minute. Jitter keeps parallel branches apart.
    first = FIRST_WAIT_SECONDS * (4 if error.kind == "rate-limit" else 1)
    return round(first * 2.0 ** (attempt - 1) * random.uniform(0.75, 1), 2)
