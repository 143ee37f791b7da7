"""One attempt: an ordinary session on a task's copy, and then the task's check."""

from contextlib import suppress
from pathlib import Path
from time import monotonic

import trio
from msgspec import Struct
from msgspec.structs import replace

from nodwyn.checkpoints.changes.history import History, trees_of
from nodwyn.checkpoints.changes.patch import file_patches, names_of, significant
from nodwyn.checkpoints.changes.reversal import net_change
from nodwyn.checkpoints.store.folder import Store
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.config.schema import Limits
from nodwyn.errors import Halt, NodwynError
from nodwyn.interpreter.sources import Source
from nodwyn.log import events as ev
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.request import Sending
from nodwyn.scripting.sources import UserFiles
from nodwyn.scripting.world import World
from nodwyn.services import Services
from nodwyn.session.session import Options, Session
from nodwyn.text import clip
from nodwyn.workbench.compare.results import Evidence, Result
from nodwyn.workbench.compare.task_copy import Rules, TaskCopy, task_copy
from nodwyn.workbench.compare.tasks import Task

# Limit on the diff that is kept of one attempt: its middle is left out.
MAX_DIFF_BYTES = 256 * 2**10

# The kinds of error that no strategy could have avoided.
_SERVERS_FAULT = ("rate-limit", "quota", "auth", "server", "unreachable", "key", "egress", "config")


class Contender(Struct):
    name: str  # as it was given
    strategies: list[str]  # as a session takes them
    sources: list[Source]  # read once, so that an edit during the run changes no attempt


class Budget(Struct):
    """For the whole run."""

    max_cost: float | None = None
    max_tokens: int | None = None
    cost: float = 0
    tokens: int = 0

    @property
    def is_spent(self) -> bool:
        limits = (self.cost, self.max_cost), (self.tokens, self.max_tokens)
        return any(limit is not None and used >= limit for used, limit in limits)


class AttemptWorld(World):
    def __init__(
        self, services: Services, contender: Contender, budget: Budget, wall: float | None = None
    ) -> None:
        super().__init__(services)
        self.ran_out = False
        self._contender = contender
        self._budget = budget
        self._wall = wall

    def user_files(self, repo: Path, strategies: list[str]) -> UserFiles:
        return UserFiles(self._contender.sources)

    def limits(self) -> Limits:
        limits = super().limits()
        return replace(limits, wall=self._wall or limits.wall)

    async def reply(self, sending: Sending) -> Reply:
        if self._budget.is_spent:
            self.ran_out = True
            raise Halt("the comparison's budget is spent")
        return await super().reply(sending)


class Attempt:
    """`result` and `evidence` are filled in as it goes, so they hold after a cancellation too."""

    def __init__(self, task: Task, contender: Contender, repeat: int, budget: Budget) -> None:
        self.result = Result(task=task.name, strategy=contender.name, repeat=repeat)
        self.evidence = Evidence()
        self._task = task
        self._contender = contender
        self._budget = budget
        self._server_error: str | None = None  # since the last reply

    async def run(self, services: Services, rules: Rules, choice: ev.Choice | None) -> None:
        result = self.result
        try:
            async with task_copy(services, self._task, rules) as copy:
                world = AttemptWorld(copy.services, self._contender, self._budget, self._task.wall)
                end = await self._work(copy, world, rules, choice)
                result.error = end.error
                if world.ran_out:
                    return
                result.passed, self.evidence.check = await copy.check()
                result.verdict = "passed" if result.passed else "failed"
        except NodwynError as error:
            result.verdict, result.error = "setup", str(error)
            return
        # A turn may also run out of time while it waits to ask an overloaded server again.
        by_server = end.error_kind in _SERVERS_FAULT or (end.error and self._server_error)
        if by_server and not result.passed:
            result.verdict, result.error = "server", self._server_error or end.error

    async def _work(
        self, copy: TaskCopy, world: AttemptWorld, rules: Rules, choice: ev.Choice | None
    ) -> ev.TurnEnd:
        options = Options(
            repo=copy.project,
            choice=choice,
            strategy=self._contender.strategies,
            mode="auto",
            yes=rules.yes,
            no_sandbox=rules.no_sandbox,
            attended=False,
            attempt=ev.AttemptAt(*self.result.key),
        )
        session = await Session.create(copy.services, options, world)
        self.result.session, started = session.id, monotonic()
        try:
            copy.confine(session.resources.project)
            session.listen(self._count)
            return await session.run_turn(self._task.prompt, self._task.until)
        finally:
            self.result.seconds = round(monotonic() - started, 3)
            with trio.CancelScope(shield=True):
                await session.close()
                diff = await trio.to_thread.run_sync(_take_diff, session)
                self.evidence.diff = clip(world.clean(diff), MAX_DIFF_BYTES)

    def _count(self, event: object) -> None:
        result = self.result
        if isinstance(event, ev.LlmReq):
            result.requests += 1
        elif isinstance(event, ev.LlmResp | ev.LlmError):
            self._server_error = None
            if isinstance(event, ev.LlmError) and event.error in _SERVERS_FAULT:
                self._server_error = event.message
            if usage := event.usage:
                result.prompt_tokens += usage.prompt_tokens
                result.output_tokens += usage.output_tokens
                self._budget.tokens += usage.prompt_tokens + usage.output_tokens
                if usage.cost is not None:
                    result.cost = (result.cost or 0) + usage.cost
                    self._budget.cost += usage.cost


def _take_diff(session: Session) -> str:
    """The session's checkpoints are then removed, as the folder that they could restore will be."""
    store = Store(session.resources.services.paths, session.id, str(session.repo))
    try:
        if not (changes := trees_of(History(session.events).standing)):
            return ""
        with store.opened() as objects:
            named = names_of(significant(objects, net_change(objects, changes)))
            patches = (patch for _, patch in file_patches(objects, named, "diff-tree"))
            return b"".join(patches).decode(errors="replace")
    except Unavailable as error:
        return f"[there is no diff: {error}]"
    finally:
        with suppress(OSError, Unavailable):
            store.forget()
