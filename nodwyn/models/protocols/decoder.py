"""A response's body, fed in chunks, to a Reply.

Where the chunks are cut changes nothing. Whatever the bytes, the outcome is a Reply that a log
can hold, or a ModelError. A stream that merely stops is never taken for a whole reply.
"""

from abc import ABC, abstractmethod
from typing import Any

import msgspec
from msgspec import Struct, field

from nodwyn.errors import ModelError
from nodwyn.log.events import Block, Call, Usage
from nodwyn.models.protocols.failures import Failures
from nodwyn.models.protocols.framing import MAX_PAYLOAD_BYTES, Events, Oversized, Whole
from nodwyn.models.protocols.values import parse, text_in, with_text
from nodwyn.text import well_formed

# Limit on a reply as it travels: the reply is dropped.
MAX_BODY_BYTES = 256 * 2**20  # a stream spends about 300 bytes on each token
# Limit on what a model writes in one reply: the reply is dropped.
MAX_REPLY_CHARS = 4 * 2**20
# Limit on the tool calls or blocks of one reply: the reply is dropped.
MAX_CALLS = 1000
# Limit on a call's id, or a finish reason: it is shortened.
MAX_WORD_CHARS = 256
SAMPLE_BYTES = 8192

# A reply that ends in one of these ways is never an answer.
FILTERED = "filtered"
OVERFLOWED = "overflowed"

_PADDING = b"\xef\xbb\xbf \t\r\n"  # a byte order mark, and blank lines sent as keep-alives
_JSON = (b"{", b"[")
_SSE = (b"data:", b":", b"event:", b"id:", b"retry:", b"error:")


class Reply(Struct):
    done: str  # stop, tool_calls, length, FILTERED, OVERFLOWED, or the server's own word
    content: str = ""
    thinking: str = ""
    thinking_field: str | None = None
    opaque: dict[str, Any] = {}
    calls: list[Call] = []  # an id may be empty, or repeated
    usage: Usage = field(default_factory=Usage)
    warning: str | None = None  # about the server; worth showing once a session
    blocks: list[Block] = []
    why_cut: str = ""  # the server's reason for FILTERED


class Text:
    """Text that arrives in pieces."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._taken = 0
        self._half = ""

    @property
    def is_new(self) -> bool:
        return self._taken < len(self.pieces)

    def take(self) -> str:
        """What is new since the last call, short of a surrogate pair's first half."""
        if not self.is_new:
            return ""
        new = self._half + "".join(self.pieces[self._taken :])
        self._taken = len(self.pieces)
        self._half = new[-1] if "\ud800" <= new[-1] <= "\udbff" else ""
        return well_formed(new.removesuffix(self._half))

    def whole(self) -> str:
        return well_formed("".join(self.pieces))


