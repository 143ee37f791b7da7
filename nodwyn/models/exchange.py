"""One attempt at one request, through the door: bounded in time and size, and redacted."""

import json
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress

import trio

from nodwyn.egress.door import Door, Outbound, Record
from nodwyn.egress.redact import Redactor
from nodwyn.errors import ModelError
from nodwyn.log.events import Shape
from nodwyn.models.protocols.decoder import Decoder, Reply
from nodwyn.models.protocols.protocol import WireProtocol
from nodwyn.models.protocols.table import protocol_for
from nodwyn.models.protocols.values import with_text
from nodwyn.window.sequence import portable_name

# A server is silent while it loads a model, reads a long prompt, or lets a model think unseen.
# Limit on a server's silence, which keep-alives do not break: an error, which is retried.
SILENCE_SECONDS = 15 * 60
# Limit on the time that one reply takes: the reply is dropped.
REPLY_SECONDS = 2 * 60 * 60
# Limit on the wait for the usage, after a reply's last word: the reply is kept without it.
USAGE_SECONDS = 10
# Limit on the wait for a finished reply's body to end: the connection is not used again.
CLOSING_SECONDS = 1
# Limit on the wait for an error's body: the rest is not read.
ERROR_SECONDS = 10
# Limit on an error's body: the rest is not read.
MAX_ERROR_BYTES = 64 * 1024

_ESCAPES = {code: json.dumps(chr(code))[1:-1] for code in range(32)}
_STRING = re.compile(r'(?s)"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)')

OnLive = Callable[[str, str], None]


def outbound(
    protocol: WireProtocol, url: str, body: bytes, headers: Mapping[str, str], key: str | None
) -> Outbound:
    """With a body, it is a POST of JSON. `key` is a credential's class."""
    method, typed = ("POST", {"Content-Type": "application/json"}) if body else ("GET", {})
    first, *others = protocol.key_positions
    return Outbound(method, url, body, {**typed, **headers}, key, first, tuple(others))


async def exchange(
    door: Door,
    shape: Shape,
    body: bytes,
    credential: str | None,
    record: Record,
    on_live: OnLive,
) -> Reply:
    """Send `body`, and call `on_live(text, thinking)` with each new piece of the reply."""
    protocol = protocol_for(shape.provider)
    failures = protocol.failures(shape.url, shape.model, door.redactor.redact)
    decoder = protocol.decoder(shape, failures)
    relay = _Relay(decoder, door.redactor, on_live)
    request = outbound(protocol, shape.url, body, shape.headers, credential)
    latest = trio.current_time() + REPLY_SECONDS
    with trio.move_on_after(SILENCE_SECONDS) as watch:
        try:
            async with door.open(request, record) as response:
                if response.status >= 300:
                    said = await _error_body(response.chunks())
                    raise failures.refusal(response.status, response.headers, said)
                seen: object = (0, None, False)
                async for chunk in response.chunks():
                    decoder.feed(chunk)
                    if seen != (seen := (decoder.progress, decoder.done, decoder.ended)):
                        patience = _patience(decoder)
                        deadline = min(latest, trio.current_time() + patience)
                        if abs(deadline - watch.deadline) > patience / 100:  # moving it is slow
                            watch.deadline = deadline
                        relay.pass_on_soon()
        except ModelError as error:
            if error.kind != "unreachable" or decoder.done is None:  # else only usage is lost
                raise
        finally:
            relay.pass_on()
    if watch.cancelled_caught and decoder.done is None:
        if latest - watch.deadline < SILENCE_SECONDS / 100:
            raise failures.error(f"had not finished its reply after {REPLY_SECONDS // 60} minutes.")
        what = f"wrote nothing for {SILENCE_SECONDS // 60} minutes."
        raise failures.error(what, kind="unreachable", retryable=True)
    reply = decoder.finish()
    relay.finish()
    _redact(reply, door.redactor)
    _make_portable(reply)
    return reply


def _redact(reply: Reply, redactor: Redactor) -> None:
    """A key that came in pieces shows only now. Calls and signed reasoning lose nothing else."""
    redact, without_keys = redactor.redact, redactor.without_keys
    reply.content, reply.thinking = redact(reply.content), redact(reply.thinking)
    reply.done, reply.why_cut = redact(reply.done), redact(reply.why_cut)
    for block in reply.blocks:
        block.wire = with_text(block.wire, redact if block.kind == "text" else without_keys)
    reply.opaque = {name: with_text(v, without_keys) for name, v in reply.opaque.items()}
    for call in reply.calls:
        call.id, call.name, call.args = map(without_keys, (call.id, call.name, call.args))
        call.extra = with_text(call.extra, without_keys)


def _make_portable(reply: Reply) -> None:
    """Fix what a strict server would refuse in the history of every later request."""
    for call in reply.calls:
        call.name = portable_name(call.name)
        if not call.args.isprintable():  # models write a raw tab or newline within a string
            call.args = _STRING.sub(lambda found: found[0].translate(_ESCAPES), call.args)
    if reply.calls and reply.content.isspace():
        reply.content = ""


def _patience(decoder: Decoder) -> float:
    if decoder.done is None:
        return SILENCE_SECONDS
    return CLOSING_SECONDS if decoder.ended else USAGE_SECONDS


async def _error_body(chunks: AsyncIterator[bytes]) -> bytes:
    """As much as comes promptly: the status alone still says what happened."""
    body = bytearray()
    with trio.move_on_after(ERROR_SECONDS), suppress(ModelError):
        async for chunk in chunks:
            body += chunk
            if len(body) > MAX_ERROR_BYTES:
                break
    return bytes(body[:MAX_ERROR_BYTES])


class _Relay:
    """Hands on a reply's new text, holding back what may be the start of a key."""

    def __init__(self, decoder: Decoder, redactor: Redactor, on_live: OnLive) -> None:
        self._decoder, self._on_live = decoder, on_live
        self._content, self._thinking = redactor.stream(), redactor.stream()
        self._is_due = False
        self._failure: Exception | None = None

    def pass_on_soon(self) -> None:
        """Once the reader has to wait: one read from the network may hold hundreds of tokens."""
        if not self._is_due and (self._decoder.content.is_new or self._decoder.thinking.is_new):
            self._is_due = True
            trio.lowlevel.current_trio_token().run_sync_soon(self._when_due)

    def _when_due(self) -> None:
        self._is_due = False
        try:
            self.pass_on()
        except Exception as error:  # here it would bring trio down
            self._failure = error

    def pass_on(self) -> None:
        if self._failure:
            raise self._failure
        text, thinking = self._decoder.content.take(), self._decoder.thinking.take()
        if text or thinking:
            self._send(
                text and self._content.feed(text), thinking and self._thinking.feed(thinking)
            )

    def finish(self) -> None:
        self.pass_on()
        self._send(self._content.finish(), self._thinking.finish())

    def _send(self, text: str, thinking: str) -> None:
        if text or thinking:
            self._on_live(text, thinking)
