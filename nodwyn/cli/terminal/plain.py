"""Progress as plain lines, for `run`, `eval` and pipes. It never moves the cursor."""

import os
import sys
from typing import TextIO

from nodwyn.cli.terminal.ansi import Style, diff_style, painter
from nodwyn.cli.terminal.summaries import result_summary
from nodwyn.log.events import Confirm, ToolResult
from nodwyn.text import printable

INDENT = "  "


def streams_meet() -> bool:
    """Whether stdout and stderr are read in one place."""
    return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())


def result_style(result: ToolResult) -> Style:
    if result.status in ("ok", "answered"):
        return "green"
    return "red" if result.status == "error" else "yellow"


class PlainScreen:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.paint = painter(stream)
        self._mid_line = False
        self._open_call: str | None = None  # its line waits for the result
        self._replying: Style | None = None

    def write(self, text: str) -> None:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError:
            pass  # losing the progress must not lose the work

    def end_line(self) -> None:
        self._open_call = self._replying = None
        if self._mid_line:
            self._mid_line = False
            self.write("\n")

    def note(self, text: str, style: Style = "dim", depth: int = 0) -> None:
        self.end_line()
        indent = INDENT * depth
        self.write(indent + self.paint(style, text.replace("\n", "\n" + indent)) + "\n")

    def reply(self, text: str, depth: int, *, thinking: bool = False) -> None:
        style: Style = "thought" if thinking else ""
        if style != self._replying:
            text = text.lstrip("\n")
            if not text:
                return
            self.end_line()
            self._replying = style
        self._continue(text, style, INDENT * depth)

    def end_reply(self) -> None:
        if self._replying is not None:
            self.end_line()

    def call_started(self, call: str, name: str, subject: str, depth: int) -> None:
        self.end_line()
        self._mid_line = True
        self._open_call = call
        self.write(f"{INDENT * depth}• {self.paint('bold', name)} {subject}".rstrip())

    def call_ended(self, result: ToolResult, name: str, subject: str, depth: int) -> None:
        if self._open_call != result.call:
            self.call_started(result.call, name, subject, depth)
        self._mid_line = False
        self._open_call = None
        self.write(f" → {self.paint(result_style(result), result_summary(result))}\n")

    def output(self, text: str) -> None:
        if self._open_call or self._replying is not None:
            self.end_line()
        self._continue(text, "", "")

    def confirm(self, confirm: Confirm) -> None:
        """The question with all that it covers: nothing is approved unseen."""
        self.note(printable(confirm.text), "yellow")
        is_diff = has_diff(confirm)
        for line in printable(confirm.detail).removesuffix("\n").split("\n"):
            if confirm.detail:
                self.write(f"  │ {self.paint(diff_style(line) if is_diff else '', line)}\n")

    def _continue(self, text: str, style: Style, indent: str) -> None:
        if not text:
            return
        ends_line = text.endswith("\n")
        if indent:
            body = text.removesuffix("\n").replace("\n", "\n" + indent)
            text = ("" if self._mid_line else indent) + body + ("\n" if ends_line else "")
        self._mid_line = not ends_line
        self.write(self.paint(style, text))


def has_diff(confirm: Confirm) -> bool:
    return confirm.topic in ("write", "strategy")
