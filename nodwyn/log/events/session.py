"""A session's start, its strategy, and its turns."""

from typing import Any, Literal

from msgspec import Struct

from nodwyn.log.events.base import Event, Record
from nodwyn.log.events.models import ModelInForce
from nodwyn.log.events.tools import ToolSpec

Outcome = Literal["done", "error", "stopped", "limit", "crashed"]


class SourceFile(Record):
    name: str
    text: str
    includes: "list[SourceFile]" = []  # every file that it includes, at any depth


class AttemptAt(Record):
    """Which of a comparison's attempts a session is."""

    task: str
    strategy: str
    repeat: int


class SessionStart(Event, tag="session.start"):
    """Always the first line."""

    format: int
    id: str
    repo: str
    model: ModelInForce | None = None
    judge: str | None = None
    forked_from: str | None = None
    folder: tuple[int, int] | None = None  # the inode and generation of `repo`, in case it moves
    attempt: AttemptAt | None = None  # `repo` is then a copy, which is removed afterwards


class SessionResume(Event, tag="session.resume"):
    model: ModelInForce | None = None
    judge: str | None = None
    unavailable: str | None = None  # why the model that it was left on cannot answer
    repo: str | None = None  # where the project is from here on, if it has moved


class SessionStrategy(Event, tag="session.strategy"):
    """The source that the following turns run."""

    library: str  # digest of the shipped files
    files: list[SourceFile]  # the user's, in load order
    strategy: str | list[str] | None = None  # what --strategy named; a list if it was repeated


class SessionPrompt(Event, tag="session.prompt"):
    """The start of every request from here on."""

    system: str
    tools: list[ToolSpec]


class Eval(Event, tag="eval"):
    """Scheme that the user ran by hand. Begins a turn, unless one is open."""

    source: str
    name: str


class Observed(Event, tag="observed"):
    """What a strategy learned from outside, from the `nth` time that its branch asked in this turn.
    It is logged again only when the answer changes."""

    key: str
    value: Any
    error: str | None = None  # it failed in this way, and `value` is the message
    nth: int = 1
    branch: str = ""
    shown: tuple[str, str] | None = None  # the primitive and its subject, if the screens show it


class Note(Event, tag="note"):
    """For people; no model sees it."""

    text: str
    data: dict[str, Any] = {}


class TurnEnd(Event, tag="turn.end"):
    """A context that is still open is a lasting one, and becomes the conversation."""

    outcome: Outcome
    answer: str | None = None  # absent when it is the conversation's last reply
    reply: int | None = None  # the seq of that reply
    error: str | None = None
    error_kind: str | None = None
    steps: int | None = None  # if it was cut short: the calls that its own line had made by then
    value: str | None = None  # of the evaluation that was the whole turn, as `write` shows it
    refused: bool = False  # the server would not take the conversation, which is still as it was


class Output(Struct, tag="output", tag_field="kind"):
    """What a strategy displayed. Clients are sent it; the log is not."""

    text: str
