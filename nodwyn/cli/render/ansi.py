"""Colour without a library, from the terminal's own palette so that any theme suits it."""

import os
import sys
from collections.abc import Callable
from typing import Literal, TextIO

Style = Literal["", "bold", "dim", "red", "green", "yellow", "cyan", "thought"]
Paint = Callable[[Style, str], str]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36, "thought": "2;3"}
_NOT_COLOURS = ("bold", "dim", "thought")


def is_terminal(stream: TextIO) -> bool:
    """Whether it understands escape sequences."""
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def columns_of(stream: TextIO) -> int:
    """How long a line may be. A pipe or a file has no limit."""
    try:
        return os.get_terminal_size(stream.fileno()).columns or sys.maxsize
    except OSError:
        return sys.maxsize


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR")


def painter(stream: TextIO) -> Paint:
    styles = (_CODES if wants_colour() else _NOT_COLOURS) if is_terminal(stream) else ()

    def paint(style: Style, text: str) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if text and style in styles else text

    return paint
