"""Run hypercorn on sockets that are already bound."""

import logging

import trio
from hypercorn.config import Config, Sockets
from hypercorn.trio import serve
from starlette.types import ASGIApp

from nodwyn.daemon.web.listening import Listening, Where
from nodwyn.daemon.wire import MAX_FRAME_BYTES
from nodwyn.errors import UsageError

RESTART_SECONDS = 0.5

_log = logging.getLogger("nodwyn.console")


class Server(Config):
    alpn_protocols = ["http/1.1"]  # noqa: RUF012 (hypercorn's own declaration)
    errorlog = _log
    graceful_timeout = 0
    include_server_header = False
    websocket_max_message_size = MAX_FRAME_BYTES

    def __init__(self, where: Where, listening: Listening) -> None:
        self._listening = listening
        self.certfile, self.keyfile = where.cert, where.key
        self.keyfile_password = ""  # else OpenSSL would ask on the daemon's terminal
        try:
            self.create_ssl_context()
        except OSError as error:
            raise UsageError(
                f"cannot use the certificate {where.cert} with the key {where.key} ({error}); "
                "give PEM files that match, the key without a passphrase"
            ) from None

    def create_sockets(self) -> Sockets:
        secure, plain = self._listening.secure, self._listening.plain
        return Sockets([bound.dup() for bound in secure], [bound.dup() for bound in plain], [])

    async def run(self, app: ASGIApp) -> None:
        # In hypercorn one connection's fault ends the whole server. It must not end the tasks too.
        while True:
            try:
                await serve(app, self, mode="asgi")  # type: ignore[arg-type]
            except Exception:
                _log.exception("the console's server failed, and starts again")
            await trio.sleep(RESTART_SECONDS)
