"""What both ends of the Unix socket share: lines as frames, and the check of the peer."""

import os
import socket
import struct
from collections import deque

import trio

_READ_BYTES = 2**18


class Lines:
    """Frames over a stream. A line longer than `limit` is cut just past it, never held whole."""

    def __init__(self, stream: trio.abc.Stream, limit: int | None = None) -> None:
        self._stream = stream
        self._limit = limit
        self._whole: deque[bytes] = deque()
        self._partial = bytearray()

    async def receive(self) -> bytes | None:
        """The next line that is not blank, or None at the end."""
        while not self._whole:
            try:
                data = await self._stream.receive_some(_READ_BYTES)
            except trio.BrokenResourceError:
                return None
            if not data and not self._partial:
                return None
            *ended, rest = bytes(data or b"\n").split(b"\n")
            if ended:
                ended[0] = bytes(self._partial + ended[0])
                self._partial = bytearray()
                self._whole.extend(line for line in ended if line and not line.isspace())
            if self._limit is None or len(self._partial) <= self._limit:
                self._partial += rest
        return self._whole.popleft()

    async def send(self, frame: bytes) -> None:
        await self._stream.send_all(frame + b"\n")


def is_same_user(stream: trio.SocketStream) -> bool:
    if not hasattr(socket, "SO_PEERCRED"):
        return True  # not Linux: the socket's mode and its folder's are the only check
    layout = struct.Struct("iII")  # pid, uid, gid
    peer = stream.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size)
    return bool(layout.unpack(peer)[1] == os.geteuid())
