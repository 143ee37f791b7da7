"""The user's own proxy, through which the gate goes on wherever their shell's commands would."""

import ssl
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

import trio
from msgspec import Struct

from nodwyn.config.urls import DEFAULT_PORTS, join_host
from nodwyn.tools.network.sockets import CONNECT_SECONDS

_MAX_ANSWER_BYTES = 1 << 14


class Upstream(Struct, frozen=True):
    host: str
    port: int
    tls: bool
    headers: list[tuple[bytes, bytes]]  # the password, which commands never see

    async def connect(self) -> trio.abc.Stream:
        with trio.move_on_after(CONNECT_SECONDS):
            stream = await trio.open_tcp_stream(self.host, self.port)
            if not self.tls:
                return stream
            context = await trio.to_thread.run_sync(ssl.create_default_context)
            return trio.SSLStream(stream, context, server_hostname=self.host, https_compatible=True)
        raise OSError(f"the proxy {self.host} did not answer")

    async def tunnel(self, host: str, port: int) -> trio.abc.Stream:
        target = join_host(host, port).encode()
        lines = [b"CONNECT %s HTTP/1.1" % target, b"Host: " + target]
        lines += map(b": ".join, self.headers)
        stream, answer = await self.connect(), b""
        try:
            await stream.send_all(b"\r\n".join([*lines, b"", b""]))
            # A byte at a time, since what follows the head is the server's.
            while not answer.endswith(b"\r\n\r\n") and len(answer) < _MAX_ANSWER_BYTES:
                if not (byte := await stream.receive_some(1)):
                    break
                answer += byte
            status = answer.partition(b"\r")[0].partition(b" ")[2].decode("latin-1")
            if not status.startswith("2"):
                raise OSError(f"the proxy {self.host} answered {status[:80] or 'nothing'}")
        except BaseException:
            await trio.aclose_forcefully(stream)
            raise
        return stream


def upstream_for(scheme: str, host: str, port: int, environ: Mapping[str, str]) -> Upstream | None:
    def variable(name: str) -> str:
        return environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY", "")

    if not (given := variable(scheme) or variable("all")):
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if proxy_bypass_environment(join_host(host, port), {"no": variable("no")}):
        return None
    try:
        url = urlsplit(given if "://" in given else f"http://{given}")
        proxy_port = url.port or DEFAULT_PORTS[url.scheme]
    except (ValueError, KeyError):
        proxy_port = 0
    if not proxy_port or url.scheme not in DEFAULT_PORTS or not url.hostname:
        raise OSError(f"{scheme.upper()}_PROXY must be http(s)://HOST:PORT")
    login = unquote(f"{url.username}:{url.password or ''}").encode()
    headers = [(b"Proxy-Authorization", b"Basic " + b64encode(login))] if url.username else []
    return Upstream(url.hostname, proxy_port, url.scheme == "https", headers)
