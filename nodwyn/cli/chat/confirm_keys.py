"""Tell a key that answers a confirm from a key that is part of a message.

Every key goes into the draft. A lone y or n there, say, becomes the answer only if the question was
on show before it was typed, and the keyboard was still both before and after it.
"""

from nodwyn.cli.terminal.confirm_prompt import QUIET_SECONDS, Response, answer_keys, as_typed
from nodwyn.log.events import Confirm
from nodwyn.session.commands import looks_like_command

LONE_SECONDS = 0.35


class Answering:
    def __init__(self) -> None:
        self.confirm: Confirm | None = None
        self.explaining = False  # the draft is the reason for a no
        self._draft = ""
        self._stirred = 0.0  # when the draft or the question last changed
        self._deliberate = False
        self._begun_since = False  # all of the draft was typed with this question on show
        self._if_typed = (False, False)

    def ask(self, confirm: Confirm | None, now: float) -> None:
        self.confirm, self._stirred = confirm, now
        self._deliberate = self._begun_since = self.explaining = False

    def drafted(self, text: str, now: float) -> None:
        """Any change. One that is pasted, recalled or restored can never be an answer."""
        self._if_typed = self.ready(now), self._begun_since or not self._draft
        self._deliberate = self._begun_since = False
        self._draft, self._stirred = text, now

    def typed(self) -> None:
        """The last change came from a key."""
        self._deliberate, self._begun_since = self._if_typed

    def ready(self, now: float) -> bool:
        """Whether one key would answer now."""
        return bool(self.confirm) and not self._draft and now - self._stirred >= QUIET_SECONDS

    def composing(self) -> bool:
        return bool(self._draft) and not self.entered()

    def is_feedback(self) -> bool:
        """A sentence at a question about a plan says what to change in it."""
        is_plan = self.confirm is not None and self.confirm.topic == "plan"
        return is_plan and bool(self._draft.strip()) and not looks_like_command(self._draft)

    def settled(self, now: float) -> Response | None:
        if self._deliberate and now - self._stirred >= LONE_SECONDS:
            return self.entered()
        return None

    def entered(self) -> Response | None:
        """What Enter would answer: y or yes, and so on, written after the question came."""
        if self.explaining or not (self.confirm and self._begun_since):
            return None
        keys, word = answer_keys(self.confirm), as_typed(self._draft)
        return next((answer for key, answer in keys.items() if word in (key, answer)), None)
