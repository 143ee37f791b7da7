"""What a tool is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from msgspec import Struct

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.egress.door import Record
from nodwyn.errors import NodwynError, Refused
from nodwyn.log.events import FileSeen, StoredImage
from nodwyn.window.context import Context


class CallScope(Struct):
    max_bytes: int  # of the result's text, as UTF-8
    ctx: int  # goes on a Confirm
    # Call it after any confirm, just before a change; with a path, if only that file will change.
    before_effect: Callable[..., Awaitable[None]]
    record: Record
    workspace: Workspace | None = None  # the private copy that the call works in
    by_strategy: bool = False  # else a model made the call
    call: str | None = None  # its id
    for_call: str | None = None  # the key of the model's call that the strategy carries out by it
    partial: str = ""  # a command's output so far, for when it is stopped
    only_reads: bool = False  # a command that gets the project read-only, and so no checkpoint
    # Set by `before_effect`: the absolute paths that the checkpoint does not hold and that no tool
    # can make again, which a command must therefore not change. None: there is no checkpoint.
    unheld: Sequence[str] | None = None
    context: Context | None = None  # what the caller has been shown
    # Given a name, a media type and the bytes. It raises Refused, with a sentence for the model, if
    # the image may not be shown. None: the caller is not a model.
    keep_image: Callable[[str, str, bytes], Awaitable[StoredImage]] | None = None


class Outcome(Struct):
    """Each field goes into the call's `tool.result`, under the same name."""

    text: str
    status: Literal["ok", "error", "declined"] = "ok"
    diff: str | None = None
    exit: int | None = None  # a command's exit status, if it ran to its end
    seen: FileSeen | None = None
    images: list[StoredImage] = []
    trailer: int = 0  # this many last lines of the text are nodwyn's own, not the command's
    refused: list[str] = []  # what the sandbox refused, a sentence each, for the user


class ToolError(NodwynError):
    """Becomes an error result. The message is for the model, and says what to do instead."""

    kind = "tool"


class Declined(Refused):
    """A person said no, or nobody was there to ask."""
