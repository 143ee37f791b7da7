"""Put confirms to the person at the terminal, without a line editor."""

import os
import sys
import termios
import tty
import unicodedata
from collections.abc import Awaitable, Callable
from typing import Literal

import trio

from nodwyn.cli.render.plain import PlainScreen
from nodwyn.log.events import Answer, Confirm, ConfirmAnswer
from nodwyn.text import printable

# A key answers only after the keyboard has been still this long with the question on show.
QUIET_SECONDS = 0.5
OWN_TOPIC = "chat"  # of a question that a chat's command asks, which is in no log

Response = Answer | Literal["reason"]  # a no, whose reason is typed next


def person_present() -> bool:
    """Whether a question would be seen, and the keyboard is ours to read."""
    try:
        return os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def answer_keys(confirm: Confirm) -> dict[str, Response]:
    keys: dict[str, Response] = {"y": "yes", "n": "no"}
    if confirm.topic not in (OWN_TOPIC, "attach", "model"):  # no model waits to hear of these
        keys["r"] = "reason"
    if confirm.always:
        keys["a"] = "always"
    if confirm.everywhere:
        keys["e"] = "everywhere"
    return keys


def as_typed(keys: str) -> str:
    """An input method for Chinese or Japanese gives a full-width letter for the key y."""
    return unicodedata.normalize("NFKC", keys).lower()


def answer_hint(confirm: Confirm) -> str:
    words = {"yes": "yes", "no": "no", "reason": "no, and say why"}
    if confirm.topic == "plan":
        words["reason"] = "say what to change"
    elif confirm.everywhere:
        words |= {"yes": "yes, this session", "always": "this project", "everywhere": "always"}
    elif confirm.always:
        covered = "this command" if confirm.always == confirm.detail else printable(confirm.always)
        words["always"] = f"always here: {covered}"
    return "  ".join(f"[{key}] {words[each]}" for key, each in answer_keys(confirm).items())


class Asker:
    """Asks one question at a time, and drops one that is withdrawn or answered elsewhere."""

    def __init__(
        self,
        screen: PlainScreen,
        reword: Callable[[Confirm], Confirm],
        nursery: trio.Nursery,
        send: Callable[[int, Answer, str | None], Awaitable[None]],
    ) -> None:
        self._screen, self._nursery, self._send = screen, nursery, send
        self._reword = reword
        self._keyboard = trio.StrictFIFOLock()
        self._open: dict[int, trio.CancelScope] = {}

    def hear(self, item: object) -> None:
        if isinstance(item, Confirm):
            self._open[item.seq] = asking = trio.CancelScope()
            self._nursery.start_soon(self._settle, item, asking)
        elif isinstance(item, ConfirmAnswer) and item.confirm in self._open:
            self._open.pop(item.confirm).cancel()

    async def _settle(self, confirm: Confirm, asking: trio.CancelScope) -> None:
        answer: tuple[Answer, str | None] = "no", None
        with asking:
            async with self._keyboard:
                if person_present():
                    answer = await ask_at_keyboard(self._screen, self._reword(confirm))
        if not asking.cancel_called:
            await self._send(confirm.seq, *answer)


async def ask_at_keyboard(screen: PlainScreen, confirm: Confirm) -> tuple[Answer, str | None]:
    """The answer, and the reason for a no."""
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
        while (key := as_typed(await _next_keys(keyboard))) not in keys:
            pass
    finally:
        termios.tcsetattr(keyboard, termios.TCSANOW, settings)
    response = keys[key]
    if response != "reason":
        screen.output(f"→ {response}\n")
        return response, None
    screen.note("→ no")
    screen.write("Change what? " if confirm.topic == "plan" else "Why? ")
    return "no", (await _next_keys(keyboard)).strip() or None


async def _next_keys(keyboard: int, seconds: float = float("inf")) -> str:
    with trio.move_on_after(seconds):
        await trio.lowlevel.wait_readable(keyboard)
        return os.read(keyboard, 4096).decode(errors="replace")
    return ""
