"""The HTTP proxy that a command finds in its environment. It opens no TLS, and adds no key."""

from collections.abc import Mapping
from contextlib import suppress

import h11
import trio

from nodwyn.config.urls import Origin, origin_of
from nodwyn.errors import NodwynError, Refused
from nodwyn.tools.network.sockets import BROKEN, Network, copy, relay
from nodwyn.tools.network.upstream import upstream_for
from nodwyn.tools.network.visit import Visit

_FOR_THE_PROXY = (b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive")


async def answer(
    visit: Visit, inside: Network, environ: Mapping[str, str], client: trio.SocketStream
) -> None:
    """Serve one request, so that no second one, for another host, can follow the check."""
    parser, origin = h11.Connection(h11.SERVER), None
    try:
        request = await _next_event(parser, client)
        if not isinstance(request, h11.Request):
            return
        method, url = request.method.decode(), request.target.decode()
        scheme, _, rest = (f"https://{url}" if method == "CONNECT" else url).partition("://")
        authority, _, path = rest.partition("/")
        origin = origin_of(f"{scheme}://{authority.rpartition('@')[2]}")
        if scheme == "https" and method != "CONNECT":
            raise Refused("This proxy takes https:// only through CONNECT.")
        headers = [
            (k, v) for k, v in request.headers.raw_items() if k.lower() not in _FOR_THE_PROXY
        ]
        target, server = f"/{path}", None
        if origin.is_loopback or origin.host == "0.0.0.0":  # a command's own server, or a forwarder
            ips = ["127.0.0.1", "::1"] if origin.host == "localhost" else [origin.host]
            server = await inside.connect([(ip, origin.port) for ip in ips])
        else:
            await visit.admit(origin.host, origin.port, method)
        upstream = None if server else upstream_for(scheme, origin.host, origin.port, environ)
        if upstream and method != "CONNECT":
            target, headers = f"{origin}{target}", headers + upstream.headers
            stream = await upstream.connect()
        elif upstream:
            stream = await upstream.tunnel(origin.host, origin.port)
        else:
            stream = server or await visit.connect(origin.host, origin.port, method)
    except (NodwynError, h11.ProtocolError, OSError) as error:
        if origin and isinstance(error, OSError):  # few clients show a proxy's own words
            visit.refusals[origin.host_port] = f"{origin.host_port} was not reached: {error}."
        await _refuse(client, error)
        return
    async with stream:
        if method == "CONNECT":
            await client.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if early := parser.trailing_data[0]:
                await stream.send_all(early)
            await relay(client, stream)
        else:
            await _exchange(_head(method, target, origin, headers), parser, client, stream)


def _head(method: str, target: str, to: Origin, headers: list[tuple[bytes, bytes]]) -> h11.Request:
    others = [(name, value) for name, value in headers if name.lower() != b"host"]
    headers = [(b"Host", to.authority.encode()), *others, (b"Connection", b"close")]
    return h11.Request(method=method, target=target, headers=headers)


async def _exchange(
    head: h11.Request, parser: h11.Connection, client: trio.SocketStream, server: trio.abc.Stream
) -> None:
    async def send_request() -> None:
        writer = h11.Connection(h11.CLIENT)
        with suppress(*BROKEN):  # a server may answer, and close, before it has read it all
            with suppress(h11.ProtocolError):
                await server.send_all(writer.send(head))
                while writer.our_state is h11.SEND_BODY:
                    await server.send_all(writer.send(await _next_event(parser, client)) or b"")
                if not await client.receive_some(1):
                    return
            both.cancel_scope.cancel()  # a client that sends a second request connects again

    async with trio.open_nursery() as both:
        both.start_soon(send_request)
        with suppress(*BROKEN):
            await copy(server, client)
        both.cancel_scope.cancel()


async def _next_event(parser: h11.Connection, client: trio.SocketStream) -> h11.Event:
    while not isinstance(event := parser.next_event(), h11.Event):
        parser.receive_data(bytes(await client.receive_some()))
    return event


async def _refuse(client: trio.SocketStream, error: Exception) -> None:
    is_refusal = isinstance(error, Refused)
    status = "403 Refused by nodwyn's sandbox" if is_refusal else "502 Not reached"
    body = f"{error}\n".encode(errors="replace")
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    await client.send_all(head.encode() + body)
    await client.send_eof()
    with trio.move_on_after(1):  # closing with a body unread would reset the connection
        while await client.receive_some():
            pass
