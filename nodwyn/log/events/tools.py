"""The tools on offer, and each call's result."""

from typing import Any, Literal

from nodwyn.log.events.base import Event, Record


class ToolSpec(Record):
    name: str
    description: str
    parameters: dict[str, Any]
    hidden: bool = False  # offered only to a request that names it
    agent: bool = False  # the strategy answers it, not the core


class ToolStart(Event, tag="tool.start"):
    call: str


class ToolResult(Event, tag="tool.result"):
    call: str
    text: str
    status: Literal["ok", "error", "declined", "skipped", "unknown", "answered"] = "ok"
    diff: str | None = None  # for the screens; no model sees it
    exit: int | None = None  # a command's exit status, if it ran to its end
