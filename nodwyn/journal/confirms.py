"""Questions for a person. Any client may answer; one question stands at a time."""

import trio

from nodwyn.errors import Refused
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Answer, Confirm, ConfirmAnswer, Via


class Confirms:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._one_at_a_time = trio.Lock()
        self._answered = trio.Event()
        self._answer: Answer = "no"

    async def ask(self, confirm: Confirm) -> Answer:
        async with self._one_at_a_time:
            self._answered = trio.Event()
            self._journal.append(confirm)
            try:
                await self._answered.wait()
            finally:
                if confirm.seq in self._journal.state.confirms:
                    self._journal.append(ConfirmAnswer(confirm.seq, "no", ctx=confirm.ctx))
            return self._answer

    def answer(self, seq: int, answer: Answer, by: Via) -> None:
        confirm = self._journal.state.confirms.get(seq)
        if confirm is None:
            raise Refused(f"confirm {seq} is not waiting; someone may have answered it already")
        self._answer = "yes" if answer == "always" and not confirm.always else answer
        self._journal.append(ConfirmAnswer(seq, self._answer, by, ctx=confirm.ctx))
        self._answered.set()
