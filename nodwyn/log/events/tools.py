"""The tools on offer, and each call's result."""

from typing import Any, Literal

from msgspec import Struct

from nodwyn.log.events.base import Event, Record
from nodwyn.log.events.models import Call

Caller = Literal["model", "strategy"]
MCP_MARK = "__"  # in a tool's name, between its MCP server's and its own


class ToolSpec(Record):
    name: str
    description: str
    parameters: dict[str, Any]
    hidden: bool = False  # offered only to a request that names it
    agent: bool = False  # the strategy answers it, not the core


class FileSeen(Record):
    """How much of a file a result made known. fs-write replaces only what is known."""

    path: str
    digest: str  # of the whole file
    parts: list[tuple[int, int]] | None = None  # the bytes that were shown; absent: all
    size: int = 0  # with `parts`, the file's
    edited: str | None = None  # the digest before an edit, which shows nothing by itself


class StoredImage(Record):
    """An image in a result. It is stored beside the log, and may go only to `host`."""

    name: str
    media_type: str
    size: int
    digest: str
    host: str


class ToolCall(Event, tag="tool.call"):
    """The strategy's own call. No window shows it. A model's calls are in its `llm.resp`."""

    call: Call
    branch: str = ""


class ToolStart(Event, tag="tool.start"):
    call: str
    by: Caller = "model"


class ToolResult(Event, tag="tool.result"):
    call: str
    text: str
    status: Literal["ok", "error", "declined", "skipped", "unknown", "answered"] = "ok"
    diff: str | None = None  # for the screens; no model sees it
    exit: int | None = None  # a command's exit status, if it ran to its end
    by: Caller = "model"
    seen: FileSeen | None = None
    images: list[StoredImage] = []
    trailer: int = 0  # this many last lines of the text are nodwyn's own, not the command's
    refused: list[str] = []  # what the sandbox refused, a sentence each, for the user


class LiveOutput(Struct, tag="command.output", tag_field="kind"):
    """The newest lines of a running command. Clients are sent it; the log is not."""

    call: str
    ctx: int
    text: str
