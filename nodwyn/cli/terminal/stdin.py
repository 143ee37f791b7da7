"""Text from standard input, read without blocking the event loop."""

import fcntl
import io
import sys
import termios
from collections.abc import AsyncGenerator

import trio


def _text() -> io.TextIOWrapper:
    # Not sys.stdin: Python's exit would wait for the lock that a reading thread holds.
    return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)


def read_all() -> str:
    with _text() as stream:
        return stream.read()


def has_piped_input() -> bool:
    """Whether a pipe or a file has bytes waiting. It takes none, and does not wait for any."""
    try:
        return not sys.stdin.isatty() and any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    except OSError:  # as for /dev/null
        return False


async def read_lines() -> AsyncGenerator[str, None]:
    stream = _text()
    while line := await trio.to_thread.run_sync(stream.readline, abandon_on_cancel=True):
        yield line.removesuffix("\n")
