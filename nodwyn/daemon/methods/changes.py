"""Methods that show a session's changes to files, take them back, and delete a session."""

from typing import Literal

import trio

from nodwyn.checkpoints.changes.reports import Listing, UndoReport
from nodwyn.daemon.connection import Connection
from nodwyn.daemon.methods.sessions import Target, acting_on
from nodwyn.daemon.table import EVERYONE, OWNER, method
from nodwyn.log.events import UndoAction


class Diffing(Target):
    scope: Literal["turn", "session"] = "turn"


@method("session.diff", callers=EVERYONE, slow=True)
async def diff(caller: Connection, params: Diffing) -> Listing:
    """What the agent changed in its last turn that changed files, or in the whole session. What
    has been undone, and the user's own edits, are left out."""
    checkpoints = (await acting_on(caller, params.id)).resources.toolbox.checkpoints
    return await checkpoints.diff(whole_session=params.scope == "session")


class Undoing(Target, kw_only=True):
    dry_run: bool = False
    keep: tuple[str, ...] = ()
    expect: str | None = None


async def _take_back(
    caller: Connection, params: Undoing, action: UndoAction, seq: int = 0
) -> UndoReport:
    from nodwyn.session.changes import take_back

    session = await acting_on(caller, params.id)
    return await take_back(
        session, action, seq=seq, keep=params.keep, dry_run=params.dry_run, expect=params.expect
    )


@method("session.undo", callers=OWNER, slow=True)
async def undo(caller: Connection, params: Undoing) -> UndoReport:
    """Take back the last turn that changed files, by tools or by commands, and keep the user's
    later edits. Refused, with kind `conflict`, if both changed the same lines. `keep` lists paths
    to leave alone. A `dry_run` changes nothing; given its `token` as `expect`, the real call is
    refused unless it would change the same files."""
    return await _take_back(caller, params, "undo")


@method("session.redo", callers=OWNER, slow=True)
async def redo(caller: Connection, params: Undoing) -> UndoReport:
    """Reverse the last `session.undo` or `session.restore`. It takes what `session.undo` does."""
    return await _take_back(caller, params, "redo")


class Restoring(Undoing):
    seq: int


@method("session.restore", callers=OWNER, slow=True)
async def restore(caller: Connection, params: Restoring) -> UndoReport:
    """Like `session.undo`, for all that the agent changed since the event `seq`. The conversation
    stays; to take that back as well, call `session.rewind` afterwards."""
    return await _take_back(caller, params, "rewind", params.seq)


@method("session.delete", callers=OWNER, slow=True)
async def delete(caller: Connection, params: Target) -> None:
    """Close the session, and remove its log, its images and its checkpoints for good. Watchers
    are sent `sessions.changed`, with its id in `deleted`."""
    from nodwyn.session.deletion import delete_session

    hub = caller.hub
    session_id = hub.resolve(params.id)
    await hub.close(session_id)
    await trio.to_thread.run_sync(delete_session, hub.paths, session_id)
    hub.tell_watchers(deleted=[session_id])
