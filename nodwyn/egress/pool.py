"""Kept-alive connections: an httpx transport for each, since one request uses it at a time.

A shared transport polls every connection at every request, so that each of 100 sessions would pay
for the other 99. Here the idle ones lie on a stack for each origin, with no cap on busy ones.
"""

import ssl
from collections import deque
from contextlib import suppress
from functools import lru_cache

import httpx
import trio

from nodwyn.config.urls import Origin
from nodwyn.egress.authorities import Authorities
from nodwyn.errors import ConfigError, UsageError, first_cause

# Limit on connecting to a server: an error, which is retried.
CONNECT_SECONDS = 10
# Limit on the time that a connection is idle: it is closed.
KEEP_ALIVE_SECONDS = 90
# Limit on idle connections to one server: the rest are closed.
MAX_IDLE_CONNECTIONS = 128  # for each origin

Connection = httpx.AsyncHTTPTransport
FAILURES = (httpx.TransportError, OSError)


class Pool:
    def __init__(self, authorities: Authorities) -> None:
        self._authorities = authorities
        self._idle: dict[Origin, deque[Connection]] = {}
        self._no_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # spares loading the authorities

    async def take(self, origin: Origin) -> tuple[Connection, bool]:
        """A connection that is the caller's alone, and whether it has been used before."""
        if idle := self._idle.get(origin):
            return idle.pop(), True
        proxy = None
        if url := _proxy_url(origin):
            proxy = httpx.Proxy(url, ssl_context=await self._tls_for(url.scheme))
        return Connection(
            verify=await self._tls_for(origin.scheme) or self._no_tls,
            proxy=proxy,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
        ), False

    async def give_back(self, origin: Origin, connection: Connection, *, reusable: bool) -> None:
        idle = self._idle.setdefault(origin, deque())
        if reusable and len(idle) < MAX_IDLE_CONNECTIONS:
            idle.append(connection)
        else:
            await _close(connection)

    async def aclose(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                await _close(idle.pop())

    async def _tls_for(self, scheme: str) -> ssl.SSLContext | None:
        return await self._authorities.context() if scheme == "https" else None


def _proxy_url(origin: Origin) -> httpx.URL | None:
    if origin.is_loopback:
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    given = proxies.get(origin.scheme) or proxies.get("all")
    if not given or proxy_bypass(origin.host_port):
        return None
    with suppress(httpx.InvalidURL):
        url = httpx.URL(given if "://" in given else f"http://{given}")
        if url.scheme in ("http", "https") and url.host:
            return url
    variable = f"{origin.scheme.upper()}_PROXY"
    raise ConfigError(f"the proxy must be http(s)://HOST:PORT; set {variable}")


def by_way_of(origin: Origin) -> str:
    """A clause for an error, since the proxy may be the cause. Empty if there is none."""
    url = _proxy_url(origin)
    return f" through the proxy {url.netloc.decode()}, which NO_PROXY would skip" if url else ""


def request_for(
    method: str, origin: Origin, target: str, headers: dict[str, str], body: bytes
) -> httpx.Request:
    return httpx.Request(
        method,
        _url(origin, target),
        headers=headers,
        stream=httpx.ByteStream(body),
        extensions={"timeout": {"connect": CONNECT_SECONDS}},
    )


@lru_cache(64)
def _url(origin: Origin, target: str) -> httpx.URL:
    """From the parts that were checked, so that no second parser can find another host."""
    try:
        return httpx.URL(
            scheme=origin.scheme, host=origin.host, port=origin.port, raw_path=target.encode()
        )
    except httpx.InvalidURL as error:
        raise UsageError(f"{origin} cannot be asked for that path: {error}") from None


def explain(error: BaseException) -> tuple[str, bool]:
    """The root of a failure in words, and whether another attempt could help."""
    if isinstance(error, httpx.ConnectTimeout):
        return f"no answer within {CONNECT_SECONDS} seconds", True
    if isinstance(error, httpx.ProxyError):
        return f"the proxy answered {error}", True
    while deeper := _cause_of(error):
        error = deeper
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see SSL_CERT_FILE", False
    if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
        return "it does not speak TLS; should the address start with http://?", False
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused; is the server running?", True
    return getattr(error, "strerror", None) or str(error) or "the connection was lost", True


def _cause_of(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):
        return first_cause(error)
    # httpcore's pool clears __cause__, but its errors hold the original as an argument.
    return error.__cause__ or next((a for a in error.args if isinstance(a, BaseException)), None)


async def _close(connection: Connection) -> None:
    with trio.move_on_after(1, shield=True):
        await connection.aclose()
