"""What comes back through the door, without the key that was sent."""

from collections.abc import AsyncGenerator, AsyncIterator
from typing import cast

import httpx
import trio

from nodwyn.config.urls import Origin
from nodwyn.egress.pool import FAILURES, by_way_of, explain
from nodwyn.egress.redact import MARKER, Redactor, spellings, unfinished_at
from nodwyn.errors import ModelError

STALE_RETRY_SECONDS = 0.05


class Response:
    def __init__(
        self, answer: httpx.Response, origin: Origin, key: str | None, redactor: Redactor
    ) -> None:
        self.status = answer.status_code
        lines = b"\n".join(b":".join(header) for header in answer.headers.raw).decode("latin-1")
        self.headers: dict[str, str] = {}  # names in lower case
        for line in redactor.redact(lines).split("\n") if lines else ():
            name, _, value = line.partition(":")
            earlier = self.headers.get(name := name.lower())
            self.headers[name] = f"{earlier}, {value}" if earlier else value
        self._answer = answer
        self._body = cast(AsyncGenerator[bytes, None], aiter(answer.stream))  # type: ignore[arg-type]
        self._origin = origin
        self._redactor = redactor
        self._echoes = spellings(key) if key else set()
        self._held = ""
        self._is_whole = False

    def chunks(self) -> AsyncIterator[bytes]:
        """The body as it arrives. Other secrets in it are for the caller to redact, as text."""
        return self

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        while not self._is_whole:
            try:
                chunk = await anext(self._body, None)
            except FAILURES as error:
                raise unreachable(error, self._origin, self._redactor, is_cut=True) from None
            if chunk is None:
                self._is_whole = True
                chunk = self._held.encode("latin-1")
            elif self._echoes:
                chunk = self._without_key(chunk)
            if chunk:
                return chunk
        raise StopAsyncIteration

    def refuse_redirect(self) -> None:
        if 300 <= self.status < 400 and self.status != 304:
            raise ModelError(
                f"{self._origin} answered {self.status}, a redirect to "
                f"{self.headers.get('location', 'nowhere')[:300]}. Redirects are never followed; "
                "if that address is right, use it instead",
                kind="request",
                status=self.status,
            )

    async def release(self) -> bool:
        """Stop reading. True if the connection can take another request."""
        if not self._is_whole:
            with trio.move_on_after(1, shield=True):
                await self._body.aclose()
            return False
        await self._answer.aclose()
        # llama.cpp promises keep-alive on a stream, and then closes the connection.
        is_stream = self.headers.get("content-type", "").startswith("text/event-stream")
        return not (is_stream and self.headers.get("server") == "llama.cpp")

    def _without_key(self, chunk: bytes) -> bytes:
        text = self._held + chunk.decode("latin-1")
        for echo in self._echoes:
            text = text.replace(echo, MARKER)
        cut = min(unfinished_at(text, echo) for echo in self._echoes)
        self._held = text[cut:]
        return text[:cut].encode("latin-1")


def unreachable(
    error: Exception,
    origin: Origin,
    redactor: Redactor,
    *,
    is_stale: bool = False,
    is_cut: bool = False,
) -> ModelError:
    """`is_stale`: the server may only have closed an idle connection, so waiting is no use."""
    cause, retryable = explain(error)
    what = f"the reply from {origin} was cut off" if is_cut else f"cannot reach {origin}"
    return ModelError(
        redactor.redact(f"{what}{by_way_of(origin)}: {cause}")[:500],
        kind="unreachable",
        retryable=retryable,
        retry_after=STALE_RETRY_SECONDS if is_stale else None,
    )
