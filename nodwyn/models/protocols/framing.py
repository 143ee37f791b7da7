"""Bytes, cut anywhere by the network, to whole JSON payloads. Each byte is handled once."""

# Limit on one event or line of a reply: the reply is dropped.
MAX_PAYLOAD_BYTES = 16 * 2**20


class Oversized(Exception):
    """One payload is above MAX_PAYLOAD_BYTES."""


class Whole:
    """The body is one payload."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._held += chunk
        if len(self._held) > MAX_PAYLOAD_BYTES:
            raise Oversized
        return []

    def rest(self) -> bytes:
        """What the end of the body left unterminated."""
        rest = bytes(self._held)
        self._held.clear()
        return rest


class Lines(Whole):
    """A payload a line. Only CR and LF end one: JSON may hold U+2028 and its like."""

    _after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        return [line for line in self._split(chunk) if line.strip()]

    def _split(self, chunk: bytes) -> list[bytes]:
        if self._after_cr or 13 in chunk:
            rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
            self._after_cr = chunk.endswith(b"\r")
            chunk = rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = chunk.split(b"\n")
        unfinished = lines.pop()
        if lines and self._held:
            lines[0] = Whole.rest(self) + lines[0]
        if unfinished:
            Whole.feed(self, unfinished)
        return lines


class Events(Lines):
    """Server-sent events. One that is marked as an error becomes `{"error": DATA}`."""

    def __init__(self) -> None:
        super().__init__()
        self._data: list[bytes] = []
        self._size = 0
        self._name = b""

    def feed(self, chunk: bytes) -> list[bytes]:
        payloads = []
        for line in self._split(chunk):
            if line.startswith(b"data:"):
                self._data.append(line[5:])
                self._size += len(line)
            elif not line:
                payload = b"\n".join(self._data).strip()
                if self._name:
                    payload = self._by_name(payload)
                if payload:
                    payloads.append(payload)
                self._data.clear()
                self._size = 0
            elif line.startswith(b"event:"):
                self._name = line[6:].strip()
            elif line.startswith(b"error:"):  # older llama.cpp
                payloads.append(_as_error(line[6:].strip()))
            elif line.startswith(b'{"error"'):  # a gateway that gave up on the framing
                payloads.append(line)
        if self._size > MAX_PAYLOAD_BYTES:
            raise Oversized
        return payloads

    def rest(self) -> bytes:
        return b"".join(self.feed(b"\n\n\n")[:1])  # one LF may only complete a CRLF

    def _by_name(self, payload: bytes) -> bytes:
        name, self._name = self._name, b""
        if name == b"error":
            return _as_error(payload)
        return b"" if name == b"ping" else payload


def _as_error(data: bytes) -> bytes:
    return b'{"error":%s}' % data if data.startswith(b"{") else data or b"error"
