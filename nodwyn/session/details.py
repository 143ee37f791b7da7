"""A session as its clients see it. Nothing here holds a key."""

from msgspec import Struct

from nodwyn.egress.origin import host_of
from nodwyn.errors import ConfigError
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Choice, Confirm, Mode
from nodwyn.log.index import given_title
from nodwyn.models.choice import ModelChoice
from nodwyn.tools.permissions.mode import SessionChoices
from nodwyn.window.sizing import marks_for


class ModelDetails(Struct):
    name: str | None
    server: str | None
    model: str | None
    effort: str | None
    host: str | None
    queued: Choice | None = None
    unavailable: str | None = None


class Details(Struct):
    id: str
    repo: str
    title: str
    busy: bool
    running: bool
    waiting: list[Confirm]
    queued: list[str]
    delegates: list[str]
    may_delegate: bool  # it opened with helpers, so they can be changed
    judge: str | None
    model: ModelDetails | None
    context_tokens: int  # of the next request, untrimmed
    high_water: int
    sized: bool  # if not, the high water is only that of an unknown context
    cost: float
    seq: int
    mode: Mode | None


def details_of(
    journal: Journal, models: ModelChoice, choices: SessionChoices, *, busy: bool, running: bool
) -> Details:
    state = journal.state
    in_force, model = models.in_force(), None
    if in_force:
        model = ModelDetails(
            in_force.name,
            in_force.server,
            in_force.model,
            in_force.effort,
            host_of(in_force.url) if in_force.url else None,
            state.queued_choice.choice if state.queued_choice else None,
            models.unavailable,
        )
    try:
        mode = choices.mode
    except ConfigError:  # a session can be shown even so
        mode = None
    marks = models.marks or marks_for(None, None)
    *_, context = (open_ for open_ in journal.conversation.base.subtree() if not open_.helper)
    window = journal.conversation.window(context, (model and model.model) or "", marks)
    return Details(
        id=journal.id,
        repo=state.repo,
        title=given_title(journal.blobs.folder) or state.title,
        busy=busy,
        running=running,
        waiting=list(state.confirms.values()),
        queued=[message.text for message in state.queue.values()],
        delegates=state.delegates,
        may_delegate=state.opened_with_delegates,
        judge=state.judge,
        model=model,
        context_tokens=window.tokens(),
        high_water=marks.high_water,
        sized=models.marks is not None,
        cost=state.cost,
        seq=len(journal.events),
        mode=mode,
    )
