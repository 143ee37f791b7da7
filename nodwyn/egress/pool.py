"""Kept-alive connections, from httpcore, the library that httpx sends through.

Its own pool polls every connection at every request, so that each of 100 sessions would pay for
the other 99. Here the idle ones lie on a stack for each origin, and there is no cap on busy ones.
"""

import os
import ssl
from collections import deque
from functools import cached_property
from urllib.parse import unquote, urlsplit

import httpcore
import trio

from nodwyn.config.urls import Origin, origin_of
from nodwyn.errors import ConfigError, UsageError

CONNECT_SECONDS = 10
KEEP_ALIVE_SECONDS = 90
MAX_IDLE_CONNECTIONS = 128  # for each origin

Connection = httpcore.AsyncConnectionInterface
FAILURES = (
    httpcore.NetworkError,
    httpcore.TimeoutException,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    OSError,
)


class Pool:
    def __init__(self) -> None:
        self._idle: dict[Origin, deque[Connection]] = {}

    async def take(self, origin: Origin) -> tuple[Connection, bool]:
        """A connection that is the caller's alone, and whether it has been used before."""
        idle = self._idle.setdefault(origin, deque())
        while idle:
            connection = idle.pop()
            if not connection.has_expired():
                return connection, True
            await _close(connection)
        maker = httpcore.AsyncConnectionPool(
            ssl_context=self._tls if origin.scheme == "https" else None,
            proxy=self._proxy_for(origin),
            keepalive_expiry=KEEP_ALIVE_SECONDS,
            network_backend=httpcore.TrioBackend(),
        )
        address = httpcore.Origin(origin.scheme.encode(), origin.host.encode(), origin.port)
        return maker.create_connection(address), False

    async def give_back(self, origin: Origin, connection: Connection, *, reusable: bool) -> None:
        idle = self._idle.setdefault(origin, deque())
        if not (reusable and connection.is_available()):
            await _close(connection)
            return
        idle.append(connection)
        if len(idle) > MAX_IDLE_CONNECTIONS or (len(idle) > 1 and idle[0].has_expired()):
            await _close(idle.popleft())

    async def aclose(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                await _close(idle.pop())

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """The system's authorities and certifi's, or else only those that the environment names."""
        for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"):
            if path := os.environ.get(variable):
                folder = os.environ.get("SSL_CERT_DIR") or None
                try:
                    file = None if variable == "SSL_CERT_DIR" else path
                    return ssl.create_default_context(cafile=file, capath=folder)
                except OSError:
                    raise ConfigError(
                        f"{variable} names {path}, which has no certificates"
                    ) from None
        return httpcore.default_ssl_context()

    def _proxy_for(self, origin: Origin) -> httpcore.Proxy | None:
        if origin.is_loopback:
            return None
        from urllib.request import getproxies, proxy_bypass

        proxies = getproxies()
        url = proxies.get(origin.scheme) or proxies.get("all")
        if not url or proxy_bypass(origin.host_port):
            return None
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            proxy = origin_of(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
        except (UsageError, ValueError):
            variable = f"{origin.scheme.upper()}_PROXY"
            raise ConfigError(f"the proxy must be http(s)://HOST:PORT; set {variable}") from None
        user, password = (unquote(part or "").encode() for part in (parts.username, parts.password))
        return httpcore.Proxy(
            str(proxy),
            auth=(user, password) if user else None,
            ssl_context=self._tls if proxy.scheme == "https" else None,
        )


def request_for(
    method: str, origin: Origin, target: str, headers: dict[str, str], body: bytes
) -> httpcore.Request:
    return httpcore.Request(
        method,
        httpcore.URL(scheme=origin.scheme, host=origin.host, port=origin.port, target=target),
        headers=headers,  # type: ignore[arg-type]
        content=body,
        extensions={"timeout": {"connect": CONNECT_SECONDS}},
    )


def explain(error: BaseException) -> tuple[str, bool]:
    """The root of a failure in words, and whether another attempt could help."""
    if isinstance(error, httpcore.ConnectTimeout):
        return f"no answer within {CONNECT_SECONDS} seconds", True
    if isinstance(error, httpcore.ProxyError):
        return f"the proxy answered {error}", True
    while deeper := error.exceptions[0] if isinstance(error, ExceptionGroup) else error.__cause__:
        error = deeper
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see SSL_CERT_FILE", False
    if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
        return "it does not speak TLS; should the address start with http://?", False
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused; is the server running?", True
    return getattr(error, "strerror", None) or str(error) or "the connection was lost", True


async def _close(connection: Connection) -> None:
    with trio.move_on_after(1, shield=True):
        await connection.aclose()
