"""What a person was asked, and where data was let out."""

from typing import Literal

from nodwyn.log.events.base import Event, Via

Answer = Literal["yes", "no", "always"]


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
