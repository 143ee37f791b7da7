"""Put confirms to the person at the terminal, without a line editor."""

import os
import sys
import termios
import tty
from collections.abc import Awaitable, Callable

import trio

from nodwyn.cli.render.plain import PlainScreen
from nodwyn.log.events import Answer, Confirm, ConfirmAnswer
from nodwyn.text import printable

# A key answers only after the keyboard has been still this long with the question on show.
QUIET_SECONDS = 0.5


def person_present() -> bool:
    """Whether a question would be seen, and the keyboard is ours to read."""
    try:
        return os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def answer_keys(confirm: Confirm) -> dict[str, Answer]:
    keys: dict[str, Answer] = {"y": "yes", "n": "no"}
    if confirm.always:
        keys["a"] = "always"
    return keys


def answer_hint(confirm: Confirm) -> str:
    always = f"  [a] always: {printable(confirm.always)}" if confirm.always else ""
    return f"[y] yes  [n] no{always}"


class Asker:
    """Asks one question at a time, and drops one that is withdrawn or answered elsewhere."""

    def __init__(
        self,
        screen: PlainScreen,
        nursery: trio.Nursery,
        send: Callable[[int, Answer], Awaitable[None]],
    ) -> None:
        self._screen, self._nursery, self._send = screen, nursery, send
        self._keyboard = trio.StrictFIFOLock()
        self._open: dict[int, trio.CancelScope] = {}

    def hear(self, item: object) -> None:
        if isinstance(item, Confirm):
            self._open[item.seq] = asking = trio.CancelScope()
            self._nursery.start_soon(self._settle, item, asking)
        elif isinstance(item, ConfirmAnswer) and item.confirm in self._open:
            self._open.pop(item.confirm).cancel()

    async def _settle(self, confirm: Confirm, asking: trio.CancelScope) -> None:
        answer: Answer = "no"
        with asking:
            async with self._keyboard:
                if person_present():
                    answer = await _ask(self._screen, confirm)
        if not asking.cancel_called:
            await self._send(confirm.seq, answer)


async def _ask(screen: PlainScreen, confirm: Confirm) -> Answer:
    keyboard = sys.stdin.fileno()
    keys = answer_keys(confirm)
    keys[""] = keys["\x04"] = keys["\x1b"] = "no"  # a closed terminal, Ctrl-D and Esc
    settings = termios.tcgetattr(keyboard)
    tty.setcbreak(keyboard)  # which also discards what was typed ahead
    try:
        screen.confirm(confirm)
        while await _next_keys(keyboard, QUIET_SECONDS):
            pass
        screen.output(screen.paint("bold", answer_hint(confirm)) + " ")
        while (key := (await _next_keys(keyboard)).lower()) not in keys:
            pass
        screen.output(f"→ {keys[key]}\n")
        return keys[key]
    finally:
        termios.tcsetattr(keyboard, termios.TCSANOW, settings)


async def _next_keys(keyboard: int, seconds: float = float("inf")) -> str:
    with trio.move_on_after(seconds):
        await trio.lowlevel.wait_readable(keyboard)
        return os.read(keyboard, 4096).decode(errors="replace")
    return ""
