"""Progress as plain lines, for `run`, `eval` and pipes. It never moves the cursor."""

import os
import sys
from pathlib import Path
from typing import TextIO

from nodwyn.cli.render.ansi import Style, columns_of, painter
from nodwyn.cli.render.calls import ShownCall, result_style, result_summary
from nodwyn.cli.render.diffs import DiffLine
from nodwyn.cli.render.summaries import confirm_lines, one_line, progress_label
from nodwyn.cli.render.transcript import is_numbered
from nodwyn.log.events import Confirm, Progress, ToolResult
from nodwyn.text import printable

_ROOM_FOR_RESULT = 16
_LONGEST_LINE = 500


def streams_meet() -> bool:
    """Whether stdout and stderr are read in one place."""
    return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())


class PlainScreen:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.paint = painter(stream)
        self._mid_line = False
        self._open_call: str | None = None  # its line waits for the result
        self._open_subject = ""  # as that line shows it, which may be cut short
        self._replying: Style | None = None
        self._asked_about = ""  # as a call's subject, if the last lines were a confirm's
        self._quarters: int | None = None  # of a checkpoint's progress, as last told

    def write(self, text: str) -> None:
        try:
            self.stream.write(text)
            self.stream.flush()
        except BrokenPipeError:
            # What is left in the buffer would fail again at exit, and make the status 120.
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())
        except OSError:
            pass  # losing the progress must not lose the work

    def end_line(self) -> None:
        self._open_call = self._replying = None
        if self._mid_line:
            self._mid_line = False
            self.write("\n")

    def note(self, text: str, style: Style = "dim", margin: str = "") -> None:
        self.end_line()
        self._continue(text + "\n", style, margin)

    def heading(self, text: str, margin: str) -> None:
        self.note(self._fitted(text, len(margin)), "cyan", margin)

    def reply(self, text: str, margin: str, *, thinking: bool = False) -> None:
        style: Style = "thought" if thinking else ""
        if style != self._replying:
            text = text.lstrip("\n")
            if not text:
                return
            self.end_line()
            self._replying = style
        self._continue(text, style, margin)

    def end_reply(self) -> None:
        if self._replying is not None:
            self.end_line()

    def call_started(self, call: ShownCall) -> None:
        if not is_numbered(call.margin):  # else another helper's line would come before the result
            self._open(call)

    def call_printed(self, call_id: str, text: str) -> None:
        """Lines cannot be taken back here, so only the result is shown."""

    def call_ended(self, call: ShownCall, result: ToolResult) -> None:
        if self._open_call != call.id:
            self._open(call)
        self.write(f" → {self.paint(result_style(result), result_summary(result))}")
        self.end_line()

    def diff(self, lines: list[DiffLine], margin: str) -> None:
        self.end_line()
        for gutter, text, style in lines:
            shown = self.paint("dim", gutter) + self.paint(style, text[:_LONGEST_LINE])
            self._continue(shown + "\n", "", margin)

    def progress(self, progress: Progress) -> None:
        quarters = 4 * progress.done // max(progress.total, 1)
        if progress.done >= progress.total:
            self._quarters = None
        elif quarters != self._quarters:
            self._quarters = quarters
            self.note(progress_label(progress))

    def output(self, text: str) -> None:
        if self._open_call or self._replying is not None:
            self.end_line()
        self._continue(text, "", "")

    def confirm(self, confirm: Confirm) -> None:
        """The question with all that it covers: nothing is approved unseen."""
        just_above = self._open_call is not None and confirm.detail == self._open_subject
        self.note(printable(confirm.text), "yellow")
        for style, line in () if just_above else confirm_lines(confirm):
            self.write(f"  │ {self.paint(style, line)}\n")
        self._asked_about = one_line(confirm.detail)

    def _open(self, call: ShownCall) -> None:
        self.end_line()
        self._open_call, lead = call.id, f"{call.margin}• {call.title} "
        subject = "" if call.subject == self._asked_about else call.subject
        subject, self._asked_about = self._fitted(subject, len(lead) + _ROOM_FOR_RESULT), ""
        self._open_subject = subject
        self._continue(f"• {self.paint('bold', call.title)} {subject}".rstrip(), "", call.margin)

    def _fitted(self, text: str, taken: int) -> str:
        return one_line(text, max(columns_of(self.stream) - taken - 1, _ROOM_FOR_RESULT))

    def _continue(self, text: str, style: Style, margin: str) -> None:
        lead = self.paint("cyan", margin) if is_numbered(margin) else margin
        *whole, rest = text.split("\n")
        pieces = []
        for line in [*(each + "\n" for each in whole), *filter(None, [rest])]:
            begins = not self._mid_line and line != "\n"
            self._mid_line = not line.endswith("\n")
            painted = self.paint(style, line.removesuffix("\n"))
            pieces.append(lead * begins + painted + ("" if self._mid_line else "\n"))
        self.write("".join(pieces))
