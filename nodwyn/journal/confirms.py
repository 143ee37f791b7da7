"""Questions for a person. Any client may answer; one question stands at a time."""

import trio

from nodwyn.errors import Refused, UsageError
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Answer, Confirm, ConfirmAnswer, Via

# Limit on the reason for a "no", or an edited plan: the answer is refused.
MAX_REASON_CHARS = 64 * 1024


class Confirms:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._one_at_a_time = trio.Lock()
        self._answered = trio.Event()
        self._answer = ConfirmAnswer(0, "no")

    async def ask(self, confirm: Confirm) -> ConfirmAnswer:
        async with self._one_at_a_time:
            self._answered = trio.Event()
            self._journal.append(confirm)
            try:
                await self._answered.wait()
            finally:
                if confirm.seq in self._journal.state.confirms:
                    self._journal.append(ConfirmAnswer(confirm.seq, "no", ctx=confirm.ctx))
            return self._answer

    def answer(self, seq: int, answer: Answer, by: Via, reason: str | None = None) -> None:
        """An answer that was not offered counts as the next narrower one."""
        confirm = self._journal.state.confirms.get(seq)
        if confirm is None:
            raise Refused(f"confirm {seq} is not waiting; someone may have answered it already")
        if reason and len(reason) > MAX_REASON_CHARS:
            raise UsageError(f"a reason is at most {MAX_REASON_CHARS:,} characters; shorten it")
        if answer == "everywhere" and not confirm.everywhere:
            answer = "always"
        if answer == "always" and not confirm.always:
            answer = "yes"
        reason = (reason or "").strip() if answer == "no" or confirm.topic == "plan" else ""
        said = ConfirmAnswer(seq, answer, by, reason or None, ctx=confirm.ctx)
        self._answer = self._journal.append(said)
        self._answered.set()
