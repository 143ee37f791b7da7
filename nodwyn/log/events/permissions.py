"""What a person was asked, and where data was let out."""

from typing import Literal

from nodwyn.log.events.base import Event, Via

# "always" holds for this project, and "everywhere" for every project.
Answer = Literal["yes", "no", "always", "everywhere"]
Mode = Literal["auto", "ask", "plan"]


class EgressCheck(Event, tag="egress.check"):
    """A request, or a command's connection, was let out to a host or kept from it."""

    host: str
    method: str
    allowed: bool
    credential: str | None = None  # a class, never a key
    reason: str | None = None


class Confirm(Event, tag="confirm"):
    """A question for a person; `session.answer` names it by this event's seq."""

    topic: str  # command, host, write, read, attach, model, plan, tool or strategy
    text: str
    detail: str = ""  # the command, or a diff
    always: str | None = None  # what "always" would cover, where it is offered
    everywhere: bool = False  # that answer is offered too
    call: str | None = None  # the id of the tool call that it is about


class ConfirmAnswer(Event, tag="confirm.answer"):
    """What became of a question."""

    confirm: int
    answer: Answer
    by: Via | None = None  # absent: withdrawn, because its turn ended
    reason: str | None = None  # for a "no", which the model is told; or a plan as it was edited


class SessionMode(Event, tag="session.mode"):
    """A person chose the mode. Until then, the config's is in force."""

    mode: Mode
    by: Via


class SessionFolders(Event, tag="session.folders"):
    """More folders that this session's tools may write, from `--add-dir`."""

    folders: list[str]
