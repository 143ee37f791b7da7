"""Load a strategy as `run` would, and try one turn of it. Nothing is sent, run or kept."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

import trio

from nodwyn.config.edit import write_control
from nodwyn.config.paths import Paths
from nodwyn.egress.door import Record
from nodwyn.errors import NodwynError
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.sources import Source, each_file
from nodwyn.log import events as ev
from nodwyn.log.events import MCP_MARK
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.request import Sending
from nodwyn.scripting.observation import Observation
from nodwyn.services import Services, open_services
from nodwyn.session.session import Options, Session
from nodwyn.tools.toolbox import Toolbox
from nodwyn.workbench.check.survey import NoHost, Problem
from nodwyn.workbench.rerun.recorded_world import OfflineCatalog
from nodwyn.workbench.testing.scripted_world import ScriptedWorld, Unscripted

T = TypeVar("T")

# Limit on the requests of the turn that `nodwyn check` tries: the rest is not tried.
TRIAL_REQUESTS = 20
# Limit on the turn that `nodwyn check` tries: the rest is not tried.
TRIAL_TURN_SECONDS = 5

_REQUEST = "Read README.md."
_CALL = ev.Call("", "fs-read", '{"path": "README.md"}')


class _TrialWorld(ScriptedWorld):
    """Each context's first request is answered with a call, if it offers that tool."""

    def __init__(self, services: Services, sources: list[Source]) -> None:
        super().__init__(services)
        self.sources = sources
        self._contexts: list[int] = []  # of each request so far

    async def start_tools(
        self, toolbox: Toolbox, record: Record
    ) -> tuple[list[ev.ToolSpec], list[str]]:
        return toolbox.specs, []

    async def reply(self, sending: Sending) -> Reply:
        context = sending.request.ctx
        self._contexts.append(context)
        if len(self._contexts) > TRIAL_REQUESTS:
            raise Unscripted("the trial is over")
        if self._contexts.count(context) == 1 and f'"{_CALL.name}"'.encode() in bytes(sending.body):
            return Reply("tool_calls", "", calls=[_CALL])
        return Reply("stop", "Done.")

    async def observe(self, observation: Observation, for_real: Callable[[], Awaitable[T]]) -> T:
        if observation.declared.repeatable:
            return await for_real()
        return await super().observe(observation, for_real)


async def try_strategy(
    source: Source, before: list[Source], paths: Paths, repo: Path
) -> tuple[list[Problem], set[str] | None]:
    """The problems, and the names of the tools if it loaded. It reads the project as it loads,
    but the turn has an empty one."""
    sources = [*before, source]
    with tempfile.TemporaryDirectory(prefix="nodwyn-check-") as folder:
        own, empty = Paths.under(Path(folder, "home")), Path(folder, "project")
        for made in (own.config_file.parent, empty):
            made.mkdir(parents=True)
        if paths.config_file.exists():
            shutil.copyfile(paths.config_file, own.config_file)
        async with open_services(own, OfflineCatalog) as services:
            if not services.config().control:
                write_control(own, provider="openai", url="https://trial.invalid", model="trial")
            problems: list[Problem] = []
            try:
                async with _session(services, sources, repo) as session:
                    strategy = session.strategy
                    for clash in await strategy.interpreter.clashes(NoHost()):
                        problems.append(Problem.of(clash, source))
                    await strategy.fix_prompt()
            except Unscripted:  # it asks for what only a real session has
                return problems, None
            except NodwynError as error:
                return [*problems, _problem(error, source)], None
            with suppress(NodwynError):
                async with _session(services, sources, empty) as session:
                    problems += await _try_turn(session, source)
    return problems, {spec.name for spec in [*strategy.built_in, *strategy.specs]}


@asynccontextmanager
async def _session(services: Services, sources: list[Source], repo: Path) -> AsyncIterator[Session]:
    world = _TrialWorld(services, sources)
    options = Options(repo=repo, attended=False)
    world.session = await Session.create(services, options, world, logged=False)
    try:
        yield world.session
    finally:
        await world.session.close()


async def _try_turn(session: Session, source: Source) -> list[Problem]:
    """Only a misused primitive or record counts: another error may be due to a made-up reply."""
    with trio.move_on_after(TRIAL_TURN_SECONDS):
        try:
            await session.evaluate(
                f'(add-message "{_REQUEST}") (handle-message "{_REQUEST}")', "trial"
            )
        except SchemeError as error:
            misuse = error.kind in ("usage", "record") and MCP_MARK not in error.message
            misuse |= error.kind == "type" and error.about_record
            if misuse and (problems := _in_a_turn([error], source)):
                return problems
    # A mistake in a tool's hook or handler ends no turn.
    return _in_a_turn(await session.strategy.interpreter.caught_mistakes(NoHost()), source)


def _in_a_turn(errors: list[SchemeError], source: Source) -> list[Problem]:
    return [
        problem._replace(message=f"in a trial turn: {problem.message}")
        for error in errors
        if _is_unintended(problem := Problem.of(error, source), source)
    ]


def _is_unintended(problem: Problem, source: Source) -> bool:
    """Whether it arose on a line of the source that does not raise an error on purpose."""
    texts = {file.name: file.text for file in each_file([source])}
    lines = texts.get(problem.file, "").split("\n")[problem.line - 1 :]
    return problem.file in texts and "(raise-error" not in "".join(lines[:1])


def _problem(error: NodwynError, source: Source) -> Problem:
    if isinstance(error, SchemeError):
        return Problem.of(error, source)
    return Problem(source.name, 1, str(error))
