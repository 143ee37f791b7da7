"""What one session need not ask about again."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from nodwyn.config.grants import Grant, Grants, Kind
from nodwyn.config.paths import Paths
from nodwyn.log.events import ConfirmAnswer
from nodwyn.tools.permissions.coverage import is_family
from nodwyn.tools.project import project_root


class Granted:
    def __init__(self, paths: Paths, start: Path) -> None:
        self.start = start
        self.for_this_session: set[tuple[Kind, str]] = set()
        self._stored = Grants(paths)

    @cached_property
    def root(self) -> str:
        return project_root(str(self.start))

    def has(self, kind: Kind, what: str) -> bool:
        return (kind, what) in self.for_this_session or self._stored.has(self._here(kind, what))

    def add(self, kind: Kind, covered: Sequence[str], answer: ConfirmAnswer) -> None:
        """An invited device's word does not outlast the session."""
        if answer.by == "invite":
            self.for_this_session.update((kind, what) for what in covered)
        elif answer.answer == "everywhere":
            self._stored.add([Grant(kind, what, None) for what in covered])
        else:
            self._stored.add([self._here(kind, what) for what in covered])

    def _here(self, kind: Kind, what: str) -> Grant:
        """The same command does something else in another folder, so its grant names its own."""
        is_one_command = kind in ("command", "unsandboxed", "flagged") and not is_family(what)
        return Grant(kind, what, str(self.start) if is_one_command else self.root)
