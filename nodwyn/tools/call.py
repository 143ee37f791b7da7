"""What a tool is given, and what it gives back."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from nodwyn.egress.door import Record
from nodwyn.errors import NodwynError, Refused


class CallScope(Struct):
    max_bytes: int  # of the result's text, as UTF-8
    agent: int  # 0 is the conversation; any other number is one helper
    ctx: int  # goes on a Confirm
    before_effect: Callable[[], Awaitable[None]]  # after any confirm, just before a change
    record: Record
    workspace: None = None  # the private copy that the call works in
    by_strategy: bool = False  # else a model made the call


class Outcome(Struct):
    text: str
    status: Literal["ok", "error", "declined"] = "ok"
    diff: str | None = None
    exit: int | None = None  # a command's exit status, if it ran to its end


class ToolError(NodwynError):
    """Becomes an error result. The message is for the model, and says what to do instead."""

    kind = "tool"


class Declined(Refused):
    """A person said no, or nobody was there to ask."""
