"""One attempt at one request, through the door: bounded in time and size, and redacted."""

from collections.abc import AsyncIterator, Callable

import trio

from nodwyn.egress.door import Door, Outbound, Record
from nodwyn.egress.redact import Redactor
from nodwyn.errors import ModelError
from nodwyn.log.events import Shape
from nodwyn.providers.adapter import Reply, adapter_for
from nodwyn.providers.decoder import Decoder
from nodwyn.providers.failures import Failures

# A server is silent while it loads a model, reads a long prompt, or lets a model think unseen.
SILENCE_SECONDS = 15 * 60
REPLY_SECONDS = 2 * 60 * 60
USAGE_SECONDS = 10  # for the usage, which follows a reply's last word
CLOSING_SECONDS = 1  # for the body's end, which lets the connection be used again
ERROR_SECONDS = 10
MAX_ERROR_BYTES = 64 * 1024

JSON_HEADERS = {"Content-Type": "application/json"}

OnLive = Callable[[str, str], None]


async def exchange(
    door: Door,
    shape: Shape,
    body: bytes,
    credential: str | None,
    record: Record,
    on_live: OnLive,
) -> Reply:
    """Send `body`, and call `on_live(text, thinking)` with each new piece of the reply."""
    redact = door.redactor.redact
    failures = Failures(shape.provider, shape.url, shape.model, redact)
    decoder = adapter_for(shape.provider).decoder(failures)
    relay = _Relay(decoder, door.redactor, on_live)
    outbound = Outbound("POST", shape.url, body, JSON_HEADERS, credential)
    latest = trio.current_time() + REPLY_SECONDS
    with trio.move_on_after(SILENCE_SECONDS) as watch:
        try:
            async with door.open(outbound, record) as response:
                if response.status >= 300:
                    said = await _error_body(response.chunks())
                    raise failures.refusal(response.status, response.headers, said)
                seen: object = (0, None, False)
                async for chunk in response.chunks():
                    decoder.feed(chunk)
                    if seen != (seen := (decoder.progress, decoder.done, decoder.ended)):
                        watch.deadline = min(latest, trio.current_time() + _patience(decoder))
                        relay.pass_on()
        except ModelError as error:
            if error.kind != "unreachable" or decoder.done is None:  # else only usage is lost
                raise
    if watch.cancelled_caught and decoder.done is None:
        if watch.deadline == latest:
            raise failures.error(f"had not finished its reply after {REPLY_SECONDS // 60} minutes.")
        what = f"wrote nothing for {SILENCE_SECONDS // 60} minutes."
        raise failures.error(what, kind="unreachable", retryable=True)
    reply = decoder.finish()
    relay.finish()
    reply.content, reply.thinking = redact(reply.content), redact(reply.thinking)
    reply.done = redact(reply.done)
    return reply


def _patience(decoder: Decoder) -> float:
    if decoder.done is None:
        return SILENCE_SECONDS
    return CLOSING_SECONDS if decoder.ended else USAGE_SECONDS


async def _error_body(chunks: AsyncIterator[bytes]) -> bytes:
    """As much as comes promptly: the status alone still says what happened."""
    body = bytearray()
    with trio.move_on_after(ERROR_SECONDS):
        try:
            async for chunk in chunks:
                body += chunk
                if len(body) > MAX_ERROR_BYTES:
                    break
        except ModelError:
            pass
    return bytes(body[:MAX_ERROR_BYTES])


class _Relay:
    """Hands on a reply's new text, holding back what may be the start of a key."""

    def __init__(self, decoder: Decoder, redactor: Redactor, on_live: OnLive) -> None:
        self._decoder, self._on_live = decoder, on_live
        self._content, self._thinking = redactor.stream(), redactor.stream()

    def pass_on(self) -> None:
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
