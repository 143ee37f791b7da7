"""Pass rates, their intervals, and paired differences.

The task is the unit: attempts at one task are alike, so repeats do not count as more tasks.
"""

from collections import defaultdict
from itertools import combinations
from math import comb, sqrt
from statistics import NormalDist, fmean

from msgspec import Struct

from nodwyn.workbench.compare.results import Result

CONFIDENCE = 0.95


class Score(Struct, kw_only=True):
    name: str
    passed: int
    attempts: int
    scored: int  # the attempts less the two counts below
    server_failures: int
    setup_failures: int
    rate: float | None  # the mean over tasks of the share of scored attempts that passed
    interval: tuple[float, float] | None
    # Totals of the scored attempts.
    requests: int
    prompt_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float


class Difference(Struct, kw_only=True):
    """Over the tasks on which both were scored."""

    ahead: str
    behind: str
    tasks: int
    wins: int  # tasks that `ahead` passed more often
    losses: int
    difference: float  # of the pass rates
    p: float  # by the sign test, multiplied by the number of pairs
    significant: bool


def score(name: str, results: list[Result]) -> Score:
    own = [result for result in results if result.strategy == name]
    scored = [result for result in own if result.is_scored]
    rates = _rates(name, results)
    rate = fmean(rates.values()) if rates else None
    costs = [result.cost for result in scored if result.cost is not None]
    return Score(
        name=name,
        passed=sum(result.passed for result in own),
        attempts=len(own),
        scored=len(scored),
        server_failures=sum(result.verdict == "server" for result in own),
        setup_failures=sum(result.verdict == "setup" for result in own),
        rate=rate,
        interval=None if rate is None else wilson_interval(rate, len(rates)),
        requests=sum(result.requests for result in scored),
        prompt_tokens=sum(result.prompt_tokens for result in scored),
        output_tokens=sum(result.output_tokens for result in scored),
        cost=sum(costs) if costs else None,
        seconds=round(sum(result.seconds for result in scored), 3),
    )


def differences(names: list[str], results: list[Result]) -> list[Difference]:
    rates = {name: _rates(name, results) for name in names}
    pairs, found = list(combinations(names, 2)), []
    for one, other in pairs:
        gaps = [
            rate - rates[other][task] for task, rate in rates[one].items() if task in rates[other]
        ]
        if not gaps:
            continue
        wins, losses = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
        gap, p = fmean(gaps), min(1.0, sign_test(wins, losses) * len(pairs))
        if (gap, wins) < (0, losses):
            one, other, wins, losses = other, one, losses, wins
        found.append(
            Difference(
                ahead=one,
                behind=other,
                tasks=len(gaps),
                wins=wins,
                losses=losses,
                difference=abs(gap),
                p=p,
                significant=p < 1 - CONFIDENCE and wins > losses,
            )
        )
    return found


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    spread = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / count
    half = sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    low, high = ((rate + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return round(abs(low), 6), round(high, 6)


def sign_test(wins: int, losses: int) -> float:
    """The chance of a split at least this uneven, either way, between equals."""
    count = wins + losses
    tail: float = sum(comb(count, k) for k in range(min(wins, losses) + 1)) / 2**count
    return min(1.0, 2 * tail)


def _rates(name: str, results: list[Result]) -> dict[str, float]:
    by_task = defaultdict(list)
    for result in results:
        if result.strategy == name and result.is_scored:
            by_task[result.task].append(result.passed)
    return {task: fmean(passes) for task, passes in by_task.items()}
