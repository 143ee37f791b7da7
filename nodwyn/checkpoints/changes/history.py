"""Which changes stand and which have been undone, as a session's events tell it."""

from collections.abc import Iterable
from itertools import takewhile

from nodwyn.checkpoints.changes.reversal import Trees
from nodwyn.log.events import Event, FilesChanged, FilesRestored, FilesUndo


def trees_of(events: Iterable[Event]) -> list[Trees]:
    """Everything that these events did to the files, undoing included."""
    changes = (event for event in events if isinstance(event, FilesChanged | FilesUndo))
    return [(change.before, change.after) for change in changes if change.before]


class History:
    def __init__(self, events: Iterable[Event]) -> None:
        self.standing: list[FilesChanged] = []  # oldest first
        self.undone: list[tuple[FilesUndo, list[FilesChanged]]] = []
        self.unfinished: tuple[FilesUndo, list[FilesChanged]] | None = None
        for event in events:
            if isinstance(event, FilesChanged):
                self._changed(event)
            elif isinstance(event, FilesUndo):
                self._undid(event)
            elif isinstance(event, FilesRestored):
                self.unfinished = None

    def _changed(self, change: FilesChanged) -> None:
        if change.turn < 0:  # the first release's are taken over from the newest back
            self.standing.insert(0, change)
        else:
            self.standing.append(change)
            self.unfinished = self.unfinished if change.minor else None

    def _undid(self, undo: FilesUndo) -> None:
        if undo.action == "redo":
            _, changes = self.undone.pop()
            self.standing += changes
        else:
            seqs = set(undo.changes)
            changes = [change for change in self.standing if change.seq in seqs]
            self.standing = [change for change in self.standing if change.seq not in seqs]
            self.undone.append((undo, changes))
        self.unfinished = undo, changes

    def last_turn(self) -> list[FilesChanged]:
        """The changes of the latest turn that made any worth undoing."""
        turn = next((one.turn for one in reversed(self.standing) if not one.minor), None)
        others = (one for one in reversed(self.standing) if one.turn == turn or not one.minor)
        return list(takewhile(lambda one: one.turn == turn, others))[::-1]

    def since(self, seq: int) -> list[FilesChanged]:
        """What a background job did beside an earlier turn is logged late, but is that turn's."""
        later = (one for one in self.standing if one.seq > seq and one.turn > 0)
        return [one for one in later if one.turn >= seq or not one.unclear]
