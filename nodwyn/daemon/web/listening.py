"""Where the console listens, and the origins at which a browser may reach it."""

import errno
import os
import socket
from contextlib import ExitStack, suppress
from ipaddress import ip_address

from nodwyn.config.urls import split_url
from nodwyn.daemon.table import Params
from nodwyn.errors import Refused, UsageError

LOOPBACK = "127.0.0.1"
# Limit on a browser that takes no data (on Linux): it is dropped, and reconnects.
STALLED_PEER_SECONDS = 30
_BIND_ATTEMPTS = 5


class Where(Params):
    """The options of `nodwyn console`."""

    listen: str = LOOPBACK
    port: int = 0
    proxy: str | None = None
    cert: str | None = None
    key: str | None = None
    name: str | None = None

    def check(self) -> None:
        try:
            loopback = ip_address(self.listen).is_loopback
        except ValueError:
            raise UsageError(f"--listen takes an IP address, not {self.listen!r}") from None
        if not 0 <= self.port <= 65535:
            raise UsageError(f"--port is from 1 to 65535, not {self.port}")
        tls = (self.cert, self.key, self.name)
        if any(tls) and not all(tls):
            raise UsageError("TLS needs all of --cert, --key and --name (the certificate's host)")
        if self.proxy and self.cert:
            raise UsageError("give either --proxy or --cert, not both")
        if not (loopback or self.proxy or self.cert):
            raise UsageError(
                f"listening on {self.listen} needs TLS (--cert, --key and --name) "
                "or an HTTPS proxy (--proxy https://HOST)"
            )
        if self.proxy and not self.port:
            raise UsageError("--proxy needs --port: the port to which the proxy forwards")
        self.public_origin(self.port or 443)

    def public_origin(self, port: int) -> str | None:
        if self.proxy:
            return _https_origin(self.proxy, "--proxy takes an address such as https://HOST")
        if self.name:
            return _https_origin(f"https://{self.name}:{port}", "--name takes a bare host name")
        return None


def _https_origin(url: str, advice: str) -> str:
    """As a browser would write it in an Origin header."""
    with suppress(UsageError):
        origin, path = split_url(url)
        if origin.scheme == "https" and path == "/":
            return str(origin)
    raise UsageError(advice)


class Listening:
    """Bound sockets. This computer's browser always has a plain one on loopback."""

    def __init__(self, where: Where, cleanup: ExitStack, last_port: int = 0) -> None:
        """Paired browsers know only `last_port`, so that is tried before any other."""
        self._cleanup = cleanup
        shares_loopback = where.listen == LOOPBACK and not where.cert
        others = [] if shares_loopback else [self._bind(where.listen, where.port)]
        loopback = self._bind_loopback(where.port if shares_loopback else 0, last_port)
        self.secure, self.plain = (others, loopback) if where.cert else ([], others + loopback)
        self.ports = sorted({bound.getsockname()[1] for bound in others + loopback})
        port = self.local_port = loopback[0].getsockname()[1]
        self.public = where.public_origin((others or loopback)[0].getsockname()[1])
        self.local = f"http://{LOOPBACK}:{port}"
        # A passkey needs a name, and a second origin keeps a device's token apart from ours.
        self.for_devices = self.public or f"http://localhost:{port}"
        self.origins = {self.local, self.for_devices, f"http://localhost:{port}"}

    def _bind_loopback(self, port: int, last_port: int) -> list[socket.socket]:
        *others, final = [port] if port else [last_port, *[0] * _BIND_ATTEMPTS]
        for candidate in others:
            with suppress(Refused):
                return self._bind_both_loopbacks(candidate)
        return self._bind_both_loopbacks(final)

    def _bind_both_loopbacks(self, port: int) -> list[socket.socket]:
        """A browser looks for "localhost" on ::1 first, so no other program may have that port."""
        first = self._bind(LOOPBACK, port)
        try:
            twin = self._bind_if_possible("::1", first.getsockname()[1])
        except Refused:
            first.close()
            raise
        return [first, twin] if twin else [first]

    def _bind(self, address: str, port: int) -> socket.socket:
        if bound := self._bind_if_possible(address, port):
            return bound
        raise UsageError(f"{address} is not an address of this computer; correct --listen")

    def _bind_if_possible(self, address: str, port: int) -> socket.socket | None:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            bound = self._cleanup.enter_context(
                socket.create_server((address, port), family=family)
            )
        except OSError as error:
            if error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                return None
            reason = os.strerror(error.errno or 0)
            raise Refused(
                f"cannot listen on {address} port {port} ({reason}); choose another --port"
            ) from None
        # hypercorn cannot cancel a send, so a phone that fell asleep would hold up shutdown.
        if option := getattr(socket, "TCP_USER_TIMEOUT", None):
            bound.setsockopt(socket.IPPROTO_TCP, option, STALLED_PEER_SECONDS * 1000)
        return bound
