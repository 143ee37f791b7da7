"""What is said to a model, and the contexts that hold it."""

from nodwyn.log.events.base import Event, Via
from nodwyn.log.events.models import Call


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
    device: str | None = None  # the paired device that sent it; revoking that drops the message


class UserDropped(Event, tag="user.dropped"):
    """These queued messages will not be sent, since the user took them back or stopped, or the
    process ended."""

    queued: list[int]


class UserWithdrawn(Event, tag="user.withdrawn"):
    """The turn's message was a command, which no model needs to see."""


class HarnessMsg(Event, tag="harness.msg"):
    """A user-role message that the strategy added, or a `notice` from the core."""

    text: str
    origin: str = "strategy"  # the strategy may give a label of its own


class LlmRevised(Event, tag="llm.revised"):
    """The strategy's reading of a reply, which stands for it in every later request."""

    reply: int  # the seq of the `llm.resp`
    content: str = ""
    thinking: str = ""
    calls: list[Call] = []


class LlmCut(Event, tag="llm.cut"):
    """What had streamed of a reply when it was stopped. No model is sent it."""

    req: int
    text: str


class Rewind(Event, tag="rewind"):
    """The conversation goes back to just before the `user.msg` at seq `to`."""

    to: int
    messages: int  # how many turns, each begun by a message, that takes back
    by: Via = "local"


class Attach(Event, tag="attach"):
    """A text file has `text`. An image has `digest`, and may go only to `host`."""

    name: str
    media_type: str
    size: int
    host: str  # host:port
    text: str | None = None
    digest: str | None = None
    by: Via = "local"


class AttachRemoved(Event, tag="attach.removed"):
    """The user took an attachment back before any message followed it."""

    attach: int


class ContextNarrow(Event, tag="context.narrow"):
    """Opens the context whose id is this event's seq, inside `ctx`."""

    system: str | None = None  # absent: the session's prompt
    agent: str | None = None
    lasting: bool = False
    folds: bool = False
    branch: str = ""
    messages: int = 0  # it opens with this many; if a crash leaves fewer, it is folded
    inherit: bool = False  # it starts with the entries of `ctx`, but for a reply whose calls wait
    call: str | None = None  # the tool call that the helper working here answers


class ContextElide(Event, tag="context.elide"):
    """These calls' results give way to `stub` in the later requests of `ctx`."""

    calls: list[str]
    stub: str


class ContextFold(Event, tag="context.fold"):
    """Ends `ctx`, and all that is open inside it, out of every later window."""


class ContextWiden(Event, tag="context.widen"):
    """Ends all that is open inside `ctx`, whose window takes in what happened there."""
