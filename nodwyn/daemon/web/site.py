"""A hub's console, which is served for as long as some `nodwyn console` wants it."""

import re
from contextlib import ExitStack

import trio

from nodwyn.config.files import read_settings, write_atomically
from nodwyn.daemon.connection import Connection
from nodwyn.daemon.devices import Devices
from nodwyn.daemon.hub import Hub
from nodwyn.daemon.web.access import Access
from nodwyn.daemon.web.listening import Listening, Where
from nodwyn.errors import Refused

SITES: dict[Hub, "Site"] = {}


def hold_site(caller: Connection, where: Where) -> "Site":
    """Start the site, or join it. It ends when the last connection that asked for it has left."""
    where.check()
    site = SITES.get(caller.hub) or Site(caller.hub, where)
    if where not in (site.where, Where()):
        raise Refused(
            f"the console is already served at {site.listening.local} with other options; "
            "stop that nodwyn console first, or give no options to join it"
        )
    site.holders += 1
    caller.hub.nursery.start_soon(site.release_after, caller)
    return site


class Site:
    def __init__(self, hub: Hub, where: Where) -> None:
        from nodwyn.daemon.web.app import make_app
        from nodwyn.daemon.web.server import Server

        self.where = where
        self.holders = 0
        self.folder: str | None = None
        self.access = Access(Devices(hub.paths))
        self._scope = trio.CancelScope()
        with ExitStack() as unless_it_fails:
            last_port_file = hub.paths.data_dir / "console-port"
            last = read_settings(last_port_file)
            last_port = int(last) if re.fullmatch("[0-9]{1,5}", last) and int(last) < 2**16 else 0
            self.listening = Listening(where, unless_it_fails, last_port)
            write_atomically(last_port_file, str(self.listening.local_port).encode())
            ports_file = hub.paths.console_ports_file
            write_atomically(ports_file, " ".join(map(str, self.listening.ports)).encode())
            unless_it_fails.callback(ports_file.unlink, missing_ok=True)
            server = Server(where, self.listening)
            app = make_app(hub, self.access, self.listening.origins)
            sockets = unless_it_fails.pop_all()

        async def serve() -> None:
            with sockets, self._scope:
                await server.run(app)

        SITES[hub] = self
        hub.nursery.start_soon(serve)

    async def release_after(self, holder: Connection) -> None:
        try:
            await holder.left.wait()
        finally:
            self.holders -= 1
            if not self.holders:
                del SITES[holder.hub]
                self._scope.cancel()
