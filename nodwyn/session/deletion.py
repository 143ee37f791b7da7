"""Delete a session, with everything that it stored."""

from contextlib import ExitStack, suppress

from nodwyn.checkpoints.copies import remove_abandoned
from nodwyn.checkpoints.copying import remove_tree
from nodwyn.checkpoints.store.folder import Store, reason
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError, Refused
from nodwyn.log.events import SessionStart
from nodwyn.log.store import LogFile, blobs_dir, log_path, read_log


def delete_session(paths: Paths, session_id: str) -> None:
    """Refused while it is open anywhere. The log goes last, so that this can be done again."""
    log, repo = log_path(paths.sessions_dir, session_id), ""
    with suppress(NodwynError):  # a damaged session can be deleted too
        repo = "".join(one.repo for one in read_log(log, 1) if isinstance(one, SessionStart))
    try:
        with ExitStack() as later:
            if log.exists():
                later.callback(LogFile(log).close)
            Store(paths, session_id, repo).forget()
            remove_abandoned(paths.cache_dir / "workspaces")
            remove_tree(paths.data_dir / "undo" / session_id)
            remove_tree(blobs_dir(paths.sessions_dir, session_id))
            for file in (log.with_suffix(".torn"), log.with_suffix(".partial"), log):
                file.unlink(missing_ok=True)
    except (OSError, Unavailable) as error:
        why = reason(error) if isinstance(error, OSError) else error
        raise Refused(f"session {session_id} was not deleted: {why}") from None
