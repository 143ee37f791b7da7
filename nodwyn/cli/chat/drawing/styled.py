"""The chat's screen: finished lines for the scrollback, and the few that are still changing."""

from collections import deque

from rich.text import Text

from nodwyn.cli.chat.drawing.canvas import Canvas
from nodwyn.cli.chat.drawing.markdown import MarkdownStream
from nodwyn.cli.render.ansi import Style
from nodwyn.cli.render.calls import ShownCall, output_of, result_style, result_summary
from nodwyn.cli.render.diffs import DiffLine
from nodwyn.cli.render.notices import answer_of
from nodwyn.cli.render.summaries import (
    confirm_lines,
    counted,
    one_line,
    progress_label,
)
from nodwyn.cli.render.transcript import INDENT, is_numbered
from nodwyn.log.events import Confirm, ConfirmAnswer, Progress, ToolResult
from nodwyn.text import printable

# Limit on a command's output in the chat: the last lines are shown, and `nodwyn log --full` has
# it all.
MAX_OUTPUT_LINES = 4
# Limit on a running command's output that Ctrl-O shows: the last lines are shown.
MAX_RUNNING_LINES = 40
# Limit on a message as the chat repeats it: the rest is counted, and all of it is sent.
MAX_MESSAGE_LINES = 30

_LONGEST_LINE = 500  # wider than a terminal; rich is spared measuring the rest


