"""Text from standard input, read without blocking the event loop."""

import io
import os
import select
import sys
import time
from collections.abc import AsyncGenerator

import trio

# Limit on the wait for the first input piped beside a task: the task goes without, and says so.
FIRST_INPUT_SECONDS = 3
# Limit on a pause in input piped beside a task: the task goes with what has come, and says so.
INPUT_PAUSE_SECONDS = 10
# Limit on reading input piped beside a task: the task goes with what has come, and says so.
ALL_INPUT_SECONDS = 300


def _text() -> io.TextIOWrapper:
    # Not sys.stdin: Python's exit would wait for the lock that a reading thread holds.
    return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)


def read_all() -> str:
    with _text() as stream:
        return stream.read()


def read_piped(most_bytes: int) -> tuple[bytes, bool]:
    """What is piped in, or a little over `most_bytes` of it, and whether it came to its end.

    A caller may leave a pipe open that it never writes to, so this does not wait for ever.
    """
    if sys.stdin.isatty():
        return b"", True
    data, patience = bytearray(), FIRST_INPUT_SECONDS
    deadline = time.monotonic() + ALL_INPUT_SECONDS
    while len(data) <= most_bytes and time.monotonic() < deadline:
        if not select.select([sys.stdin], [], [], patience)[0]:
            break
        try:
            chunk = os.read(sys.stdin.fileno(), 2**16)
        except OSError:  # nohup leaves one that cannot be read
            chunk = b""
        if not chunk:
            return bytes(data), True
        data += chunk
        patience = INPUT_PAUSE_SECONDS
    return bytes(data), False


async def read_lines() -> AsyncGenerator[str, None]:
    stream = _text()
    while line := await trio.to_thread.run_sync(stream.readline, abandon_on_cancel=True):
        yield line.removesuffix("\n")
