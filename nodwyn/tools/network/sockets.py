"""Listening, connecting and relaying, on this machine's network or on the commands' own."""

import fcntl
import socket
import struct
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address

import trio

CONNECT_SECONDS = 20
_CHUNK_BYTES = 1 << 18

Address = tuple[str, int]
BROKEN = (OSError, trio.BrokenResourceError, trio.ClosedResourceError)

# From the kernel's sock_diag(7) and netdevice(7). /proc/net/tcp would take 4 ms a reading.
_SOCK_DIAG, _BY_FAMILY, _DUMP, _LISTENING, _SET_ADDRESS = 4, 20, 0x301, 1 << 10, 0x8916


class Network:
    """One network namespace, known by the function that makes its sockets."""

    def __init__(self, new_socket: Callable[[int, int, int], socket.socket]) -> None:
        self._new_socket = new_socket
        self._diagnosis: socket.socket | None = None

    def listen(self, address: Address) -> trio.socket.SocketType:
        listener = self._new_socket(_family(address), socket.SOCK_STREAM, 0)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        return trio.socket.from_stdlib_socket(listener)

    async def connect(self, addresses: Sequence[Address]) -> trio.SocketStream:
        """To the first that answers. These are numbers, so what was checked is what is reached."""
        failure = OSError(f"no answer within {CONNECT_SECONDS} seconds")
        for address in addresses:
            plain = self._new_socket(_family(address), socket.SOCK_STREAM, 0)
            connection = trio.socket.from_stdlib_socket(plain)
            try:
                with trio.move_on_after(max(CONNECT_SECONDS / len(addresses), 3)):
                    await connection.connect(address)
                    return trio.SocketStream(connection)
            except OSError as error:
                failure = error
            except BaseException:
                connection.close()
                raise
            connection.close()
        raise failure

    def servers(self) -> set[Address]:
        """Each loopback address at which something listens. Empty if the kernel does not tell."""
        found = set()
        with suppress(OSError):
            for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
                for entry in self._listening(family):
                    ip, port = ip_address(entry[8 : 8 + size]), int.from_bytes(entry[4:6])
                    if ip.is_unspecified:
                        found |= {("127.0.0.1", port), ("::1" if size > 4 else "127.0.0.1", port)}
                    elif (ip := getattr(ip, "ipv4_mapped", None) or ip).is_loopback:
                        found.add((str(ip), port))
        return found

    def _listening(self, family: int) -> list[bytes]:
        if self._diagnosis is None:
            self._diagnosis = self._new_socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG)
        request = struct.pack("=BB2xI48x", family, socket.IPPROTO_TCP, _LISTENING)
        self._diagnosis.send(struct.pack("=IHH8x", 72, _BY_FAMILY, _DUMP) + request)
        entries: list[bytes] = []
        while True:
            data, at = self._diagnosis.recv(1 << 16), 0
            while at < len(data):
                length, kind = struct.unpack_from("=IH", data, at)
                if kind != _BY_FAMILY:  # the end, or an error
                    return entries
                entries.append(data[at + 16 : at + length])
                at += length

    def add_address(self, ip: str, number: int) -> None:
        """Make an IPv4 address one of this network's own."""
        request = struct.pack(
            "16sH2x4s16x", b"lo:%d" % number, socket.AF_INET, ip_address(ip).packed
        )
        with self._new_socket(socket.AF_INET, socket.SOCK_DGRAM, 0) as any_socket:
            fcntl.ioctl(any_socket, _SET_ADDRESS, request)

    def close(self) -> None:
        if self._diagnosis:
            self._diagnosis.close()


def _family(address: Address) -> int:
    return socket.AF_INET6 if ":" in address[0] else socket.AF_INET


async def serve(
    listener: trio.socket.SocketType,
    handle: Callable[[trio.SocketStream], Awaitable[None]],
    nursery: trio.Nursery,
) -> None:
    """Until the listener is closed. A connection that breaks concerns only its two ends."""

    async def handle_one(client: trio.SocketStream) -> None:
        with client.socket, suppress(*BROKEN):
            await handle(client)

    with listener, suppress(trio.ClosedResourceError):
        while True:
            try:
                connection, _ = await listener.accept()
                nursery.start_soon(handle_one, trio.SocketStream(connection))
            except OSError:  # out of descriptors, most likely
                if listener.fileno() < 0:
                    return
                await trio.sleep(0.1)


async def copy(source: trio.abc.Stream, target: trio.abc.Stream) -> None:
    while data := await source.receive_some(_CHUNK_BYTES):
        await target.send_all(data)


async def relay(client: trio.abc.Stream, server: trio.abc.Stream) -> None:
    """Both ways, until both have ended or one breaks. Closes `server`."""

    async def one_way(source: trio.abc.Stream, target: trio.abc.Stream) -> None:
        with suppress(*BROKEN):
            await copy(source, target)
            if isinstance(target, trio.SocketStream):
                await target.send_eof()
                return
        both.cancel_scope.cancel()

    async with server, trio.open_nursery() as both:
        both.start_soon(one_way, client, server)
        both.start_soon(one_way, server, client)
