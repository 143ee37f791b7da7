"""Running git so that it reads none of the user's settings, and starts no other program."""

import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from nodwyn.checkpoints.system import find_program
from nodwyn.errors import Refused

_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}  # with no HOME, there are no settings of the user's
_SETTINGS = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")


class Unavailable(Refused):
    """No checkpoint can be had. The message is a clause that says why."""

    kind = "checkpoint"


class NoGit(Unavailable):
    """Unlike the other causes, this one is there to stay, and edits go on in spite of it."""


class Git:
    def __init__(self, folder: Path, project: str) -> None:
        """`folder` is the git folder. The program never comes from `project`."""
        self._folder = folder
        program = find_program("git", project)
        if program is None:
            raise NoGit("git is not installed")
        self._program = program

    def start(
        self,
        *arguments: str,
        errors: int = subprocess.DEVNULL,
        env: Mapping[str, str] = {},
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._program, *_SETTINGS, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=self._folder.parent,
            env={**_ENVIRONMENT, "GIT_DIR": str(self._folder), **env},
            start_new_session=True,  # Ctrl-C at the terminal is for nodwyn to handle
        )

    def run(
        self, *arguments: str, given: Iterable[bytes] = (), env: Mapping[str, str] = {}
    ) -> bytes:
        """Its output. The command must read all that it is `given` before it writes much."""
        with self.start(*arguments, errors=subprocess.PIPE, env=env) as process:
            assert process.stdin
            with suppress(BrokenPipeError):  # it failed, and says why
                process.stdin.writelines(given)
            output, errors = process.communicate()
        if process.returncode:
            said = errors.decode(errors="replace").strip().partition("\n")[0]
            if b"No space left" in errors or b"Out of diskspace" in errors:
                raise Unavailable("the disk is full")
            raise Unavailable(f"git failed ({said[:200] or f'status {process.returncode}'})")
        return output
