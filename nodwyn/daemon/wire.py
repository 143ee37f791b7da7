"""JSON-RPC 2.0 frames, and errors in both directions. No I/O."""

import re
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from nodwyn.errors import ConfigError, NodwynError, Refused, UsageError

# Limit on a frame on the daemon's wire: error -32600, and the connection goes on.
MAX_FRAME_BYTES = 32 * 2**20
# Limit on a JSON-RPC batch: error -32600.
MAX_BATCH_BYTES = 2**20
# Limit on the requests in a JSON-RPC batch: error -32600.
MAX_BATCH_REQUESTS = 100
# Limit on an error's message on the wire: it is cut.
MAX_ERROR_CHARS = 20_000

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
NO_SUCH_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
FAILED = -32000
REFUSED = -32001
MISUSED = -32002

Id = int | float | str | None

encode = msgspec.json.Encoder().encode


class Fault(UsageError):
    """A frame that breaks the protocol."""

    kind = "protocol"

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Request(Struct):
    jsonrpc: Literal["2.0"]
    method: str
    params: Raw = Raw(b"{}")  # decoded once the method's own type is known
    id: Id | UnsetType = UNSET  # absent: a notification, which gets no answer


class _Identified(Struct):
    id: Id = None


_SURROGATES = re.compile(rb"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)")


def split(frame: bytes) -> Raw | list[Raw]:
    """The request that a frame holds, or the requests of a batch."""
    if len(frame) > MAX_FRAME_BYTES:
        raise Fault(INVALID_REQUEST, f"a frame may hold at most {MAX_FRAME_BYTES >> 20} MiB")
    if b"\\ud" in frame or b"\\uD" in frame:  # browsers write half an emoji as a lone escape
        frame = _SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], frame)
    try:
        frame.decode()
        value = msgspec.json.decode(frame, type=Raw)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Fault(PARSE_ERROR, f"the frame is not JSON in UTF-8: {error}") from None
    except RecursionError:
        raise Fault(PARSE_ERROR, "the frame is nested too deeply") from None
    if not frame.lstrip().startswith(b"["):
        return value
    batch = msgspec.json.decode(frame, type=list[Raw]) if len(frame) <= MAX_BATCH_BYTES else []
    if not 0 < len(batch) <= MAX_BATCH_REQUESTS:
        raise Fault(
            INVALID_REQUEST,
            f"a batch holds 1 to {MAX_BATCH_REQUESTS} requests, in {MAX_BATCH_BYTES >> 20} MiB",
        )
    return batch


def read_request(raw: Raw) -> Request:
    try:
        return msgspec.json.decode(raw, type=Request)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Fault(INVALID_REQUEST, f"not a JSON-RPC 2.0 request: {error}") from None


def id_of(raw: Raw) -> Id:
    """The id of a request that is wrong in some other way."""
    try:
        return msgspec.json.decode(raw, type=_Identified).id
    except (msgspec.DecodeError, RecursionError):
        return None


def success(request_id: Id, result: object) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "result": result})


def failure(request_id: Id, error: NodwynError, message: str | None = None) -> bytes:
    text = (message or str(error))[:MAX_ERROR_CHARS].encode(errors="replace").decode()
    body = {"code": _code_of(error), "message": text, "data": {**error.details, "kind": error.kind}}
    return encode({"jsonrpc": "2.0", "id": request_id, "error": body})


def notification(name: str, params: object) -> bytes:
    return encode({"jsonrpc": "2.0", "method": name, "params": params})


def raised(error: dict[str, Any]) -> NodwynError:
    """The exception that an error object stands for."""
    code, kind = error["code"], error["data"]["kind"]
    classes = {FAILED: NodwynError, INTERNAL_ERROR: NodwynError, REFUSED: Refused}
    fallback = ConfigError if kind == "config" else UsageError
    return classes.get(code, fallback)(error["message"], kind=kind)


def _code_of(error: NodwynError) -> int:
    if isinstance(error, Fault):
        return error.code
    if isinstance(error, Refused):
        return REFUSED
    if isinstance(error, UsageError):
        return MISUSED
    return INTERNAL_ERROR if error.kind == "internal" else FAILED
