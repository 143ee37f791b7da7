"""What clients are shown of a session, whether it is open or only a log."""

from collections.abc import Sequence

from msgspec import Struct

from nodwyn.log import events as ev
from nodwyn.log.index import Summary
from nodwyn.session.details import Details
from nodwyn.session.session import Session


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


def row_of(session: Session, *, is_open: bool) -> SessionRow:
    details = session.details()
    return SessionRow(
        id=details.id,
        repo=details.repo,
        title=details.title,
        updated=session.events[-1].ts,
        model=details.model and details.model.model,
        open=is_open,
        busy=details.busy,
        waiting=len(details.waiting),
    )


def row_from(summary: Summary) -> SessionRow:
    return SessionRow(
        id=summary.id,
        repo=str(summary.repo),
        title=summary.title,
        updated=summary.updated,
        model=summary.model,
        damaged=bool(summary.damaged),
    )


def details_from(events: Sequence[ev.Event]) -> Details:
    raise NotImplementedError
