"""Write the events that begin a session, or that take one up again."""

from pathlib import Path

from msgspec import Struct

from nodwyn.config.paths import real_path
from nodwyn.config.schema import CONTROL, McpServer
from nodwyn.errors import Refused, UsageError
from nodwyn.journal import closing
from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.log.moves import folder_identity, remember_move, renamed_place
from nodwyn.scripting.sources import resolve_strategies, strategy_list
from nodwyn.session.resources import Resources
from nodwyn.tools.project import project_root, within


class Options(Struct, kw_only=True):
    repo: Path = Path()  # on resume, where the user is: relative paths start there
    moved_here: bool = False  # the session's project is gone from where it was, and is now `repo`
    choice: ev.Choice | None = None
    delegates: list[str] | None = None
    judge: str | None = None
    strategy: str | list[str] | None = None
    mode: ev.Mode | None = None
    add_dirs: list[Path] = []
    environment: dict[str, str] | None = None  # for commands, if not this process's own
    mcp: list[McpServer] = []  # the client's own servers, such as an editor's
    yes: bool = False
    no_sandbox: bool = False
    attended: bool = True
    by: ev.Via = "local"
    deferred: bool = False  # no file until something worth keeping happens
    attempt: ev.AttemptAt | None = None


def project_folder(path: Path | str) -> Path:
    folder = real_path(path)
    if not folder.is_dir():
        raise UsageError(f"the project {path} is not a folder; check its path, or put it back")
    if not str(folder).isprintable():
        raise UsageError(f"the path {str(folder)!r} is not printable UTF-8; rename the folder")
    return folder


def project_now(journal: Journal, options: Options) -> Path:
    """Where a session's project is. It follows a move only to a folder that is known to be it."""
    was, here = journal.state.repo, options.repo.resolve()
    if Path(was).is_dir():
        if options.moved_here and Path(was).resolve() != here:
            raise UsageError(f"the session's project is still at {was}; leave out --moved-here")
        return project_folder(was)
    first = journal.events[0]
    assert isinstance(first, ev.SessionStart)
    if first.attempt:
        raise UsageError(
            f"session {journal.id} was an attempt of nodwyn compare, and its copy of the project "
            f"is gone, so it cannot go on. Start a new one, or read it: nodwyn log {journal.id}"
        )
    near = (str(here), project_root(str(here)))
    if now := here if options.moved_here else renamed_place(first, was, near):
        return project_folder(now)
    raise UsageError(
        f"the session's project, {was}, is no longer a folder. Put it back, or go to where it is "
        f"now and run: nodwyn --resume {journal.id} --moved-here"
    )


async def start(resources: Resources, options: Options) -> list[str]:
    """Returns each strategy's name or path."""
    journal, models = resources.journal, resources.models
    check_judge(resources, options.judge)
    choice = _given(options.choice)
    models.restore(choice and models.checked(choice)[0])
    repo = str(resources.repo)
    first = ev.SessionStart(ev.FORMAT, journal.id, repo, models.in_force(), options.judge)
    first.folder, first.attempt = folder_identity(repo), options.attempt
    journal.append(first)
    set_permissions(resources, options)
    if choice:
        await models.switch(choice, options.by, opening=True)
    if options.delegates:
        journal.append(ev.SessionDelegates(_checked_delegates(resources, options.delegates)))
    return resolve_strategies(options.strategy, resources.repo)


async def resume(resources: Resources, options: Options, set_aside: Path | None) -> list[str]:
    """Returns each strategy's name or path."""
    journal, state, models = resources.journal, resources.journal.state, resources.models
    config = resources.services.config()
    check_judge(resources, options.judge)
    last = state.strategy.strategy if state.strategy else None
    was, now = state.repo, str(resources.repo)
    moved = [now + s.removeprefix(was) if within(s, was) else s for s in strategy_list(last)]
    strategies = resolve_strategies(options.strategy or moved, options.repo)

    closing.recover(journal)
    closing.drop_queue(journal)
    models.restore(state.choice)
    judge = options.judge or state.judge
    moved_to = now if now != was else None
    remember_move(resources.services.paths.sessions_dir, journal.events[0], now)
    journal.append(ev.SessionResume(models.in_force(), judge, models.unavailable, moved_to))
    if moved_to:
        journal.note(f"the project has moved from {was} to {now}")
    set_permissions(resources, options)
    if set_aside:
        journal.note(f"the log's last line was cut short, and is kept in {set_aside}")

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


def set_permissions(resources: Resources, options: Options) -> None:
    if options.mode:
        resources.approvals.set_mode(options.mode, options.by)
    if options.add_dirs:
        resources.approvals.add_folders(options.add_dirs, options.by)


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


def check_judge(resources: Resources, name: str | None) -> None:
    if name:
        resources.services.config().model(name)


def _checked_delegates(resources: Resources, names: list[str]) -> list[str]:
    for name in names:
        if name == CONTROL:
            raise UsageError("control is the task's own model; name a helper by its [models.NAME]")
        resources.services.config().model(name)
    return sorted(set(names))
