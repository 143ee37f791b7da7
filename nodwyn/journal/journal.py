"""A live session's log. An event is written, then applied, then shown: always in that order."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from nodwyn.journal.state import State
from nodwyn.log import events as ev
from nodwyn.log.codec import reading
from nodwyn.log.store import Blobs, LogFile, blobs_dir, log_path
from nodwyn.window.conversation import Conversation

E = TypeVar("E", bound=ev.Event)
# Only the first is logged.
Item = ev.Event | ev.Live | ev.Output | ev.Progress | ev.LiveOutput

# Evaluating (+ 1 2) leaves no session behind; any of these does.
_WORTH_A_FILE = (ev.UserMsg, ev.HarnessMsg, ev.Attach, ev.LlmReq, ev.ContextNarrow, ev.EgressCheck)


class Journal:
    """It has no file until `keep`. Without a path it never has one, as in a test or a rerun."""

    def __init__(self, session_id: str, path: Path | None, blobs: Blobs) -> None:
        self.id = session_id
        self.blobs = blobs
        self.keep_on_need = False
        self._path = path
        self._file: LogFile | None = None
        self._listeners: list[Callable[[Item], object]] = []
        self.restore([])

    @classmethod
    def stored_in(cls, sessions_dir: Path, session_id: str, *, logged: bool = True) -> "Journal":
        path = log_path(sessions_dir, session_id) if logged else None
        return cls(session_id, path, Blobs(blobs_dir(sessions_dir, session_id)))

    def reopen(self) -> Path | None:
        """Take the lock and read the file. Returns where a torn last line was set aside."""
        assert self._path
        self._file, events, aside = LogFile.reopen(self._path)
        self.restore(events)
        return aside

    def restore(self, events: list[ev.Event]) -> None:
        self.events = events
        self.conversation, self.state = Conversation(), State()
        self._noted = {event.text for event in events if isinstance(event, ev.Note)}
        with reading(events) as in_order:
            for event in in_order:
                self.conversation.apply(event)
                self.state.apply(event)

    def keep(self) -> None:
        if self._path and not self._file:
            self._file = LogFile.create(self._path, self.events)

    def append(self, event: E) -> E:
        """Raises Halt if the event cannot be written, and then nothing has changed."""
        if not self._file and self.keep_on_need and isinstance(event, _WORTH_A_FILE):
            self.keep()
        event.seq, event.ts = len(self.events) + 1, round(time.time(), 3)
        if self._file:
            self._file.append(event)
        self.events.append(event)
        self.conversation.apply(event)
        self.state.apply(event)
        self.publish(event)
        return event

    def note(self, text: str) -> None:
        self.append(ev.Note(text))

    def note_once(self, text: str | None) -> None:
        if text and text not in self._noted:
            self._noted.add(text)
            self.note(text)

    def sync(self) -> None:
        if self._file:
            self._file.sync()

    def publish(self, item: Item) -> None:
        for listener in self._listeners:
            listener(item)

    def listen(self, listener: Callable[[Item], object]) -> Callable[[], None]:
        def remove() -> None:
            self._listeners = [other for other in self._listeners if other is not listener]

        self._listeners = [*self._listeners, listener]  # a copy: a listener may add or remove one
        return remove

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = self._path = None
