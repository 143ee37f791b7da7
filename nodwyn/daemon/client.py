"""A client of the method table: of the running daemon if there is one, else of its own hub."""

import itertools
import json
import math
import operator
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial, reduce
from typing import Any, get_args

import msgspec
import trio
from msgspec import Raw, Struct

from nodwyn.config.paths import Paths
from nodwyn.daemon import wire
from nodwyn.daemon.sockets import Lines, is_same_user
from nodwyn.errors import NodwynError, Refused, UsageError
from nodwyn.journal.journal import Item
from nodwyn.log.codec import EVENT_TYPES
from nodwyn.log.events import Event, Note
from nodwyn.text import well_formed

__all__ = ["PATIENCE_SECONDS", "SILENCE", "Client", "Item", "connect", "join", "talking"]

# Limit on the wait for a daemon's greeting: a command works without it, or fails if it cannot.
PATIENCE_SECONDS = 5
SILENCE = "The daemon does not answer. If Ctrl-Z suspended it, run `bg` in its terminal."


@asynccontextmanager
async def connect(paths: Paths) -> AsyncIterator["Client"]:
    """Sessions opened in-process close with the block; those in a daemon go on."""
    passed_over = False
    if stream := await _dial(paths):
        async with talking(stream, remote=True) as client:
            if await client.answers():
                yield client
                return
            passed_over = True

    from nodwyn.daemon.connection import serve_connection
    from nodwyn.daemon.hub import open_hub
    from nodwyn.daemon.methods import every  # noqa: F401 - declares the methods
    from nodwyn.daemon.sharing import share
    from nodwyn.services import open_services

    ours, theirs = map(trio.SocketStream, trio.socket.socketpair())

    async def serve() -> None:
        async with theirs:
            lines = Lines(theirs)
            await serve_connection(hub, "local", lines.receive, lines.send, joined=True)

    async with open_services(paths) as services, open_hub(services) as hub:
        hub.share = partial(share, services, hub)
        hub.nursery.start_soon(serve)
        async with talking(ours, remote=False) as client:
            client.passed_over = passed_over
            yield client


@asynccontextmanager
async def join(paths: Paths) -> AsyncIterator["Client | None"]:
    """A client of the running daemon, or None if there is none."""
    if stream := await _dial(paths):
        async with talking(stream, remote=True) as client:
            if not await client.answers():
                raise NodwynError(SILENCE)
            yield client
    else:
        yield None


class _Frame(Struct):
    id: int | None = None
    result: Any = None
    error: dict[str, Any] | None = None
    method: str | None = None
    params: Raw = Raw()


class Client:
    """`events` yields `(session id, item)` for every subscription, and ends with the connection.

    What happened before an answer is in `events` by the time that `call` returns.
    """

    def __init__(self, *, remote: bool) -> None:
        self.remote = remote
        self.passed_over = False  # there is a daemon, but it did not answer
        self._heard, self.events = trio.open_memory_channel[tuple[str, Item]](math.inf)
        self._requests, self._unsent = trio.open_memory_channel[bytes](math.inf)
        self._ids = itertools.count(1)
        self._calls: dict[int | None, trio.MemorySendChannel[_Frame]] = {}
        self._connected = True

    async def call(self, method: str, /, **params: object) -> Any:
        """The result as plain JSON. A failure is raised with the daemon's message and kind."""
        call_id = next(self._ids)
        request = {"jsonrpc": "2.0", "id": call_id, "method": method, "params": params}
        frame = well_formed(json.dumps(request, ensure_ascii=False, default=_plain)).encode()
        if len(frame) > wire.MAX_FRAME_BYTES:
            raise UsageError(f"too large to send: the limit is {wire.MAX_FRAME_BYTES >> 20} MiB")
        if not self._connected:
            raise _disconnected()
        self._calls[call_id], answers = trio.open_memory_channel[_Frame](1)
        try:
            self._requests.send_nowait(frame)
            answer = await answers.receive()
        except trio.EndOfChannel:
            raise _disconnected() from None
        finally:
            del self._calls[call_id]
        if answer.error:
            raise wire.raised(answer.error)
        return answer.result

    async def answers(self) -> bool:
        with trio.move_on_after(PATIENCE_SECONDS) as waiting:
            await self.call("hello")
        return not waiting.cancelled_caught

    async def _write(self, lines: Lines) -> None:
        with suppress(trio.BrokenResourceError):
            async for frame in self._unsent:
                await lines.send(frame)

    async def _read(self, lines: Lines) -> None:
        unlogged = [kind for kind in get_args(Item) if kind is not Event]
        kinds = reduce(operator.or_, (*EVENT_TYPES, *unlogged))
        notice = msgspec.defstruct("Notice", [("id", str), ("event", kinds)])
        read_notice: Any = msgspec.json.Decoder(notice).decode
        read_frame = msgspec.json.Decoder(_Frame).decode
        try:
            while (line := await lines.receive()) is not None:
                frame = read_frame(line)
                if frame.method == "session.event":
                    try:
                        heard = read_notice(frame.params)
                        self._heard.send_nowait((heard.id, heard.event))
                    except msgspec.ValidationError:
                        self._hear_unknown(**msgspec.json.decode(frame.params))
                elif call := self._calls.get(frame.id):
                    call.send_nowait(frame)
        except msgspec.DecodeError:
            pass  # the connection ended in the middle of a frame
        finally:
            self._connected = False
            self._heard.close()
            for unanswered in self._calls.values():
                unanswered.close()

    def _hear_unknown(self, id: str, event: dict[str, Any]) -> None:
        """A newer daemon's event keeps its place, or a client would wait for its seq for ever."""
        if seq := event.get("seq"):
            text = f"{event['kind']}: an event that only a newer nodwyn can show"
            self._heard.send_nowait((id, Note(text, seq=seq, ts=event.get("ts", 0))))


@asynccontextmanager
async def talking(stream: trio.SocketStream, *, remote: bool) -> AsyncIterator[Client]:
    client, lines = Client(remote=remote), Lines(stream)
    async with stream, trio.open_nursery() as nursery:
        nursery.start_soon(client._read, lines)
        nursery.start_soon(client._write, lines)
        yield client
        nursery.cancel_scope.cancel()


async def _dial(paths: Paths) -> trio.SocketStream | None:
    try:
        stream = await trio.open_unix_socket(paths.socket)
    except OSError:
        return None
    if not is_same_user(stream):
        await stream.aclose()
        raise Refused(f"another user is listening on {paths.socket}; set NODWYN_HOME elsewhere")
    return stream


def _plain(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else msgspec.to_builtins(value)


def _disconnected() -> NodwynError:
    return NodwynError(
        "the connection to the daemon has ended; the session is in its log, so resume it",
        kind="disconnected",
    )
