"""One test's session, and the primitives through which scheme/testing/kit.scm drives it."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import msgspec

from nodwyn.config.edit import write_control, write_model
from nodwyn.config.schema import CONTROL
from nodwyn.errors import NodwynError, UsageError
from nodwyn.interpreter.sources import Source
from nodwyn.interpreter.values import Opaque, Pair, Symbol, Value, split_pair
from nodwyn.log.codec import EVENT_TYPES
from nodwyn.log.events import Output, TurnEnd
from nodwyn.models.protocols.protocol import ShownMessage
from nodwyn.models.protocols.table import protocol_for
from nodwyn.scripting.includes import read_strategy
from nodwyn.scripting.primitives.arguments import convert
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.scripting.sources import resolve_strategy, strategy_file
from nodwyn.services import Services
from nodwyn.session.session import Options, Session
from nodwyn.text import did_you_mean
from nodwyn.workbench.testing.scripted_world import (
    Asked,
    Result,
    ScriptedWorld,
    Step,
    Unscripted,
)

DEFAULT_CONTEXT = 32768


class Flags(msgspec.Struct, forbid_unknown_fields=True):
    judge: str | None = None
    delegates: list[str] | None = None
    until: str | None = None


class Stage:
    """The host of a test. Its method `kit_run_turn` is the kit's `%run-turn`, and so on."""

    def __init__(self, services: Services, project: Path, test_file: Path) -> None:
        self.output: list[str] = []
        self.last_call = ""  # its trace, for a failure that Scheme never sees
        self._world = ScriptedWorld(services)
        self._project = project
        self._test_file = test_file
        self._flags = Flags()
        self._session: Session | None = None

    @classmethod
    def primitives(cls) -> list[str]:
        return [f"%{name[4:]}".replace("_", "-") for name in vars(cls) if name.startswith("kit_")]

    async def call(self, name: str, args: list[Value], where: Callable[[], str]) -> Value:
        self.last_call = where()
        method = getattr(self, f"kit_{name[1:]}".replace("-", "_"))
        parameters = inspect.signature(method).parameters.values()
        pairs = zip(args, parameters, strict=True)
        return await method(*(convert(arg, one.annotation, name[1:]) for arg, one in pairs))

    def display(self, text: str) -> None:
        self.output.append(text)

    def branches(self, count: int) -> AbstractContextManager[Sequence[Self]]:
        raise UsageError("a test does one thing at a time; call parallel inside evaluate")

    def check_script_is_used(self) -> None:
        if unused := "\n".join(self._world.unused()):
            raise NodwynError(unused)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def kit_given_strategy(self, strategy: str) -> None:
        if found := resolve_strategy(strategy, self._test_file.parent):
            self._load(read_strategy(strategy_file(found)))

    async def kit_code(self, code: str) -> None:
        self._load(Source("given-code", code))

    async def kit_given_model(self, name: str, fields: dict[str, Any]) -> None:
        services = self._world.services
        if taken := fields.keys() & {"provider", "url", "server", "credential", "name"}:
            raise UsageError(f"given-model: a test's model has no {min(taken)}; leave it out")
        if not any(model.name == name for model in services.config().entries):
            host = "".join(char if char.isalnum() else "-" for char in name)
            address = {"provider": "openai", "url": f"https://{host}.invalid/v1"}
            fields = {"model": name, "num_ctx": DEFAULT_CONTEXT, **fields, **address}
        if name == CONTROL:
            write_control(services.paths, **fields)
        else:
            write_model(services.paths, name, fields)

    async def kit_given_options(self, options: Flags) -> None:
        self._before_session("given-options")
        given = {key: value for key, value in msgspec.structs.asdict(options).items() if value}
        self._flags = msgspec.structs.replace(self._flags, **given)

    async def kit_given_instructions(self, text: str) -> None:
        self._before_session("given-instructions")
        await self.kit_given_files([("AGENTS.md", text)])

    async def kit_given_files(self, files: list[tuple[str, str]]) -> None:
        for name, text in files:
            if "\0" in name:
                raise UsageError(f"given-files: no file's name can hold a NUL, as {name!r} does")
            file = (self._project / name).resolve()
            if not file.is_relative_to(self._project.resolve()):
                raise UsageError(f"given-files: {name} is outside the test's project")
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, encoding="utf-8")
            except OSError as error:
                raise UsageError(f"given-files: cannot write {name}: {error.strerror}") from None

    async def kit_given_replies(self, who: str, steps: list[Step]) -> None:
        self._world.replies[who].extend(steps)

    async def kit_given_results(self, tool: str, results: list[Result]) -> None:
        self._world.results[tool].extend(results)

    async def kit_given_answers(self, answers: list[bool]) -> None:
        self._world.answers.extend(answers)

    # A bare `list` arrives unconverted, with its symbols.
    async def kit_given_returns(self, primitive: str, values: list) -> None:  # type: ignore[type-arg]
        scriptable = sorted(name for name, known in PRIMITIVES.items() if known.observes)
        if primitive not in scriptable:
            raise UsageError(f"given-returns takes one of: {', '.join(scriptable)}")
        self._world.returns[primitive].extend(map(_as_record, values))

    async def kit_run_turn(self, message: str) -> str:
        session = await self._opened()
        seen = len(session.events)
        end = await session.run_turn(message, self._flags.until)
        await session.idle()  # steering that was not taken is the next turn
        for ended in session.events[seen:]:
            if isinstance(ended, TurnEnd) and ended.outcome != "done":
                kind = ended.error_kind or ended.outcome
                failure = Unscripted if kind == Unscripted.kind else NodwynError
                raise failure(ended.error or "the turn was stopped", kind=kind)
        return session.answer_of(end)

    async def kit_evaluate(self, source: str) -> str | None:
        try:
            return await (await self._opened()).evaluate(source, "evaluate")
        except Unscripted:
            raise
        except NodwynError as error:  # a stop or a limit ends the strategy, but not the test
            raise NodwynError(str(error), kind=error.kind) from None

    async def kit_requests(self, who: str | None) -> list[dict[str, Any]]:
        asked = self._world.asked
        return [_described(one) for one in asked if who in (None, one.model, *one.agents)]

    async def kit_calls_run(self) -> list[dict[str, str]]:
        return [{"name": call.name, "args": call.args} for call in self._world.calls_run]

    async def kit_reopen(self, resume: bool) -> None:
        session = await self._opened()
        await session.close()
        self._session = None
        await self._opened(session.id if resume else None)

    async def kit_events(self, kind: str) -> Value:
        kinds = {str(known.__struct_config__.tag): known for known in EVENT_TYPES}
        if kind not in kinds:
            raise UsageError(f"no event has the kind {kind}{did_you_mean(kind, kinds)}")
        events = (await self._opened()).events
        return msgspec.to_builtins([event for event in events if isinstance(event, kinds[kind])])

    def _load(self, source: Source) -> None:
        self._before_session("given-strategy or given-code")
        self._world.sources.append(source)

    def _before_session(self, who: str) -> None:
        if self._session:
            raise UsageError(f"{who} must come before the test's first turn")

    async def _opened(self, resume: str | None = None) -> Session:
        if self._session is None:
            world, flags = self._world, self._flags
            if not world.services.config().control:
                await self.kit_given_model(CONTROL, {})
            options = Options(repo=self._project, judge=flags.judge, delegates=flags.delegates)
            try:
                if resume:
                    self._session = await Session.resume(world.services, resume, options, world)
                else:
                    self._session = await Session.create(world.services, options, world)
            except NodwynError as error:
                raise NodwynError(str(error), kind=error.kind) from None
            world.session = self._session
            self._session.listen(world.answer_confirms)
            self._session.listen(self._keep_output)
        return self._session

    def _keep_output(self, item: object) -> None:
        if isinstance(item, Output):
            self.display(item.text)


def _as_record(value: Value) -> Value:
    """A scripted value in the form that the host's own take, so that it can be logged."""
    if isinstance(value, Pair | Opaque):
        raise UsageError("given-returns takes alists, lists, strings, numbers and booleans")
    if not isinstance(value, list):
        return str.__str__(value) if isinstance(value, Symbol) else value
    fields = [pair for pair in map(split_pair, value) if pair and isinstance(pair[0], Symbol)]
    if value and len(fields) == len(value):
        return {str.__str__(key): _as_record(item) for key, item in fields}
    return [_as_record(item) for item in value]


def _described(asked: Asked) -> dict[str, Any]:
    """Read from the very bytes that a server would have been sent."""
    shown = protocol_for(asked.provider).show(asked.body)
    return {
        "model": asked.model,
        "agent": next(iter(asked.agents), None),
        "tools": [tool.name for tool in shown.tools],
        "options": shown.options,
        "system": "".join(one.text for one in shown.messages if one.role == "system"),
        "messages": [_text(one) for one in shown.messages if one.role != "system"],
    }


def _text(message: ShownMessage) -> str:
    calls = (f"{name} {args}" for name, args in message.calls)
    return "\n".join(filter(None, [message.text, *calls]))
