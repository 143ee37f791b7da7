"""What a strategy learns from outside the log, and how tests and reruns stand in for it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from nodwyn.journal.state import State


class Observes(Struct, frozen=True, kw_only=True):
    """Part of a primitive's declaration. What it learns is logged as an `observed` event.

    `given-returns` can script any such primitive, and a rerun gives it the recorded answer.
    """

    # It takes time, so a rerun gives branches their answers in the recorded order.
    waits: bool = False
    # A test never runs it, as it would reach beyond the test's own folder: it must be scripted.
    scripted: bool = False
    # It has no effect, so a rerun may run it when the recording has no answer.
    repeatable: bool = False
    # A rerun's answer when the recording has none. With this, a first None is not logged.
    default: Callable[[State], object] | None = None
    # The screens show it, as they do a tool call.
    shown: bool = False


class Observation(Struct):
    """The `nth` time in this turn that a branch asks `primitive` about `subject`."""

    primitive: str
    subject: str
    declared: Observes
    type: Any  # of the answer
    branch: str = ""
    nth: int = 0

    @property
    def key(self) -> str:
        return f"{self.primitive} {self.subject}" if self.subject else self.primitive
