"""The conversation's model: choosing it, restoring it, and never falling back."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from nodwyn.config.schema import Config, Model
from nodwyn.egress.door import Door
from nodwyn.errors import ConfigError, Halt, NodwynError, Refused, UsageError
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Choice, Marks, ModelInForce, ModelQueued, Observed, SessionModel, Via
from nodwyn.models.catalog import Catalog
from nodwyn.models.profile import Profile, profile_of
from nodwyn.window.sizing import marks_for

CONTROL = "control"


class ModelChoice:
    def __init__(
        self, config: Callable[[], Config], door: Door, catalog: Catalog, journal: Journal
    ) -> None:
        self._config = config
        self._door = door
        self._catalog = catalog
        self._journal = journal
        self._choice = Choice(CONTROL)
        self._model: Model | None = None
        self._profiles: dict[str, Profile] = {}
        self.marks: Marks | None = None  # of the conversation's model, once it has been sized
        self.unavailable: str | None = None

    def restore(self, choice: Choice | None) -> None:
        """Resolve a choice without asking any server. With none, [control] may be absent."""
        self._config()  # a broken file is an error, not a missing model
        if choice and choice.name:
            self._choice = Choice(choice.name, effort=choice.effort)
        elif choice:
            self._choice = Choice(None, choice.server, choice.model, choice.effort)
        try:
            self._model, self.unavailable = self._resolve(self._choice), None
        except ConfigError:
            if choice:
                self.unavailable = (
                    f"this session was left on {_label(choice)}, which config.toml no longer "
                    "offers. Choose a model for it (:model, or --model NAME), or add that one back"
                )
        if self._model and self._model.num_ctx:
            self.marks = marks_for(self._model.num_ctx, self._model.max_output)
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
        if self._model is None:
            return self._journal.state.model if self.unavailable else None
        return _in_force(self._model, self._choice, self.marks)

    @property
    def available(self) -> bool:
        return self._model is not None

    def check_available(self) -> None:
        if self.unavailable:
            self.restore(self._choice)  # it may have been added back
        if self.unavailable:
            raise Refused(self.unavailable, kind="config")

    def named(self, name: str) -> Model:
        if name != CONTROL:
            return self._config().model(name)
        self.check_available()
        try:
            now = self._resolve(self._choice)
        except ConfigError:
            if self._model is None:
                raise
            return self._model
        # Edited labels and prices reach an open session; another model does not.
        if self._model is None or now.identity == self._model.identity:
            self._model = now
        return self._model

    async def profile(self, name: str) -> Profile:
        """As it was when this turn first asked."""
        if name not in self._profiles:
            effort = self._choice.effort if name == CONTROL else None
            self._profiles[name] = await self._size(self.named(name), effort)
            if name == CONTROL:
                self.marks = self._profiles[name].marks
        return self._profiles[name]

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
    return ModelInForce(choice.name, model.server, model.model, effort, **where, marks=marks)


def _same_window(one: Model, other: Model) -> bool:
    sizes = (one.num_ctx, one.max_output) == (other.num_ctx, other.max_output)
    return sizes and one.identity == other.identity and one.credential == other.credential


def _label(choice: Choice) -> str:
    return choice.name or f"{choice.model} on {choice.server}"