class Decoder(ABC):
    def __init__(self, failures: Failures, payloads: msgspec.json.Decoder[Any]) -> None:
        self.content = Text()
        self.thinking = Text()
        self.progress = 0  # characters that the model has written; keep-alives add none
        self.done: str | None = None  # once set, the reply is whole, though usage may follow
        self.ended = False  # the server has said that nothing follows
        self._failures = failures
        self._payloads = payloads
        self._framing: Whole | None = None
        self._sample = b""
        self._received = 0
        self._understood = False  # some payload was of this provider's kind

    def feed(self, chunk: bytes) -> None:
        self._received += len(chunk)
        if self._received > MAX_BODY_BYTES:
            raise self._endless(f"{MAX_BODY_BYTES:,} bytes")
        if self._framing is None:
            chunk = chunk.lstrip(_PADDING)
            if not chunk:
                return
            self._framing = self._framing_for(chunk[:1])
        if not self._understood and len(self._sample) < SAMPLE_BYTES:
            self._sample = (self._sample + chunk[:SAMPLE_BYTES])[:SAMPLE_BYTES]
            if len(self._sample) == SAMPLE_BYTES and not self._sample.startswith(_JSON + _SSE):
                raise self._failures.nonsense(self._sample)
        try:
            for payload in self._framing.feed(chunk) if chunk else ():
                if not self.ended:
                    self._read(payload)
        except Oversized:
            raise self._endless(f"{MAX_PAYLOAD_BYTES:,} bytes in one piece") from None

    def finish(self) -> Reply:
        """The reply, once the body has ended."""
        rest = self._framing.rest() if self._framing and not self.ended else b""
        if rest and not _is_torn(rest):
            self._read(rest)
        if self.done is None:
            if self._understood or not self._sample or _is_torn(self._sample):
                raise self._failures.error("stopped before the reply's end.", retryable=True)
            raise self._failures.nonsense(self._sample)
        reply = Reply(self.done, self.content.whole(), self.thinking.whole())
        self._complete(reply)
        if reply.done in ("stop", "tool_calls"):  # servers confuse the two
            reply.done = "tool_calls" if reply.calls else "stop"
        reply.done = word(reply.done)
        return reply

    def _framing_for(self, first_byte: bytes) -> Whole:
        return Whole() if first_byte in b"{[" else Events()

    @abstractmethod
    def _absorb(self, payload: Any) -> None:
        """Take in one decoded payload."""

    @abstractmethod
    def _complete(self, reply: Reply) -> None:
        """Add the calls, the usage and the rest."""

    def _read(self, data: bytes) -> None:
        try:
            payload = self._payloads.decode(data)
        except (ValueError, RecursionError):
            self._read_unusual(data)
        else:
            self._absorb(payload)
        if self.progress > MAX_REPLY_CHARS:
            raise self._endless(f"{MAX_REPLY_CHARS:,} characters")

    def _read_unusual(self, data: bytes) -> None:
        try:
            value = parse(data)
            if isinstance(value, list) and len(value) == 1:  # Gemini wraps its errors
                value = value[0]
            if isinstance(value, dict) and (value.get("error") or value.get("object") == "error"):
                raise self._failures.reported(value)
            payload = msgspec.convert(value, self._payloads.type)
        except ValueError:
            midway = self._understood or not data.startswith(self._sample[:1])
            raise self._failures.nonsense(data[:SAMPLE_BYTES], midway=midway) from None
        self._absorb(payload)

    def _write(self, text: Text, piece: str) -> None:
        if piece:
            text.pieces.append(piece)
            self.progress += len(piece)

    def _arguments(self, arguments: Any) -> str:
        """Arguments come as JSON text, or as a value."""
        if arguments is None or isinstance(arguments, str):
            return arguments or ""
        return msgspec.json.encode(self._storable(arguments)).decode()

    def _storable(self, value: Any) -> Any:
        try:
            return with_text(value, well_formed)
        except ValueError:
            raise self._failures.error("sent a reply that is nested too deeply.") from None

    def _count_call(self, made: int) -> None:
        self.progress += 1
        if made > MAX_CALLS:
            raise self._endless(f"{MAX_CALLS:,} tool calls")

    def _endless(self, amount: str) -> ModelError:
        what = f"sent more than {amount}, so the reply was dropped. Set the model's max_output."
        return self._failures.error(what)


_OBJECTS = msgspec.json.Decoder(dict[str, Any])


class BlockDecoder(Decoder):
    """For a protocol whose replies are lists of blocks, and whose events each name their type."""

    def __init__(self, failures: Failures) -> None:
        super().__init__(failures, _OBJECTS)
        self._kept_bytes = 0

    @abstractmethod
    def _absorb_event(self, kind: str, event: dict[str, Any]) -> None: ...

    def finish(self) -> Reply:
        reply = super().finish()
        while reply.blocks and reply.blocks[-1].kind == "reasoning":
            reply.blocks.pop()  # servers refuse reasoning that led to nothing
        return reply

    def _absorb(self, payload: dict[str, Any]) -> None:
        kind = text_in(payload, "type")
        if kind == "error" or payload.get("error"):
            raise self._failures.reported(payload.get("error") or payload)
        self._absorb_event(kind, payload)

    def _kept(self, block: Any, before: int) -> dict[str, Any]:
        """A block as the log can hold it, which counts towards the limits."""
        self._count_call(before + 1)
        kept = self._storable(block) if isinstance(block, dict) else {}
        self._kept_bytes += len(msgspec.json.encode(kept))
        if self._kept_bytes > MAX_PAYLOAD_BYTES:
            raise self._endless(f"{MAX_PAYLOAD_BYTES:,} bytes of blocks")
        return kept


def word(text: str) -> str:
    return well_formed(text[:MAX_WORD_CHARS])


def _is_torn(data: bytes) -> bool:
    """Whether this looks like the start of JSON, or of an event stream, with no proper end."""
    if not data.startswith(_JSON):
        return any(field.startswith(data[: len(field)]) for field in _SSE)
    try:
        parse(data)
    except ValueError:
        return data != b"[DONE]"
    return False
