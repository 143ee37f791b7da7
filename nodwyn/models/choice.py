"""The conversation's model: choosing it, restoring it, and never falling back.

The config as it is now decides each request. The log says where the conversation has been going,
and it goes to another host only if a person chose that, or agrees when asked.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
import trio
from msgspec.structs import replace

from nodwyn.config.schema import CONTROL, Config, Model
from nodwyn.egress.door import Door
from nodwyn.egress.origin import host_of
from nodwyn.errors import ConfigError, Halt, NodwynError, Refused, UsageError
from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.log.events import Choice, Marks, ModelInForce, ModelQueued, Observed, SessionModel, Via
from nodwyn.models.catalog import Catalog
from nodwyn.models.profile import Profile, marks_of, profile_of

_CHOOSE = "(the model picker, /model, or --model NAME)"


class ModelChoice:
    def __init__(
        self,
        config: Callable[[], Config],
        door: Door,
        catalog: Catalog,
        journal: Journal,
        require: Callable[..., Awaitable[None]] | None = None,  # puts a Confirm; raises on a no
    ) -> None:
        self._config = config
        self._door = door
        self._catalog = catalog
        self._journal = journal
        self._require = require
        self._choice = Choice(CONTROL)
        self._model: Model | None = None  # as it last resolved
        self._profiles: dict[str, tuple[Model, Profile]] = {}
        self._following = trio.Lock()  # so that branches share one question
        self.marks: Marks | None = None  # of the conversation's model, once it has been sized
        self.unavailable: str | None = None

    def restore(self, choice: Choice | None) -> None:
        """Resolve a choice without asking any server. With none, [control] may be absent."""
        self._config()  # a broken file is an error, not a missing model
        if choice and choice.name:
            self._choice = Choice(choice.name, effort=choice.effort)
        elif choice:
            self._choice = Choice(None, choice.server, choice.model, choice.effort)
        with suppress(ConfigError, Refused):
            self.named(CONTROL)
        if self._model and self._model.num_ctx:
            self.marks = marks_of(self._model)
        elif self._model:
            self.marks = self._logged_marks(self._model.model)

    def _logged_marks(self, model_id: str) -> Marks | None:
        """As it was last sized: at a switch, or when a turn asked it."""
        for event in reversed(self._journal.events):
            match event:
                case SessionModel(model=chosen) if chosen.model == model_id:
                    return chosen.marks
                case Observed(key="model control", error=None):
                    profile = msgspec.convert(event.value, Profile)
                    return profile.marks if profile.settings.model == model_id else None
        return None

    def forget_sizes(self) -> None:
        """Once a turn, so that a server which could not give one is asked again, but not often."""
        self._profiles.clear()

    def in_force(self) -> ModelInForce | None:
        """A host that nobody has agreed to is not in force."""
        if self._model is None or self._has_moved(self._model):
            return self._journal.state.model
        return _in_force(self._model, self._choice, self.marks)

    @property
    def available(self) -> bool:
        return self._model is not None

    def check_available(self) -> None:
        with suppress(ConfigError):  # a turn need not ask a model; if it does, it is told
            self.named(CONTROL)

    def named(self, name: str) -> Model:
        """As the config has it now."""
        config = self._config()
        if name != CONTROL:
            return config.model(name)
        self._model = self.unavailable = None
        logged = self._journal.state.model
        try:
            self._model = self._old_default(config) or self._resolve(self._choice)
        except ConfigError:
            if logged is None:
                raise
            label = logged.model if self._choice.name == CONTROL else _label(self._choice)
            self.unavailable = (
                f"this session was left on {label}, which config.toml no longer offers. "
                f"Choose a model for it {_CHOOSE}, or add that one back"
            )
            raise Refused(self.unavailable, kind="config") from None
        return self._model

    async def profile(self, name: str) -> Profile:
        """A server is asked for sizes once a turn, and again if the model's settings change."""
        model = self.named(name)
        if name == CONTROL and _identity(self._journal.state.model) != model.identity:
            async with self._following:
                await self._follow(model)
        if name not in self._profiles or self._profiles[name][0] != model:
            effort = self._choice.effort if name == CONTROL else None
            self._profiles[name] = model, await self._size(model, effort)
        profile = self._profiles[name][1]
        if name == CONTROL:
            self.marks = profile.marks
        return profile

    def _old_default(self, config: Config) -> Model | None:
        """A new default is for new sessions: this one keeps its model while the config has it.

        One that has never had an answer takes a new id on the same host as a correction.
        """
        logged, default = self._journal.state.model, config.control
        if self._choice.name != CONTROL or logged is None:
            return None
        if default and default.identity == _identity(logged):
            return None
        if default and not self._has_moved(default) and not self._was_answered():
            return None
        offered = list(config.models.values())
        if logged.server in config.servers and logged.model:
            offered.append(config.model_on(logged.server, logged.model))
        return next((model for model in offered if model.identity == _identity(logged)), None)

    async def _follow(self, model: Model) -> None:
        """Log that an edit of the config has changed the conversation's model."""
        logged = self._journal.state.model
        if _identity(logged) == model.identity:
            return
        if logged and self._has_moved(model) and not self._is_correction(logged, model):
            old, new = host_of(logged.url or ""), host_of(model.url)
            moved = f"This conversation was with {old}; config.toml now has {model.model} at {new}."
            way_out = f"Choosing a model for it {_CHOOSE} settles that; never --yes."
            if not (self._require and self._journal.state.turn_start):
                raise Refused(f"{moved} {way_out}", kind="config")
            question = ev.Confirm("model", f"{moved} Send it there?")
            try:
                await self._require(question, yes_answers=False, way_out=way_out)
            except Refused:
                raise Refused(f"{moved} It was not sent. {way_out}", kind="config") from None
        self._journal.append(SessionModel(_in_force(model, self._choice, None), "local"))

    def _has_moved(self, model: Model) -> bool:
        logged = self._journal.state.model
        return bool(logged and logged.url and host_of(logged.url) != host_of(model.url))

    def _is_correction(self, logged: ModelInForce, model: Model) -> bool:
        """The address of the very server that this conversation tried, and never reached."""
        is_same = logged.server == model.server and (model.server or logged.model == model.model)
        has_failed = any(isinstance(event, ev.LlmError) for event in self._journal.events)
        return bool(is_same) and has_failed and not self._was_answered()

    def _was_answered(self) -> bool:
        return any(isinstance(event, ev.LlmResp) for event in self._journal.events)

    async def switch(self, choice: Choice, by: Via, *, opening: bool = False) -> None:
        """Changes nothing if it raises. On the model in force, only the effort changes."""
        choice, model = self.checked(choice)
        marks = self.marks
        if opening or not (self._model and _same_window(model, self._model)):
            if model.credential:
                await self._door.require_key(model.credential)
            self._catalog.forget(model)
            marks = (await self._size(model, choice.effort)).marks
            self._check_fit(model, marks)
        self._journal.append(SessionModel(_in_force(model, choice, marks), by))
        self._choice, self._model, self.marks, self.unavailable = choice, model, marks, None
        self.forget_sizes()

    def queue(self, choice: Choice, by: Via) -> None:
        self._journal.append(ModelQueued(self.checked(choice)[0], by))

    async def apply_queued(self) -> None:
        while (queued := self._journal.state.queued_choice) and queued.choice:
            seen = len(self._journal.events)
            try:
                await self.switch(queued.choice, queued.by)
            except Halt:
                raise
            except NodwynError as error:
                self._journal.note(f"the switch to {_label(queued.choice)} was not made: {error}")
                self._journal.append(ModelQueued(None, queued.by))
            for later in reversed(self._journal.events[seen:]):
                if isinstance(later, ModelQueued) and later.choice:  # made while we were sizing
                    self._journal.append(ModelQueued(later.choice, later.by))
                    break

    def checked(self, choice: Choice) -> tuple[Choice, Model]:
        if choice.name and (choice.server or choice.model):
            raise UsageError("choose a model by name, or by server and model, but not both")
        if bool(choice.server) != bool(choice.model):
            raise UsageError("a model that is not chosen by name needs both server and model")
        queued = self._journal.state.queued_choice
        if not (choice.name or choice.server) and queued and queued.choice:
            choice = replace(queued.choice, effort=choice.effort)
        if choice.name or choice.server:
            model = self._resolve(choice)
        else:
            choice, model = replace(self._choice, effort=choice.effort), self.named(CONTROL)
            if self._has_moved(model):
                raise Refused(f"its model is now at {host_of(model.url)}; choose it by name first")
        if choice.effort and model.efforts and choice.effort not in model.efforts:
            raise UsageError(
                f"{_label(choice)} has no effort {choice.effort!r}; "
                f"config.toml lists {', '.join(model.efforts)}"
            )
        return choice, model

    def _resolve(self, choice: Choice) -> Model:
        config = self._config()
        if choice.name:
            return config.model(choice.name)
        return config.model_on(choice.server or "", choice.model or "")

    async def _size(self, model: Model, effort: str | None) -> Profile:
        facts = await self._catalog.facts(model, self._journal.append)
        self._journal.note_once(facts.note)
        return profile_of(model, facts, effort)

    def _check_fit(self, model: Model, marks: Marks) -> None:
        conversation = self._journal.conversation
        if marks.ceiling is None or not conversation.base.entries:
            return
        window = conversation.window(conversation.base, model.model, marks)
        if (tokens := window.tokens(window.trimmed())) > marks.ceiling:
            raise Refused(
                f"the conversation needs about {tokens:,} tokens even when trimmed, and "
                f"{model.name} has room for {marks.ceiling:,}. Compact first (/compact), "
                "or choose a model with a larger context"
            )


def _in_force(model: Model, choice: Choice, marks: Marks | None) -> ModelInForce:
    effort = choice.effort or model.effort
    where = {"provider": model.provider, "url": model.url}
    name = None if model.name == f"{model.server}/{model.model}" else model.name
    return ModelInForce(name, model.server, model.model, effort, **where, marks=marks)


def _identity(logged: ModelInForce | None) -> tuple[str | None, ...] | None:
    return (logged.provider, logged.url, logged.model) if logged else None


def _same_window(one: Model, other: Model) -> bool:
    sizes = one.num_ctx == other.num_ctx and marks_of(one) == marks_of(other)
    return sizes and one.identity == other.identity and one.credential == other.credential


def _label(choice: Choice) -> str:
    return choice.name or f"{choice.model} on {choice.server}"
