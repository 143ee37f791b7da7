"""JSON-RPC with an editor, in which both sides make requests."""

import itertools
import math
import sys
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
import trio
from msgspec import UNSET, Raw, Struct, UnsetType

from nodwyn.daemon import wire
from nodwyn.daemon.sockets import Lines
from nodwyn.errors import NodwynError, UsageError, first_cause

NOT_FOUND = -32002

Handler = Callable[[str, Raw], Awaitable[object]]


class _Answer(Struct):
    id: wire.Id | UnsetType = UNSET
    method: Any = UNSET
    result: Any = None


class Peer:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._frames, self._unsent = trio.open_memory_channel[bytes](math.inf)
        self._ids = itertools.count(1)
        self._asked: dict[object, trio.MemorySendChannel[Any]] = {}

    def notify(self, method: str, **params: object) -> None:
        self._put(wire.notification(method, params))

    async def request(self, method: str, **params: object) -> Any:
        """The result, or None if the editor gave an error. Cancelling withdraws the request."""
        asked = next(self._ids)
        self._asked[asked], answers = trio.open_memory_channel[Any](1)
        self._put(wire.encode({"jsonrpc": "2.0", "id": asked, "method": method, "params": params}))
        try:
            return await answers.receive()
        finally:
            if self._asked.pop(asked, None):
                self.notify("$/cancel_request", requestId=asked)

    async def read(self, handle: Handler, nursery: trio.Nursery) -> None:
        """Until the editor closes its end. Each request runs up to its first wait before the next
        is read, so that a cancel cannot overtake its prompt."""
        while (frame := await self._lines.receive()) is not None:
            raw = Raw(b"null")
            try:
                if isinstance(value := wire.split(frame), list):
                    raise wire.Fault(wire.INVALID_REQUEST, "send one request a line, not a batch")
                if not self._is_answer(raw := value):
                    await nursery.start(self._serve, handle, wire.read_request(raw))
            except wire.Fault as fault:
                self._put(wire.failure(wire.id_of(raw), fault))

    async def write(self) -> None:
        """Until `close`, or until the editor stops reading."""
        with self._unsent, suppress(trio.BrokenResourceError):
            async for frame in self._unsent:
                await self._lines.send(frame)

    def close(self) -> None:
        self._frames.close()

    def _put(self, frame: bytes) -> None:
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            self._frames.send_nowait(frame)

    def _is_answer(self, raw: Raw) -> bool:
        try:
            answer = msgspec.json.decode(raw, type=_Answer)
        except (msgspec.DecodeError, RecursionError):
            return False
        if answer.method is not UNSET or answer.id is UNSET:
            return False
        if waiting := self._asked.pop(answer.id, None):
            waiting.send_nowait(answer.result)
        return True

    async def _serve(
        self,
        handle: Handler,
        request: wire.Request,
        task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    ) -> None:
        task_status.started()
        asked = None if request.id is UNSET else request.id
        try:
            frame = wire.success(asked, await handle(request.method, request.params))
        except Exception as error:
            frame = wire.failure(asked, _as_fault(first_cause(error)))
        if request.id is not UNSET:
            self._put(frame)


def _as_fault(error: BaseException) -> wire.Fault:
    """The daemon's own codes mean other things here, such as that the user must sign in."""
    if isinstance(error, wire.Fault):
        return error
    if not isinstance(error, NodwynError):
        traceback.print_exception(error, file=sys.stderr)
        said = f"a fault in nodwyn ({type(error).__name__}); its standard error has the trace"
        error = NodwynError(said, kind="internal")
    is_misuse = isinstance(error, UsageError) and error.kind != "config"
    fault = wire.Fault(wire.INVALID_PARAMS if is_misuse else wire.INTERNAL_ERROR, str(error))
    fault.kind = error.kind
    return fault
