"""The files that no checkpoint holds: commands cannot change them, and see masks of the secret."""

import os
import stat
import time
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from nodwyn.checkpoints.omissions import GIT_CONFIG
from nodwyn.egress.secret_files import is_secrets_file
from nodwyn.tools.call import ToolError
from nodwyn.tools.sandbox.git import git_text
from nodwyn.tools.secrets.known import learn, learn_file
from nodwyn.tools.secrets.masks import mask_settings
from nodwyn.tools.secrets.values import STAND_IN
from nodwyn.tools.setting import ToolSetting

# Limit on the files that no checkpoint holds, each of which is a mount: commands are refused.
MAX_UNHELD = 1000

_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE, by which Linux dates files


class Unheld(Struct, frozen=True):
    """A read-only file, as a command is shown it."""

    source: str
    is_masked: bool = False


class UnheldFiles:
    def __init__(self, setting: ToolSetting) -> None:
        self._setting = setting
        self._project = setting.project
        self._users: set[str] = set()  # those that no command made
        # Once secret, always: a command could make its folder look like one of dependencies.
        self._secrets: set[str] = set()
        self._masks: dict[str, tuple[tuple[int, ...], bytes]] = {}  # each with the file's stamp
        self._starts: list[int] = []
        self._ends: list[int] = []  # of the times during which a foreground command ran

    def now(self) -> int:
        return time.clock_gettime_ns(_FILE_CLOCK)

    def ran_since(self, start: int) -> None:
        """A new file that dates from a command's run is taken as that command's work."""
        while self._ends and self._ends[-1] >= start:
            start = min(start, self._starts.pop())
            self._ends.pop()
        self._starts.append(start)
        self._ends.append(time.time_ns())

    def _is_a_commands(self, path: str, status: os.stat_result) -> bool:
        run = bisect_right(self._starts, status.st_ctime_ns) - 1
        return path not in self._users and run >= 0 and status.st_ctime_ns <= self._ends[run]

    def show(self, paths: Iterable[str]) -> dict[str, Unheld]:
        """How to show each of these, and each secrets file that was found before."""
        shown = {}
        for path in {*paths, *self._secrets}:
            with suppress(OSError):
                status = os.lstat(path)
                is_file = stat.S_ISREG(status.st_mode)
                if GIT_CONFIG.search(os.fsencode(path)) and is_file:
                    shown[path] = self.settings(path)
                elif stat.S_ISDIR(status.st_mode):
                    shown[path] = Unheld(path)
                elif is_file and not self._is_a_commands(path, status):
                    self._users.add(path)
                    if is_secrets_file(path):
                        self._secrets.add(path)
                    shown[path] = (
                        self._secret(path, status) if path in self._secrets else Unheld(path)
                    )
        if len(shown) > MAX_UNHELD:
            raise ToolError(
                f"The project has over {MAX_UNHELD:,} untracked secrets files or very large files,"
                f" such as {self._project.name(max(shown))}, which is more than the sandbox can"
                " guard. The user can track them, or put a CACHEDIR.TAG file in their folder."
            )
        return shown

    def settings(self, path: str) -> Unheld:
        """A file of git's, with stand-ins for any passwords."""
        found: set[str] = set()
        masked = mask_settings(git_text(Path(path)), found)
        if not found:
            return Unheld(path)
        learn(found, self._setting.door.redactor)
        return Unheld(str(self._project.scratch.file(os.fsencode(f"{masked}\n"))))

    def _secret(self, path: str, status: os.stat_result) -> Unheld:
        stamp = status.st_ino, status.st_size, status.st_ctime_ns
        if self._masks.get(path, (None,))[0] != stamp:
            self._masks[path] = stamp, learn_file(path, self._setting.door.redactor)
        mask = self._masks[path][1]
        if self._setting.approvals.allows_secret_file(path):
            return Unheld(path)
        # With no stand-in it may still have lost a comment, and so must stay out of git too.
        is_same = STAND_IN.encode() not in mask and mask == Path(path).read_bytes()
        return Unheld(path) if is_same else Unheld(str(self._project.scratch.file(mask)), True)
