"""Delete a session, with everything that it stored."""

from contextlib import ExitStack, suppress

from nodwyn.checkpoints.copies import remove_abandoned
from nodwyn.checkpoints.store.folder import Store, reason
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.checkpoints.system import remove_tree
from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError, Refused
from nodwyn.log.events import SessionStart
from nodwyn.log.store import LogFile, blobs_dir, log_path, read_log


def delete_session(paths: Paths, session_id: str) -> None:
    """Refused while it is open anywhere. The log goes last, so after a crash it can be redone."""
    log, repo = log_path(paths.sessions_dir, session_id), ""
    with suppress(NodwynError):  # a damaged session can be deleted too
        repo = "".join(one.repo for one in read_log(log, 1) if isinstance(one, SessionStart))
    with ExitStack() as later:
        if log.exists():
            later.callback(LogFile(log).close)
        try:
            Store(paths, session_id, repo).forget()
        except (OSError, Unavailable) as error:  # on a full disk, the rest still makes room
            why = reason(error) if isinstance(error, OSError) else error
            raise Refused(
                f"session {session_id} is deleted, but its checkpoints are not: {why}. "
                "They go when another of the project's sessions is deleted"
            ) from None
        finally:
            (paths.runtime_dir / "open" / session_id).unlink(missing_ok=True)  # a killed terminal's
            remove_abandoned(paths.cache_dir / "workspaces")
            remove_tree(paths.data_dir / "undo" / session_id)
            remove_tree(blobs_dir(paths.sessions_dir, session_id))
            for file in (log.with_suffix(".torn"), log.with_suffix(".partial"), log):
                file.unlink(missing_ok=True)
