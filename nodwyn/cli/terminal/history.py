"""What was typed before, kept in a file that only its owner can read."""

from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import FileHistory

# Limit on an entry of the chat's or the REPL's history file: it is sent, but not kept, since the
# whole file is read at each start.
MAX_REMEMBERED_CHARS = 20_000


class PrivateHistory(FileHistory):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def store_string(self, string: str) -> None:
        if len(string) > MAX_REMEMBERED_CHARS:
            return
        with suppress(OSError):  # a full disk must not eat the message
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            super().store_string(string)
