"""Every attempt of one comparison, some at a time, less those that an earlier run finished."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import product
from pathlib import Path

import msgspec
import trio

from nodwyn.checkpoints.system import remove_tree
from nodwyn.config.schema import CONTROL
from nodwyn.config.urls import origin_of
from nodwyn.errors import UsageError
from nodwyn.interpreter.sources import digest
from nodwyn.log.events import Choice, ModelInForce
from nodwyn.scripting.sources import resolve_strategies, user_files
from nodwyn.services import Services
from nodwyn.session.session import Options, Session
from nodwyn.workbench.compare.attempt import Attempt, AttemptWorld, Budget, Contender
from nodwyn.workbench.compare.results import Ledger, Result
from nodwyn.workbench.compare.task_copy import Rules, require_sandbox
from nodwyn.workbench.compare.tasks import Task

USUAL_JOBS = 4


class Plan(msgspec.Struct, kw_only=True):
    tasks: list[Task]
    strategies: list[str]  # each a file, a shipped name or "default"
    choice: Choice | None = None
    repeat: int = 1
    yes: bool = False
    no_sandbox: bool = False


class Comparison:
    def __init__(
        self,
        services: Services,
        plan: Plan,
        contenders: list[Contender],
        model: ModelInForce,
        budget: Budget,
    ) -> None:
        self.plan = plan
        self.model = model
        self.budget = budget
        self._services = services
        self._contenders = contenders
        key = self._identity()
        self.ledger = Ledger(services.paths.data_dir / "comparisons" / key)
        self._rules = Rules(
            yes=plan.yes,
            no_sandbox=plan.no_sandbox,
            unseen=tuple({task.hidden for task in plan.tasks if task.hidden}),
            prefix=f"nodwyn-{key[:8]}-",
        )

    @classmethod
    async def prepare(cls, services: Services, plan: Plan, budget: Budget) -> "Comparison":
        """A strategy that does not load, or a model that is not there, is refused now."""
        if len(set(plan.strategies)) < len(plan.strategies):
            raise UsageError("a strategy is given twice; to run it more than once, use --repeat")
        await require_sandbox(Rules(no_sandbox=plan.no_sandbox))
        contenders, model = [], None
        with tempfile.TemporaryDirectory() as empty:
            for name in plan.strategies:
                strategies = resolve_strategies(name, Path.cwd())
                sources = user_files(services.paths, Path(empty), strategies).sources
                contenders.append(Contender(name, strategies, sources))
                world = AttemptWorld(services, contenders[-1], budget)
                options = Options(repo=Path(empty), choice=plan.choice, attended=False)
                session = await Session.create(services, options, world, logged=False)
                try:
                    session.resources.models.named(CONTROL)
                    model = session.resources.models.in_force()
                finally:
                    await session.close()
        assert model
        return cls(services, plan, contenders, model, budget)

    @property
    def size(self) -> int:
        return len(self.plan.tasks) * len(self._contenders) * self.plan.repeat

    @property
    def usual_jobs(self) -> int:
        """On this machine, attempts would only take time from one another."""
        return 1 if self.model.url and origin_of(self.model.url).is_loopback else USUAL_JOBS

    @contextmanager
    def opened(self, *, fresh: bool) -> Iterator[None]:
        with self.ledger.opened(fresh=fresh):
            for stranded in Path(tempfile.gettempdir()).glob(f"{self._rules.prefix}*"):
                remove_tree(stranded)
            self.budget.cost = sum(result.cost or 0 for result in self.ledger.results)
            self.budget.tokens = sum(result.tokens for result in self.ledger.results)
            yield

    def results(self) -> list[Result]:
        """The latest of each attempt that has been made, in the plan's order."""
        latest = {result.key: result for result in self.ledger.results}
        found = (latest.get((task.name, one.name, n)) for n, task, one in self._attempts())
        return [result for result in found if result and result.verdict != "stopped"]

    async def run(self, jobs: int, on_result: Callable[[Result], None]) -> None:
        scored = {result.key for result in self.results() if result.is_scored}
        waiting = self._attempts()

        async def work() -> None:
            for repeat, task, contender in waiting:
                attempt = Attempt(task, contender, repeat, self.budget)
                if attempt.result.key in scored or self.budget.is_spent:
                    continue
                try:
                    await attempt.run(self._services, self._rules, self.plan.choice)
                finally:  # what a stopped one has spent still counts
                    self.ledger.add(attempt.result, attempt.evidence)
                if attempt.result.verdict != "stopped":
                    on_result(attempt.result)

        async with trio.open_nursery() as nursery:
            for _ in range(min(jobs, self.size)):
                nursery.start_soon(work)

    def _attempts(self) -> Iterator[tuple[int, Task, Contender]]:
        """Strategies alternate, so that a slow hour or an early end treats them alike."""
        return product(range(1, self.plan.repeat + 1), self.plan.tasks, self._contenders)

    def _identity(self) -> str:
        """It changes with whatever would change an attempt. `repeat` may grow between runs."""
        plan, model = self.plan, self.model
        facts = [plan.tasks, self._contenders, plan.yes, plan.no_sandbox]
        facts += [model.url, model.model, model.effort, digest(self._services.library)]
        state = sha256(msgspec.json.encode(facts))
        for folder in sorted({f for task in plan.tasks for f in (task.repo, task.hidden) if f}):
            for fact in _file_facts(folder):
                state.update(fact)
        return state.hexdigest()[:16]


def _file_facts(top: str) -> Iterator[bytes]:
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name not in (".git", "__pycache__"))
        for path in (Path(folder, name) for name in sorted(files)):
            status = path.lstat()
            yield os.fsencode(f"{path}\0{status.st_size}\0{status.st_mtime_ns}\0")
