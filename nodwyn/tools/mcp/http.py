"""Carries the MCP SDK's HTTP requests through the door, which checks them and adds the key."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import httpx2
import trio

from nodwyn.egress.door import Door, Outbound, Record
from nodwyn.egress.response import Response
from nodwyn.errors import NodwynError

# Limit on an MCP server's response over HTTP: the call fails.
MAX_RESPONSE_BYTES = 32 * 1024 * 1024

_PASSED_ON = ("accept", "content-type", "last-event-id")


class DoorTransport(httpx2.AsyncBaseTransport):
    def __init__(self, door: Door, credential: str | None, record: Record) -> None:
        self.problem = ""  # the SDK replaces the text of a transport's error, so it is kept here
        self._door = door
        self._credential = credential
        self._record = record

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405)  # a stream of announcements; a session's tools are fixed
        headers = {
            name: value
            for name, value in request.headers.items()
            if name in _PASSED_ON or name.startswith("mcp-")
        }
        body = await request.aread()
        outbound = Outbound(request.method, str(request.url), body, headers, self._credential)
        held = AsyncExitStack()
        try:
            response = await held.enter_async_context(self._door.open(outbound, self._record))
        except NodwynError as error:
            raise self.failure(str(error)) from None
        self.problem = f"it answered HTTP {response.status}" if response.status >= 400 else ""
        stream = _Body(response, held, self)
        return httpx2.Response(response.status, headers=response.headers, stream=stream)

    def failure(self, problem: str) -> httpx2.NetworkError:
        self.problem = problem
        return httpx2.NetworkError(problem)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: Response, held: AsyncExitStack, transport: DoorTransport) -> None:
        self._response = response
        self._held = held
        self._transport = transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in self._response.chunks():
                size += len(chunk)
                if size > MAX_RESPONSE_BYTES:
                    raise self._transport.failure(f"it sent over {MAX_RESPONSE_BYTES:,} bytes")
                yield chunk
        except NodwynError as error:
            raise self._transport.failure(str(error)) from None

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            await self._held.aclose()
