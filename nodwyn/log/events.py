"""The events of a session: the stored format, and what every client is sent.

Fields at their default are left out of the JSON. A released field never changes its meaning.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

FORMAT = 1

Via = Literal["local", "passkey", "invite"]
Answer = Literal["yes", "no", "always"]
Outcome = Literal["done", "error", "stopped", "limit", "crashed"]


class Record(Struct, omit_defaults=True, gc=False):
    """A part of an event."""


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


class ToolSpec(Record):
    name: str
    description: str
    parameters: dict[str, Any]
    hidden: bool = False  # offered only to a request that names it
    agent: bool = False  # the strategy answers it, not the core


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


class Shape(Record):
    """All that an adapter needs, besides the messages, to write a request's bytes."""

    provider: str
    url: str  # the endpoint itself
    model: str
    encoder: int
    params: dict[str, Any]  # top-level keys of the body, sent as they stand
    quirks: tuple[str, ...] = ()  # choices that change how messages are written


class SourceFile(Record):
    name: str
    text: str


class Event(Struct, tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    # No event is part of a cycle, and a collector that walked long logs would stall the daemon.
    seq: int = 0  # from 1, without gaps; set by the log
    ts: Annotated[float, Meta(ge=0, le=1e11)] = 0  # Unix time; set by the log
    ctx: int = 0  # the seq of the context's `context.narrow`; 0 is the first conversation


class SessionStart(Event, tag="session.start"):
    format: int
    id: str
    repo: str
    model: ModelInForce | None = None
    judge: str | None = None
    forked_from: str | None = None


class SessionResume(Event, tag="session.resume"):
    model: ModelInForce | None = None
    judge: str | None = None
    unavailable: str | None = None  # why the model that it was left on cannot answer


class SessionModel(Event, tag="session.model"):
    model: ModelInForce
    by: Via


class ModelQueued(Event, tag="session.model.queued"):
    """A choice waits for the turn to end. With no choice, the waiting one could not apply."""

    choice: Choice | None
    by: Via


class SessionDelegates(Event, tag="session.delegates"):
    names: list[str]


class SessionStrategy(Event, tag="session.strategy"):
    """The source that the following turns run."""

    library: str  # digest of the shipped files
    files: list[SourceFile]  # the user's, in load order
    strategy: str | None = None  # what --strategy named


class SessionPrompt(Event, tag="session.prompt"):
    system: str
    tools: list[ToolSpec]


class UserMsg(Event, tag="user.msg"):
    """Begins a turn, unless it steers one."""

    text: str
    steer: bool = False
    until: str | None = None  # the command that this run must make pass
    queued: int | None = None  # the seq of its `user.queued`
    by: Via = "local"


class UserQueued(Event, tag="user.queued"):
    """Typed during a turn. It reaches the conversation as a later `user.msg`."""

    text: str
    steer: bool = False
    by: Via = "local"


class UserDropped(Event, tag="user.dropped"):
    """These queued messages will not be sent, since the user stopped or the process ended."""

    queued: list[int]


class UserWithdrawn(Event, tag="user.withdrawn"):
    """The turn's message was a command, which no model needs to see."""


class Eval(Event, tag="eval"):
    """Scheme that the user ran by hand. Begins a turn, unless one is open."""

    source: str
    name: str


class HarnessMsg(Event, tag="harness.msg"):
    text: str


class Attach(Event, tag="attach"):
    """A text file has `text`. An image has `digest`, and may go only to `host`."""

    name: str
    media_type: str
    size: int
    host: str  # host:port
    text: str | None = None
    digest: str | None = None
    by: Via = "local"


class LlmReq(Event, tag="llm.req"):
    name: str  # of the model, as the strategy asked for it
    sha256: str
    bytes: Annotated[int, Meta(ge=0, le=2**53)]
    tokens: int  # estimated
    result_cap: int  # tokens, for each result of the reply's calls
    shape: Shape
    tools: list[str] | None = None  # absent: all that are not hidden
    elided: tuple[int, int] = (0, 0)  # entries before these indexes lose results; replies
    water: int | None = None  # the high water that keeps these elisions; absent for a one-off
    withheld: dict[int, str] = {}  # an attachment's seq, and why its image is left out
    num_ctx: int | None = None
    keep_alive: int | float | str | None = None
    attempt: int = 1
    branch: str = ""  # its place in the turn's tree of `parallel` calls


class LlmResp(Event, tag="llm.resp"):
    req: int
    done: str  # stop, tool_calls, length, or the server's own word
    content: str = ""
    thinking: str = ""
    thinking_field: str | None = None  # the name under which thinking returns to its origin
    opaque: dict[str, Any] = {}  # message fields that return to their origin unchanged
    calls: list[Call] = []
    usage: Usage = field(default_factory=Usage)


class LlmError(Event, tag="llm.error"):
    req: int
    error: str  # its kind
    message: str
    status: int | None = None
    retry_in: float | None = None  # seconds; absent when there is no further attempt
    retryable: bool = False  # there would have been one, had the strategy allowed it


class ToolStart(Event, tag="tool.start"):
    call: str


class ToolResult(Event, tag="tool.result"):
    call: str
    text: str
    status: Literal["ok", "error", "declined", "skipped", "unknown", "answered"] = "ok"
    diff: str | None = None  # for the screens; no model sees it


class ContextNarrow(Event, tag="context.narrow"):
    """Opens the context whose id is this event's seq, inside `ctx`."""

    system: str | None = None  # absent: the session's prompt
    agent: str | None = None
    lasting: bool = False
    folds: bool = False
    branch: str = ""
    messages: int = 0  # it opens with this many; if a crash leaves fewer, it is folded


class ContextFold(Event, tag="context.fold"):
    """Ends `ctx`, and all that is open inside it, out of every later window."""


class ContextWiden(Event, tag="context.widen"):
    """Ends all that is open inside `ctx`, whose window takes in what happened there."""


class EgressCheck(Event, tag="egress.check"):
    host: str
    method: str
    allowed: bool
    credential: str | None = None  # a class, never a key
    reason: str | None = None


class Confirm(Event, tag="confirm"):
    """A question for a person; `session.answer` names it by this event's seq."""

    topic: str  # command, write, read, attach, tool or strategy
    text: str
    detail: str = ""  # the command, or a diff
    always: str | None = None  # what "always" would cover, where it is offered


class ConfirmAnswer(Event, tag="confirm.answer"):
    confirm: int
    answer: Answer
    by: Via | None = None  # absent: withdrawn, because its turn ended


class Observed(Event, tag="observed"):
    """What a strategy saw of the world, from the `nth` time that its branch looked this turn."""

    key: str
    value: Any
    error: str | None = None  # the look failed in this way, and `value` is the message
    nth: int = 1
    branch: str = ""


class Note(Event, tag="note"):
    text: str
    data: dict[str, Any] = {}


class TurnEnd(Event, tag="turn.end"):
    outcome: Outcome
    answer: str | None = None  # absent when it is the conversation's last reply
    reply: int | None = None  # the seq of that reply
    error: str | None = None
    error_kind: str | None = None
    steps: int | None = None  # if it was cut short: the calls that its own line had made by then


class Live(Struct, tag="live", tag_field="kind", omit_defaults=True):
    """A piece of the reply to `req`, as it streams. Clients are sent it; the log is not."""

    req: int
    ctx: int = 0
    text: str = ""
    thinking: str = ""


class Output(Struct, tag="output", tag_field="kind"):
    """What a strategy displayed. Clients are sent it; the log is not."""

    text: str
