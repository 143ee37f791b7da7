"""Copy a session up to an event, as a new session that goes on from there."""

from msgspec.structs import replace

from nodwyn.checkpoints.store.folder import Store
from nodwyn.config.paths import Paths
from nodwyn.errors import UsageError
from nodwyn.journal import closing
from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.log.moves import remember_move
from nodwyn.log.store import Blobs, blobs_dir, log_path, new_id, read_log
from nodwyn.session.deletion import delete_session


def fork(paths: Paths, original: str, at: int | None, *, with_files: bool = False) -> str:
    """Events keep their seqs, so requests replay, and each image keeps its one host."""
    sessions_dir = paths.sessions_dir
    if at is not None and at < 1:
        raise UsageError("--at takes the seq of an event, from 1; nodwyn log --json shows them")
    start, *rest = read_log(log_path(sessions_dir, original), at)
    assert isinstance(start, ev.SessionStart)
    if at and at > len(rest) + 1:
        raise UsageError(f"session {original} has only {len(rest) + 1} events; give a smaller --at")

    copy = new_id()
    journal = Journal.stored_in(sessions_dir, copy)
    journal.restore([replace(start, id=copy, forked_from=original, attempt=None), *rest])
    closing.drop_queue(journal)
    closing.withdraw_confirms(journal)
    if journal.state.turn_start:
        closing.end_turn(journal, ev.TurnEnd("stopped"))
    files = "" if with_files else "; files were not rolled back"
    journal.note(f"forked from {original} at event {len(rest) + 1}{files}")
    images = Blobs(blobs_dir(sessions_dir, original))
    try:
        for event in rest:
            if isinstance(event, ev.Attach) and event.digest:
                journal.blobs.put(images.get(event.digest))
            for image in event.images if isinstance(event, ev.ToolResult) else ():
                journal.blobs.put(images.get(image.digest))
        Store(paths, original, start.repo).share_with(copy)
        remember_move(sessions_dir, journal.events[0], journal.state.repo)
        journal.keep()
        journal.sync()
    except BaseException:
        journal.close()
        delete_session(paths, copy)
        raise
    journal.close()
    return copy
