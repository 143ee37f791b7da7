"""`nodwyn compare`: run strategies on the same tasks, and say which does better."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TypeVar

import trio

from nodwyn.cli.comparison.wording import HEADER, TABLE_NOTE, VERDICTS, conclusions, row
from nodwyn.cli.main import INTERRUPTED
from nodwyn.cli.render.dialogue import print_json, print_table, say
from nodwyn.cli.render.summaries import choice_label, counted, dollars, one_line, short_number
from nodwyn.cli.render.tally import duration
from nodwyn.cli.terminal.flags import choice_of, not_blank
from nodwyn.cli.terminal.signals import on_stop_signal
from nodwyn.errors import UsageError
from nodwyn.services import open_services
from nodwyn.text import printable, well_formed
from nodwyn.workbench.compare.attempt import Budget
from nodwyn.workbench.compare.comparison import USUAL_JOBS, Comparison, Plan
from nodwyn.workbench.compare.results import Result
from nodwyn.workbench.compare.scores import differences, score
from nodwyn.workbench.compare.tasks import read_tasks

Number = TypeVar("Number", int, float)

# Limit on the attempts that `nodwyn compare` runs at once: refused.
MAX_JOBS = 64
# Limit on the repeats of `nodwyn compare`: refused.
MAX_REPEATS = 10_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", metavar="TASKS.toml", type=Path, help="the task file")
    strategy = "a Scheme file, a shipped strategy's name, or `default`"
    add("strategies", metavar="STRATEGY", nargs="+", type=not_blank, help=strategy)
    add("--model", metavar="NAME", type=not_blank, help="a [models.NAME], or SERVER/MODEL-ID")
    add("--effort", metavar="E", type=not_blank, help="the reasoning effort, such as low or high")
    repeat = "attempts of each strategy at each task"
    add("--repeat", metavar="N", type=_positive(int, MAX_REPEATS), default=1, help=repeat)
    jobs = f"attempts at once; by default {USUAL_JOBS}, or 1 for a model on this machine"
    add("--jobs", metavar="N", type=_positive(int, MAX_JOBS), help=jobs)
    whole = "for the whole run; by default, that of [limits]"
    add("--max-cost", metavar="USD", type=_positive(float, 1e9), help=f"the budget {whole}")
    add("--max-tokens", metavar="N", type=_positive(int, 10**15), help=f"the tokens {whole}")
    add("--html", metavar="FILE", type=Path, help="write a page with a plot, and every attempt")
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--fresh", action="store_true", help="start again, in place of going on with a stopped run")
    add("--yes", action="store_true", help="say yes to hosts, and to the strategies' questions")
    add("--no-sandbox", action="store_true", help="run commands outside the sandbox")


async def main(args: argparse.Namespace) -> int:
    if args.html and (args.html.is_dir() or not os.access(args.html.parent, os.W_OK)):
        raise UsageError(f"cannot write {args.html}; give --html a file in a folder of yours")
    plan = Plan(
        tasks=read_tasks(args.tasks),
        strategies=args.strategies,
        choice=choice_of(args.model, args.effort),
        repeat=args.repeat,
        yes=args.yes,
        no_sandbox=args.no_sandbox,
    )
    async with open_services() as services:
        limits = services.config().limits
        budget = Budget(args.max_cost or limits.cost, args.max_tokens or limits.tokens)
        comparison = await Comparison.prepare(services, plan, budget)
        with comparison.opened(fresh=args.fresh):
            running = trio.CancelScope()
            async with on_stop_signal(lambda _: running.cancel()):
                with running:
                    await comparison.run(args.jobs or comparison.usual_jobs, _Progress(comparison))
            _report(comparison, args, services.paths.sessions_dir)
            return _finish(comparison, interrupted=running.cancelled_caught)


class _Progress:
    """A line on stderr for each attempt as it ends."""

    def __init__(self, comparison: Comparison) -> None:
        self._size, self._budget = comparison.size, comparison.budget
        self._done = self._earlier = sum(result.is_scored for result in comparison.results())
        self._started = monotonic()
        self._warned = False
        say(f"{counted(self._size, 'attempt')} on {choice_label(comparison.model)}")
        if self._earlier:
            say(f"Going on after the {self._earlier} that are finished; --fresh starts again")

    def __call__(self, result: Result) -> None:
        self._done += 1
        parts = [f"{result.task} · {result.strategy}: {VERDICTS[result.verdict]}"]
        parts += [duration(result.seconds)] * bool(result.session)
        parts += [one_line(result.error, 50)] if result.error else []
        parts += [f"{dollars(self._budget.cost)} so far"] * bool(self._budget.cost)
        if left := self._size - self._done:
            pace = (monotonic() - self._started) / (self._done - self._earlier)
            parts.append(f"about {duration(pace * left, rough=True)} left")
        say(f"[{self._done}/{self._size}] {' · '.join(parts)}")
        if self._budget.max_cost and result.tokens and result.cost is None and not self._warned:
            self._warned = True
            say("The model has no price, so only --max-tokens can bound this run")


def _report(comparison: Comparison, args: argparse.Namespace, sessions: Path) -> None:
    names, results = comparison.plan.strategies, comparison.results()
    scores, pairs = [score(name, results) for name in names], differences(names, results)
    if args.json:
        whole = {"model": choice_label(comparison.model), "planned": comparison.size}
        print_json({**whole, "strategies": scores, "differences": pairs, "attempts": results})
    else:
        print_table(HEADER, [row(one) for one in scores])
        print("", TABLE_NOTE, *map(printable, conclusions(pairs, results)), sep="\n")
    if args.html:
        from nodwyn.cli.comparison.page import page

        try:
            with args.html.open("w", encoding="utf-8") as file:
                file.writelines(map(well_formed, page(comparison, scores, pairs, sessions)))
        except OSError as error:
            raise UsageError(f"cannot write {args.html}: {error.strerror}") from None


def _finish(comparison: Comparison, *, interrupted: bool) -> int:
    results, budget = comparison.results(), comparison.budget
    left = comparison.size - sum(result.is_scored for result in results)
    if not left:
        comparison.ledger.remove()
        return 0
    again = f"the same command again makes only the {counted(left, 'attempt')} not scored yet"
    if interrupted:
        say(f"Stopped; {again}.")
        return INTERRUPTED
    if len(results) < comparison.size:
        spent = f"{dollars(budget.cost)} and {short_number(budget.tokens)} tokens"
        say(f"The budget is spent, at {spent}. With a higher --max-cost or --max-tokens, {again}.")
        return 1
    say(f"Once the cause is fixed, {again}.")
    return 0


def _positive(kind: Callable[[str], Number], most: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        if not 0 < (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"give a number above 0, and at most {most:,.0f}")
        return value

    return number