class StyledScreen:
    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.thinking = False
        self.running: dict[str, ShownCall] = {}
        self.waiting_for = ""  # a checkpoint, with how far it has got
        self.confirm_rows = 0  # of the last confirm
        self._printed: dict[str, deque[str]] = {}  # by the id of a call that is running
        self._expanded = False
        self._output = ""  # of the last command, until it has been shown whole
        self._finished: list[str] = []
        self._last_group = ""  # lines of one group stand together; a blank line parts groups
        self._reply: MarkdownStream | None = None
        self._reply_margin = self._reply_group = ""
        self._replies = 0
        self._displayed = ""  # a strategy's unfinished line
        self._asked_about = ""  # as a call's subject

    def take_finished(self) -> list[str]:
        lines, self._finished = self._finished, []
        return lines

    def changing(self, spinner: str) -> list[str]:
        lines = []
        if self._reply and (tail := self._behind(self._reply_margin, self._reply.tail())):
            lines += tail if self._last_group == self._reply_group else ["", *tail]
        if self._displayed:
            lines.append(self.canvas.clipped(Text(self._displayed[-self.canvas.room() :])))
        if self.running and self._last_group != "work":
            lines.append("")
        for call in self.running.values():
            lines.append(self.canvas.clipped(_title(Text(spinner, "cyan"), call, call.subject)))
            printed = list(self._printed.get(call.id, ()))
            lines += self._quoted(
                printed[0 if self._expanded else -MAX_OUTPUT_LINES :], call.margin
            )
        return lines

    def add(self, group: str, lines: list[str]) -> None:
        if lines:
            if self._last_group and group != self._last_group:
                self._finished.append("")
            self._last_group = group
            self._finished += lines

    def message(self, text: str) -> None:
        """What the user said."""
        self._end_output()
        lines = text.split("\n")
        body = Text(printable("\n".join(lines[:MAX_MESSAGE_LINES])), "bold")
        if (more := len(lines) - MAX_MESSAGE_LINES) > 0:
            body.append(f"\n… {counted(more, 'more line')}", "not bold dim")
        self._last_group = self._last_group and "before a message"
        self.add("message", self.canvas.wrapped(body, Text("› ", "bold cyan")))

    def note(self, text: str, style: Style = "dim", margin: str = "") -> None:
        self._end_output()
        lines = []
        for line in text.split("\n"):
            words = line.lstrip(" ")
            lead = _lead(margin) + " " * min(len(line) - len(words), self.canvas.room() // 3)
            lines += self.canvas.wrapped(Text(words, style), lead)
        self.add("work", lines)

    def heading(self, text: str, margin: str) -> None:
        self._end_output()
        self.add("work", [self.canvas.clipped(_lead(margin) + Text(text, "cyan"))])

    def table(self, rows: list[tuple[str, str]]) -> None:
        """Names, each with a text that wraps beside it, or under it where there is no room."""
        width = min(max(len(name) for name, _ in rows) + 2, self.canvas.room() // 2)
        self._last_group = "before a table"
        for name, text in rows:
            if len(name) >= width:
                self.add("table", [self.canvas.line(Text(name, "cyan"))])
                name = ""
            if text or name:
                self.add("table", self.canvas.wrapped(Text(text), Text(name.ljust(width), "cyan")))

    def result(self, text: str) -> None:
        self._end_output()
        self.add("work", text.split("\n"))

    def turn_done(self, answer: str, *, shown: bool, took: str) -> None:
        if answer and not shown:
            self.reply(answer, "")
            self.end_reply()
        self._end_output()
        if took:
            self.add("took", self.canvas.wrapped(Text(took, "dim"), Text()))

    def reply(self, text: str, margin: str, *, thinking: bool = False) -> None:
        if self._reply is None or thinking != self.thinking:
            self.end_reply()
            self._end_output()
            self.thinking = thinking
            self._replies += 1
            style = "dim italic" if thinking else ""
            self._reply = MarkdownStream(self.canvas.inset(len(margin)), style)
            self._reply_margin = margin
            self._reply_group = "work" if is_numbered(margin) else f"reply {self._replies}"
        self.add(self._reply_group, self._behind(margin, self._reply.feed(text)))

    def end_reply(self) -> None:
        if self._reply:
            self.add(self._reply_group, self._behind(self._reply_margin, self._reply.finish()))
        self._reply, self.thinking = None, False

    def call_started(self, call: ShownCall) -> None:
        self.running[call.id] = call

    def call_printed(self, call_id: str, text: str) -> None:
        if call_id in self.running:
            kept = self._printed.setdefault(call_id, deque(maxlen=MAX_RUNNING_LINES))
            kept.extend(text.removesuffix("\n").split("\n"))

    def call_ended(self, call: ShownCall, result: ToolResult) -> None:
        self._printed.pop(call.id, None)
        self._end_output()
        self.running.pop(call.id, None)
        style = result_style(result)
        outcome = Text(f" → {result_summary(result)}", "dim" if style == "green" else style)
        just_asked = self._last_group.startswith("confirm") and call.subject == self._asked_about
        title = _title(Text("•", style), call, "" if just_asked else call.subject)
        room = self.canvas.room()
        title.truncate(max(room - outcome.cell_len, room * 3 // 5), overflow="ellipsis")
        lines = [self.canvas.clipped(title + outcome)]
        if call.is_command and result.status != "declined":
            lines += self._last_lines(call, result)
        if just_asked:  # it stands right under its question
            self._last_group = "work"
        self.add("work", lines)

    def expand(self) -> None:
        """More of what a running command prints, or less again; else all of the last one's."""
        if self._printed:
            self._expanded = not self._expanded
        elif output := self._output:
            self._output = ""
            self.add("expanded", printable(output).split("\n"))

    def diff(self, lines: list[DiffLine], margin: str) -> None:
        self._end_output()
        parts = (((gutter, "dim"), (text[:_LONGEST_LINE], style)) for gutter, text, style in lines)
        self.add("work", [self.canvas.clipped(Text.assemble(_lead(margin), *p)) for p in parts])

    def patch(self, lines: list[DiffLine]) -> None:
        """Nothing is clipped: the terminal wraps a long line."""
        whole = (Text.assemble((gutter, "dim"), (text, style)) for gutter, text, style in lines)
        self.add("work", list(map(self.canvas.line, whole)))

    def progress(self, progress: Progress) -> None:
        self.waiting_for = progress_label(progress) if progress.done < progress.total else ""

    def output(self, text: str) -> None:
        *lines, self._displayed = (self._displayed + text).split("\n")
        self.add("work", lines)

    def confirm(self, confirm: Confirm) -> None:
        """Nothing is clipped or left out: this is what the answer covers."""
        self._end_output()
        bar = Text.assemble(("┃ ", "yellow"))
        lines = self.canvas.wrapped(Text(printable(confirm.text), "bold yellow"), bar, bar)
        for style, line in confirm_lines(confirm):  # a line that goes on is told from a new one
            lines += self.canvas.wrapped(Text(line, style), bar, Text.assemble(("┃↪", "yellow")))
        self._asked_about = one_line(confirm.detail)
        self.confirm_rows = len(lines)
        self.add(f"confirm {confirm.seq}", lines)

    def answered(self, event: ConfirmAnswer) -> None:
        line = Text.assemble(("┃ ", "yellow"), (f"→ {answer_of(event)}", "dim"))
        self.add(f"confirm {event.confirm}", [self.canvas.line(line)])

    def _behind(self, margin: str, lines: list[str]) -> list[str]:
        if not (margin and lines):
            return lines
        lead = self.canvas.line(_lead(margin))
        return [lead + line if line else "" for line in lines]

    def _end_output(self) -> None:
        if self._displayed:
            self.output("\n")

    def _last_lines(self, call: ShownCall, result: ToolResult) -> list[str]:
        output = self._output = output_of(result)
        lines = output.rsplit("\n", MAX_OUTPUT_LINES)[-MAX_OUTPUT_LINES:]
        if call.in_full or not output or one_line(output) == result_summary(result):
            return []
        if hidden := output.count("\n") + 1 - len(lines):
            lines.insert(0, f"… {counted(hidden, 'more line')}; Ctrl-O shows all")
        return self._quoted(lines, call.margin)

    def _quoted(self, lines: list[str], margin: str) -> list[str]:
        quoted = (Text(f"│ {printable(line[:_LONGEST_LINE])}", "dim") for line in lines)
        return [self.canvas.clipped(_lead(margin + INDENT) + line) for line in quoted]


def _lead(margin: str) -> Text:
    return Text.assemble((margin, "cyan" if is_numbered(margin) else ""))


def _title(mark: Text, call: ShownCall, subject: str) -> Text:
    name = (call.title, "bold")
    return Text.assemble(_lead(call.margin), mark, " ", name, subject and f" {subject}")
