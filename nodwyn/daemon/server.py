"""The daemon: a hub behind a Unix socket that only its own user can reach."""

import fcntl
import os
import resource
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

import trio

from nodwyn.config.paths import Paths
from nodwyn.daemon import memory
from nodwyn.daemon.connection import serve_connection
from nodwyn.daemon.hub import Hub, open_hub
from nodwyn.daemon.idle import keep_closing_idle
from nodwyn.daemon.methods import every  # noqa: F401 - declares the methods
from nodwyn.daemon.sockets import Lines, is_same_user
from nodwyn.daemon.terminals import Terminals
from nodwyn.daemon.wire import MAX_FRAME_BYTES
from nodwyn.errors import ConfigError, Refused
from nodwyn.services import open_services

# Limit on the socket's path: the daemon does not start, and says to shorten NODWYN_HOME.
MAX_SOCKET_PATH_BYTES = 103  # macOS takes no more
WANTED_DESCRIPTORS = 16_384


@asynccontextmanager
async def serving(paths: Paths) -> AsyncIterator[Hub]:
    """Be the daemon. A signal to end sets `hub.stopped()`; leaving the block ends every turn.

    Raises Refused, of kind `running`, if there is a daemon already.
    """
    _require_short(paths.socket)
    _raise_descriptor_limit()
    heard: list[int] = []
    with _sole_daemon(paths.socket), trio.open_signal_receiver(*_ending_signals()) as signals:
        listener = await _listen(paths.socket)
        memory.load_ahead()
        async with listener, open_services(paths) as services, trio.open_nursery() as nursery:
            async with open_hub(services) as hub:
                nursery.start_soon(_stop_on, signals, hub, heard)
                nursery.start_soon(keep_closing_idle, hub)
                hub.terminals = terminals = Terminals(hub)
                hub.nursery.start_soon(terminals.keep_finding)
                await nursery.start(trio.serve_listeners, partial(_serve, hub), [listener])
                yield hub
            nursery.cancel_scope.cancel()
    if signal.SIGINT in heard:
        raise KeyboardInterrupt


async def _serve(hub: Hub, stream: trio.SocketStream) -> None:
    if is_same_user(stream):
        lines = Lines(stream, MAX_FRAME_BYTES)
        await serve_connection(hub, "local", lines.receive, lines.send, joined=True)


async def _stop_on(signals: AsyncIterator[int], hub: Hub, heard: list[int]) -> None:
    async for number in signals:
        heard.append(number)
        hub.stop()


def _ending_signals() -> list[signal.Signals]:
    """Under nohup, or in a shell's background, an ignored signal stays ignored."""
    optional = (signal.SIGINT, signal.SIGHUP)
    return [signal.SIGTERM, *(n for n in optional if signal.getsignal(n) != signal.SIG_IGN)]


def _require_short(socket: Path) -> None:
    size = len(os.fsencode(socket))
    if size > MAX_SOCKET_PATH_BYTES:
        raise ConfigError(
            f"the socket's path {socket} has {size} bytes, and the system allows "
            f"{MAX_SOCKET_PATH_BYTES}; set NODWYN_HOME to a shorter path, or to a link to this one"
        )


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, WANTED_DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def _sole_daemon(socket: Path) -> Iterator[None]:
    """Hold the lock that the system frees however we end. With it, any socket found is stale."""
    socket.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(socket.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o600)
    with os.fdopen(descriptor, "r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(
                f"a daemon is already serving {socket} (process {lock.read().strip()}); "
                "use that one, or stop it first",
                kind="running",
            ) from None
        lock.truncate()
        print(os.getpid(), file=lock, flush=True)
        socket.unlink(missing_ok=True)
        try:
            yield
        finally:
            socket.unlink(missing_ok=True)


async def _listen(path: Path) -> trio.SocketListener:
    socket = trio.socket.socket(trio.socket.AF_UNIX)
    await socket.bind(os.fspath(path))
    path.chmod(0o600)  # nobody can connect before listen()
    socket.listen(1024)
    return trio.SocketListener(socket)
