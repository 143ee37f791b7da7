"""The method with which the console colours code."""

import re
import subprocess
import sys

import msgspec
import trio

from nodwyn.daemon.connection import Connection
from nodwyn.daemon.table import EVERYONE, Params, method

# Limit on a block of code that the console colours: it is shown plain.
MAX_COLOURED_CHARS = 100_000
# Limit on the time to colour one block of code: it is shown plain.
COLOURING_SECONDS = 5

_ONE_AT_A_TIME = trio.lowlevel.RunVar[trio.Lock]("colouring")


class Code(Params):
    language: str
    text: str


@method("code.colour", callers=EVERYONE, slow=True)
async def colour(caller: Connection, params: Code) -> list[tuple[str, str]]:
    """The text as runs of a role and their characters. A role is `comment`, `keyword`, `name`,
    `number`, `string`, `deleted` or empty. There are none if the language is not known."""
    if len(params.text) > MAX_COLOURED_CHARS or not re.fullmatch(
        r"\w[\w+#.-]{0,30}", params.language
    ):
        return []
    _ONE_AT_A_TIME.set(lock := _ONE_AT_A_TIME.get(trio.Lock()))
    # A lexer can take for ever on odd text, and only a process of its own can be stopped.
    command = [sys.executable, "-P", "-m", "nodwyn.daemon.lexing", params.language]
    async with lock:
        with trio.move_on_after(COLOURING_SECONDS):
            done = await trio.run_process(
                command,
                stdin=params.text.encode(),
                capture_stdout=True,
                stderr=subprocess.DEVNULL,
                check=False,
            )
            if done.returncode == 0:
                return msgspec.json.decode(done.stdout, type=list[tuple[str, str]])
    return []
