"""A terminal's own session, offered to the daemon on a socket, so that the console can join it.

The daemon's first line says on whose behalf it calls; then the usual protocol follows. Until
somebody connects, this costs a socket and loads nothing.
"""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import msgspec
import trio

from nodwyn.daemon.greeting import Greeting, terminals_dir
from nodwyn.daemon.sockets import Lines, is_same_user
from nodwyn.services import Services
from nodwyn.session.session import Options, Session

if TYPE_CHECKING:
    from nodwyn.daemon.hub import Hub

TerminalKind = Literal["chat", "run"]


async def share(services: Services, hub: "Hub | None", session: Session) -> None:
    """Serve until cancelled. A chat's session is in its `hub`; a run has none."""
    kind: TerminalKind = "chat" if hub else "run"

    async def serve(stream: trio.SocketStream) -> None:
        from nodwyn.daemon.connection import serve_connection
        from nodwyn.daemon.hub import Hub
        from nodwyn.daemon.methods import every  # noqa: F401 - declares the methods

        nonlocal hub
        if hub is None:
            hub = Hub(services, nursery)
            hub.hold(session, Options(repo=session.repo))
        lines = Lines(stream)
        with suppress(msgspec.DecodeError, trio.BrokenResourceError):
            if is_same_user(stream):
                caller = msgspec.json.decode(await lines.receive() or b"", type=Greeting)
                if caller.revoked and caller.device:
                    hub.drop_queued(caller.device, caller.via)
                await lines.send(kind.encode())
                await serve_connection(
                    hub, caller.via, lines.receive, lines.send, joined=True, device=caller.device
                )

    path = terminals_dir(services.paths) / session.id
    with trio.socket.socket(trio.socket.AF_UNIX) as socket:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # this process has the log's lock, so it is stale
            await socket.bind(os.fspath(path))
            socket.listen()
            mine = path.stat()
        except OSError:  # as when the path is too long for a socket, and then for the daemon's too
            return
        try:
            async with trio.open_nursery() as nursery:
                await trio.serve_listeners(serve, [trio.SocketListener(socket)])
        finally:
            with suppress(OSError):
                if os.path.samestat(mine, path.stat()):
                    path.unlink()
