"""What clients are shown of a session, whether it is open or only a log."""

from contextlib import suppress

import trio
from msgspec import Struct, structs

from nodwyn.errors import ConfigError
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Event, SessionStart
from nodwyn.log.index import Summary
from nodwyn.log.store import Blobs, blobs_dir
from nodwyn.models.choice import ModelChoice
from nodwyn.services import Services
from nodwyn.session.details import Details, details_of
from nodwyn.session.session import Session
from nodwyn.tools.permissions.mode import SessionChoices


class SessionRow(Struct):
    id: str
    repo: str
    title: str
    updated: float
    model: str | None = None
    open: bool = False
    busy: bool = False
    waiting: int = 0  # questions that nobody has answered
    damaged: bool = False
    forked_from: str | None = None
    terminal: str | None = None  # "chat" or "run", if it is open in one and not in the daemon
    match: str | None = None  # in a search: the text around one of the words


def row_of(session: Session, *, is_open: bool) -> SessionRow:
    return structs.replace(row_with(session.details(), session.events), open=is_open)


def row_with(details: Details, events: list[Event]) -> SessionRow:
    start = events[0]
    return SessionRow(
        id=details.id,
        repo=details.repo,
        title=details.title,
        updated=events[-1].ts,
        model=details.model.model if details.model else None,
        busy=details.busy,
        waiting=len(details.waiting),
        forked_from=start.forked_from if isinstance(start, SessionStart) else None,
    )


def row_from(summary: Summary) -> SessionRow:
    return SessionRow(
        id=summary.id,
        repo=summary.repo,
        title=summary.title,
        updated=summary.updated,
        model=summary.model,
        damaged=summary.damaged,
        forked_from=summary.forked_from,
    )


async def details_from(services: Services, session_id: str, events: list[Event]) -> Details:
    """What a resume would find, without its lock, its interpreter or any server."""
    journal = Journal(session_id, None, Blobs(blobs_dir(services.paths.sessions_dir, session_id)))
    await trio.to_thread.run_sync(journal.restore, list(events))
    models = ModelChoice(services.config, services.door, services.catalog, journal)
    with suppress(ConfigError):  # the log can be read even so
        models.restore(journal.state.choice)
    choices = SessionChoices(journal, services.config)
    details = details_of(journal, models, choices, busy=False, running=False)
    return structs.replace(details, waiting=[], queued=[])
