"""Where the terminals that hold sessions listen, and the first exchange with one."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import msgspec
import trio
from msgspec import Struct

from nodwyn.config.paths import Paths
from nodwyn.daemon.sockets import Lines, is_same_user
from nodwyn.log.events import Via

# Limit on the wait for a terminal that holds a session: the session is read from its log.
TERMINAL_PATIENCE_SECONDS = 3

_STALE_SECONDS = 60  # far longer than lies between binding a socket and listening on it


class Greeting(Struct):
    via: Via = "local"
    device: str | None = None
    revoked: bool = False  # so drop what this device has queued


def terminals_dir(paths: Paths) -> Path:
    return paths.runtime_dir / "open"


@asynccontextmanager
async def greet(
    path: Path, greeting: Greeting
) -> AsyncIterator[tuple[trio.SocketStream, str] | None]:
    """The stream and the terminal's kind; or None if it has gone, or is suspended."""
    async with AsyncExitStack() as stack:
        kind = None
        with trio.move_on_after(TERMINAL_PATIENCE_SECONDS):
            try:
                stream = await stack.enter_async_context(await trio.open_unix_socket(path))
                if is_same_user(stream):
                    await Lines(stream).send(msgspec.json.encode(greeting))
                    kind = await Lines(stream).receive()
            except ConnectionRefusedError:  # its process was killed
                with suppress(OSError):
                    if time.time() - path.stat().st_mtime > _STALE_SECONDS:
                        path.unlink()
            except (OSError, trio.BrokenResourceError):
                pass
        yield (stream, kind.decode()) if kind else None


async def announce_revoked(paths: Paths, device: str, via: Via) -> None:
    """Have each terminal drop what the device has queued."""
    for socket in terminals_dir(paths).glob("*"):
        async with greet(socket, Greeting(via, device, revoked=True)):
            pass
