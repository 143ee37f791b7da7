"""Write the events that begin a session, or that take one up again."""

from pathlib import Path

from msgspec import Struct

from nodwyn.errors import Refused, UsageError
from nodwyn.journal import closing
from nodwyn.log import events as ev
from nodwyn.models.choice import CONTROL
from nodwyn.scripting.sources import resolve_strategies
from nodwyn.session.resources import Resources


class Options(Struct, kw_only=True):
    repo: Path = Path()  # on resume, only the folder that a strategy's path starts from
    choice: ev.Choice | None = None
    delegates: list[str] | None = None
    judge: str | None = None
    strategy: str | list[str] | None = None
    yes: bool = False
    no_sandbox: bool = False
    attended: bool = True
    by: ev.Via = "local"
    deferred: bool = False  # no file until something worth keeping happens


def project_folder(path: Path | str) -> Path:
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"the project {path} is not a folder; check its path, or put it back")
    if not str(folder).isprintable():
        raise UsageError(f"the path {str(folder)!r} is not printable UTF-8; rename the folder")
    return folder


async def start(resources: Resources, options: Options) -> list[str]:
    """Returns each strategy's name or path."""
    journal, models = resources.journal, resources.models
    _check_judge(resources, options.judge)
    choice = _given(options.choice)
    models.restore(choice and models.checked(choice)[0])
    journal.append(
        ev.SessionStart(
            ev.FORMAT, journal.id, str(resources.repo), models.in_force(), options.judge
        )
    )
    if choice:
        await models.switch(choice, options.by, opening=True)
    if options.delegates:
        journal.append(ev.SessionDelegates(_checked_delegates(resources, options.delegates)))
    return resolve_strategies(options.strategy, resources.repo)


async def resume(resources: Resources, options: Options, set_aside: Path | None) -> list[str]:
    """Returns each strategy's name or path."""
    journal, state, models = resources.journal, resources.journal.state, resources.models
    config = resources.services.config()
    _check_judge(resources, options.judge)
    last = state.strategy.strategy if state.strategy else None
    strategies = resolve_strategies(options.strategy or last, options.repo)

    closing.recover(journal)
    unsent = [message.text for message in state.queue.values()]
    closing.drop_queue(journal)
    models.restore(state.choice)
    judge = options.judge or state.judge
    journal.append(ev.SessionResume(models.in_force(), judge, models.unavailable))
    if set_aside:
        journal.note(f"the log's last line was cut short, and is kept in {set_aside}")
    for text in unsent:
        journal.note(f"this queued message was never sent: {text}")

    still_offered = [name for name in state.delegates if name in config.models]
    if options.delegates is not None:
        set_delegates(resources, options.delegates)
    elif still_offered != state.delegates:
        journal.append(ev.SessionDelegates(still_offered))
    await models.apply_queued()
    if choice := _given(options.choice):
        await models.switch(choice, options.by)
    if models.unavailable:
        journal.note(models.unavailable)
    return strategies


def set_delegates(resources: Resources, names: list[str]) -> None:
    if resources.journal.state.opened_with_delegates:
        resources.journal.append(ev.SessionDelegates(_checked_delegates(resources, names)))
    elif names:
        raise Refused(
            "this session opened without helpers, and its tool list is fixed; "
            "open a new one with --delegate NAME"
        )


def _given(choice: ev.Choice | None) -> ev.Choice | None:
    return None if choice == ev.Choice() else choice


def _check_judge(resources: Resources, name: str | None) -> None:
    if name:
        resources.services.config().model(name)


def _checked_delegates(resources: Resources, names: list[str]) -> list[str]:
    for name in names:
        if name == CONTROL:
            raise UsageError("control is the task's own model; name a helper by its [models.NAME]")
        resources.services.config().model(name)
    return sorted(set(names))
