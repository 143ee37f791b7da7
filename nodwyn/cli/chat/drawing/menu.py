"""A list in the chat from which a person picks. What they type narrows it."""

import trio
from rich.text import Text

from nodwyn.cli.chat.actions.context import Option
from nodwyn.cli.chat.drawing.canvas import Canvas

_ROWS = 8


class Menu:
    def __init__(self, question: str, options: list[Option]) -> None:
        self._question = question
        self._options = self._matching = options
        self._at = 0
        self._picked: str | None = None
        self._closed = trio.Event()

    async def picked(self) -> str | None:
        await self._closed.wait()
        return self._picked

    def narrow(self, typed: str) -> None:
        words = typed.lower().split()
        self._matching = [
            option
            for option in self._options
            if all(word in " ".join(option).lower() for word in words)
        ]
        self._at = 0

    def move(self, step: int) -> None:
        self._at = (self._at + step) % max(len(self._matching), 1)

    def pick(self) -> None:
        if self._matching:
            self._picked = self._matching[self._at][0]
            self._closed.set()

    def cancel(self) -> None:
        self._closed.set()

    def lines(self, canvas: Canvas) -> list[str]:
        first = max(min(self._at - _ROWS // 2, len(self._matching) - _ROWS), 0)
        rows = [Text(self._question, "bold")]
        for at, (_, label) in enumerate(self._matching[first : first + _ROWS], first):
            rows.append(Text(f"▸ {label}", "bold cyan") if at == self._at else Text(f"  {label}"))
        place = f"{self._at + 1} of {len(self._matching)}" if self._matching else "Nothing matches"
        rows.append(Text(f"{place} · ↑↓ move, type to search, Enter picks, Esc cancels", "dim"))
        return ["", *map(canvas.clipped, rows)]
