"""Choosing a model, and each request and reply."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from nodwyn.log.events.base import Event, Record, Via


class Choice(Record):
    """A model as a person picks it: by `name`, or as a `model` id on a `server`."""

    name: str | None = None
    server: str | None = None
    model: str | None = None
    effort: str | None = None


class Marks(Record):
    """The sizes of a model's window, in tokens. An unknown context has no ceiling."""

    high_water: int
    low_water: int
    max_result_tokens: int
    ceiling: int | None = None


class ModelInForce(Choice):
    """A choice as it resolved. Marks are absent until the model has been sized."""

    provider: str | None = None
    url: str | None = None
    marks: Marks | None = None


class Call(Record):
    id: str  # the server's own if that is unique in the session, else ours
    name: str
    args: str  # as the model wrote it, which may not be JSON
    extra: Any = None  # opaque; goes back only to the model that made the call


class Usage(Record):
    prompt_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None  # USD; absent when the price is unknown
    cache_write_tokens: int = 0  # of `prompt_tokens`, those newly put in the cache


class Block(Record):
    """One part of a reply, as its protocol sends it. The blocks of kind "call" are the reply's
    `calls`, in order, and have null in place of what those hold."""

    kind: Literal["text", "call", "reasoning", "other"]
    wire: dict[str, Any]


class Shape(Record):
    """All that a protocol needs, besides the messages, to write a request's bytes."""

    provider: str
    url: str  # the endpoint itself
    model: str
    encoder: int
    params: dict[str, Any]  # top-level keys of the body, sent as they stand
    quirks: tuple[str, ...] = ()  # choices that change how messages are written
    headers: dict[str, str] = {}  # those that change what the body means; never a key


class SessionModel(Event, tag="session.model"):
    """The conversation goes on with this model."""

    model: ModelInForce
    by: Via


class ModelQueued(Event, tag="session.model.queued"):
    """A choice waits for the turn to end. With no choice, the waiting one could not apply."""

    choice: Choice | None
    by: Via


class SessionDelegates(Event, tag="session.delegates"):
    """The models that the user offers as this task's helpers."""

    names: list[str]


class LlmReq(Event, tag="llm.req"):
    """One attempt at a request. With the events before it, it gives the very bytes sent."""

    name: str  # of the model, as the strategy asked for it
    sha256: str
    bytes: Annotated[int, Meta(ge=0, le=2**53)]
    tokens: int  # estimated
    result_cap: int  # tokens, for each result of the reply's calls
    shape: Shape
    tools: list[str] | None = None  # absent: all that are not hidden
    elided: tuple[int, int] = (0, 0)  # entries before these indexes lose results; replies
    water: int | None = None  # the high water that keeps these elisions; absent for a one-off
    withheld: dict[int, str] = {}  # an attachment's or a result's seq, and why it is left out
    num_ctx: int | None = None
    keep_alive: int | float | str | None = None
    attempt: int = 1
    branch: str = ""  # its place in the turn's tree of `parallel` calls
    reasoning_from: int = 0  # replies before this seq go without their reasoning


class LlmResp(Event, tag="llm.resp"):
    """The model's whole reply to the request at seq `req`."""

    req: int
    done: str  # stop, tool_calls, length, or the server's own word
    content: str = ""
    thinking: str = ""
    thinking_field: str | None = None  # the name under which thinking returns to its origin
    opaque: dict[str, Any] = {}  # message fields that return to their origin unchanged
    calls: list[Call] = []
    usage: Usage = field(default_factory=Usage)
    blocks: list[Block] = []  # the reply in its own order, which returns to its origin as it is
    bound_to: str | None = None  # a digest of the history after which its reasoning is valid
    ignored: list[str] = []  # the request's options that were not honoured


class LlmError(Event, tag="llm.error"):
    """The request at seq `req` gave no reply that could be used."""

    req: int
    error: str  # its kind
    message: str
    status: int | None = None
    retry_in: float | None = None  # seconds; absent when there is no further attempt
    retryable: bool = False  # there would have been one, had the strategy allowed it
    retry_after: float | None = None  # seconds, as the server asked
    usage: Usage | None = None  # of a reply that was cut off, and is paid for all the same
    complaint: str = ""  # the server's own words, where `message` has more than those


class Live(Struct, tag="live", tag_field="kind", omit_defaults=True):
    """A piece of the reply to `req`, as it streams. Clients are sent it; the log is not."""

    req: int
    ctx: int = 0
    text: str = ""
    thinking: str = ""
