"""Take a session's changes to files back, between its turns, and tell the model of it."""

from collections.abc import Sequence

from nodwyn.checkpoints import undo
from nodwyn.checkpoints.changes.reports import UndoReport
from nodwyn.checkpoints.undo import some
from nodwyn.errors import Refused
from nodwyn.log.events import Event, HarnessMsg, UndoAction
from nodwyn.session.session import Session

_WHAT_THE_USER_DID = {
    "undo": "undid a turn's changes to files",
    "redo": "redid the changes that they had undone",
    "rewind": "put files back as they were at an earlier message",
}


async def take_back(
    session: Session,
    action: UndoAction,
    *,
    seq: int = 0,
    keep: Sequence[str] = (),
    dry_run: bool = False,
    expect: str | None = None,
) -> UndoReport:
    async with session.changing():
        recorder = session.resources.toolbox.checkpoints.recorder
        report = await undo.take_back(
            recorder, action, seq=seq, keep=keep, dry_run=dry_run, expect=expect
        )
        if report.paths and not dry_run:  # or the model would go on as if its changes stood
            parts = (("Restored", report.restored), ("Removed", report.removed))
            facts = "".join(f" {verb}: {some(names)}." for verb, names in parts if names)
            base = session.journal.conversation.base
            text = f"[The user {_WHAT_THE_USER_DID[action]}.{facts}]"
            session.journal.append(HarnessMsg(text, "notice", ctx=base.id))
        return report


async def take_back_events(fork: Session, original: str, later: list[Event]) -> str:
    """Take back what the original did after the fork's last event. Gives a line for the user."""
    checkpoints = fork.resources.toolbox.checkpoints
    if checkpoints.recorder.old_journals.with_name(original).exists():
        raise Refused(f"an earlier release made those changes; use nodwyn undo {original}")
    async with fork.changing():
        names = await checkpoints.take_back_events(later, fork.journal.conversation.base.id)
    if not names:
        return "The files are already as they were."
    return f"Put back {some(names)}. To reverse that: nodwyn undo {fork.id}"
