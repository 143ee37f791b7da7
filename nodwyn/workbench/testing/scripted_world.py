"""A World that answers from a test's script. Nothing in it reaches a network, a key or a tool."""

from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import msgspec
import trio

from nodwyn.errors import Halt, ModelError, UsageError
from nodwyn.interpreter.sources import Source
from nodwyn.log import events as ev
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.request import Sending
from nodwyn.scripting.observation import Observation
from nodwyn.scripting.primitives.arguments import in_scheme_words
from nodwyn.scripting.sources import UserFiles
from nodwyn.scripting.world import World
from nodwyn.services import Services
from nodwyn.session.session import Session
from nodwyn.text import clip, letters_of
from nodwyn.tools.call import CallScope, Outcome
from nodwyn.tools.toolbox import Toolbox

T = TypeVar("T")

CLOCK_START = 1_700_000_000.0  # a test's clock moves only when the strategy sleeps

FAILURES = (*ModelError.KINDS, "config", "key", "egress")


class Result(msgspec.Struct):
    text: str
    status: Literal["ok", "error"] = "ok"
    exit: int | None = None


class Unscripted(Halt):
    """The strategy wants what the test did not give. No `guard`, on either side, can hide that."""

    kind = "script"


class Step(msgspec.Struct, forbid_unknown_fields=True):
    content: str = ""
    calls: list[tuple[str, str]] = []
    done: str | None = None
    failure: str | None = None
    steering: str | None = None
    stop: bool = False

    def __post_init__(self) -> None:
        if self.failure not in (None, *FAILURES):
            raise UsageError(f"a failure's kind is one of: {', '.join(FAILURES)}")


class Asked(msgspec.Struct):
    model: str
    agents: list[str]  # of its context and those around it, innermost first
    body: bytes
    provider: str


class ScriptedWorld(World):
    lockstep = True
    session: Session

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._sessions = 0
        self._clock = CLOCK_START
        self.sources: list[Source] = []
        self.replies: defaultdict[str, deque[Step]] = defaultdict(deque)
        self.results: defaultdict[str, deque[Result]] = defaultdict(deque)
        self.returns: defaultdict[str, deque[Any]] = defaultdict(deque)
        self.answers: deque[bool] = deque()
        self.asked: list[Asked] = []
        self.calls_run: list[ev.Call] = []

    async def prepare(self) -> None:
        """No key is loaded."""

    def user_files(self, repo: Path, strategies: list[str]) -> UserFiles:
        return UserFiles(list(self.sources))

    async def project_state(self, root: str, *, count_changes: bool) -> None:
        """Or a test's requests would change from day to day."""

    def session_id(self) -> str:
        self._sessions += 1
        return f"{self._sessions:012}"

    def now(self) -> float:
        return self._clock

    async def seed(self) -> int:
        return 0

    async def sleep(self, seconds: float) -> None:
        self._clock += seconds
        await trio.lowlevel.checkpoint()

    async def reply(self, sending: Sending) -> Reply:
        request = sending.request
        context = self.session.journal.conversation.contexts[request.ctx]
        agents = [around.agent for around in context.lineage() if around.agent]
        self.asked.append(Asked(request.name, agents, bytes(sending.body), request.shape.provider))
        queue = next(filter(None, map(self.replies.get, [*agents, request.name])), None)
        if not queue:
            who = f"{request.name} (as {agents[0]})" if agents else request.name
            queued = ", ".join(name for name, steps in self.replies.items() if steps)
            hint = f"there are replies for {queued}" if queued else "add one with given-replies"
            raise Unscripted(f"{who} was asked, and has no reply left; {hint}")
        step = queue.popleft()
        if step.steering:
            self.session.send(step.steering, "steer")
        if step.stop:
            self.session.abort()
        await trio.lowlevel.checkpoint()
        if step.failure:
            raise ModelError(f"scripted {step.failure} failure", kind=step.failure)
        calls = [ev.Call("", name, args) for name, args in step.calls]
        self._check_tools_exist(step)
        return Reply(step.done or ("tool_calls" if calls else "stop"), step.content, calls=calls)

    def _check_tools_exist(self, step: Step) -> None:
        """A name that is only misspelt would pass as a model's mistake, and test nothing."""
        known = {letters_of(spec.name): spec.name for spec in self.session.strategy.specs}
        for name, _ in step.calls:
            if name not in known.values() and (meant := known.get(letters_of(name))):
                raise Unscripted(f"a scripted reply calls {name}; did you mean {meant}?")

    async def run_tool(
        self, toolbox: Toolbox, call: ev.Call, scope: CallScope, branch: str
    ) -> Outcome:
        self.calls_run.append(call)
        queue = self.results[call.name]
        result = queue.popleft() if queue else Result("ok")
        status = result.exit
        if status is None and call.name == "shell-exec":
            status = int(result.status == "error")
        return Outcome(clip(result.text, scope.max_bytes), result.status, exit=status)

    async def observe(self, observation: Observation, for_real: Callable[[], Awaitable[T]]) -> T:
        if queue := self.returns[observation.primitive]:
            value: T = queue.popleft()
            _check_type(observation, value)
            return value
        declared = observation.declared
        if declared.scripted and declared.default:
            return cast(T, declared.default(self.session.journal.state))
        if declared.scripted:
            raise Unscripted(
                f"the strategy called ({observation.key}); script it with given-returns"
            )
        return await for_real()

    def unused(self) -> Iterator[str]:
        """What the test gave and nothing took, often because a name is misspelt."""
        for what, queues in (
            ("replies", self.replies),
            ("results", self.results),
            ("values", self.returns),
            ("answers", {"the user": self.answers}),
        ):
            for who, queue in queues.items():
                if queue:
                    yield f"{who} was never asked for {len(queue)} of its {what}"

    def answer_confirms(self, item: object) -> None:
        async def answer(confirm: ev.Confirm, yes: bool) -> None:
            if confirm.seq in self.session.journal.state.confirms:
                self.session.answer(confirm.seq, "yes" if yes else "no")

        if isinstance(item, ev.Confirm):
            if not self.answers:
                raise Unscripted("the user was asked a question; answer it with given-answers")
            self.services.nursery.start_soon(answer, item, self.answers.popleft())


def _check_type(observation: Observation, value: object) -> None:
    if value:  # #f and the empty list each stand for several types
        try:
            msgspec.convert(value, observation.type)
        except msgspec.ValidationError as error:
            problem = in_scheme_words(error)
            raise Unscripted(f"given-returns {observation.primitive}: {problem}") from None
