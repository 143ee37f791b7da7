"""What a person has chosen for one session: its mode, and more folders. The log keeps both."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from nodwyn.config.paths import real_path
from nodwyn.config.schema import Config
from nodwyn.errors import Refused, UsageError
from nodwyn.journal.journal import Journal
from nodwyn.log.events import HarnessMsg, Mode, SessionFolders, SessionMode, Via

STRICTEST_FIRST: tuple[Mode, ...] = ("plan", "ask", "auto")

# What the model is told, by the message's origin.
_NOTICES = {
    "plan-mode": "[Plan mode: the project is read-only. Investigate, and propose a plan.]",
    "plan-mode-end": "[Plan mode has ended: you may change the project.]",
}


class SessionChoices:
    def __init__(self, journal: Journal, config: Callable[[], Config]) -> None:
        self._journal = journal
        self._file_config = config
        self._held_in: int | None = None  # the turn whose strategy keeps the project read-only

    @property
    def mode(self) -> Mode:
        return self._journal.state.mode or self._file_config().approvals.mode

    @property
    def read_only(self) -> bool:
        is_held = self._held_in is not None and self._held_in == self._journal.state.turn_start
        return is_held or self.mode == "plan"

    def hold_read_only(self, held: bool) -> None:
        self._held_in = self._journal.state.turn_start if held else None

    def config(self) -> Config:
        """The user's config, with this session's folders among those that can be written."""
        config, folders = self._file_config(), self._journal.state.folders
        if not folders:
            return config
        write = tuple(dict.fromkeys((*config.sandbox.write, *folders)))
        return replace(config, sandbox=replace(config.sandbox, write=write))

    @property
    def mode_after_plan(self) -> Mode:
        """The mode once a person has accepted a plan."""
        modes = (self.mode, self._file_config().approvals.mode)
        return next((mode for mode in modes if mode != "plan"), "auto")

    def check_mode(self, mode: Mode, by: Via) -> None:
        if by == "invite" and STRICTEST_FIRST.index(mode) > STRICTEST_FIRST.index(self.mode):
            raise Refused(
                f"an invited device may not loosen the mode from {self.mode} to {mode}; do it on "
                "the computer that nodwyn runs on, or sign in with your passkey",
                kind="forbidden",
            )

    def set_mode(self, mode: Mode, by: Via = "local") -> None:
        self.check_mode(mode, by)
        self._journal.append(SessionMode(mode, by))

    def add_folders(self, folders: list[Path], by: Via = "local") -> None:
        if by != "local":
            raise Refused("only the computer that nodwyn runs on may add folders", kind="forbidden")
        real = [str(real_path(folder)) for folder in folders]
        for folder in real:
            if not (Path(folder).is_dir() and folder.isprintable()):
                raise UsageError(f"--add-dir: {folder!r} is not a folder with a printable name")
        self._journal.append(SessionFolders(real))

    def tell_model(self) -> None:
        """Call it before a turn. Plan mode is named each time, as a compaction may have lost it."""
        conversation = self._journal.conversation
        began, ended = (conversation.last_added.get(origin, 0) for origin in _NOTICES)
        if self.read_only or began > ended:
            origin = "plan-mode" if self.read_only else "plan-mode-end"
            self._journal.append(HarnessMsg(_NOTICES[origin], origin, ctx=conversation.base.id))
