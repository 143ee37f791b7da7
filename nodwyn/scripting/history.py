"""A project's logs, as a strategy may read them."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from nodwyn.errors import Refused
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Event, SessionStart
from nodwyn.log.index import Scope, Summary, each_session
from nodwyn.log.moves import present_place
from nodwyn.log.store import log_path, read_log


class History:
    def __init__(self, sessions_dir: Path, repo: Path, journal: Journal) -> None:
        self._sessions_dir = sessions_dir
        self._repo = repo
        self._journal = journal

    def others(self, most: int) -> Iterator[Summary]:
        """The latest other sessions that have a message, newest first."""
        found = each_session(self._sessions_dir, Scope(self._repo))
        return islice((one for one in found if one.title and one.id != self._journal.id), most)

    def events(self, session_id: str) -> list[Event]:
        if session_id == self._journal.id:
            return list(self._journal.events)
        events = read_log(log_path(self._sessions_dir, session_id))
        start, repo = events[0], str(self._repo)
        assert isinstance(start, SessionStart)
        if present_place(self._sessions_dir, start, repo) != repo:
            raise Refused(
                f"session {session_id} is another project's; (session-list) gives this one's"
            )
        return events
