"""The chat's screen: finished lines for the scrollback, and the few that are still changing."""

import re
from collections.abc import Iterator
from itertools import islice

from rich.cells import cell_len
from rich.text import Text

from nodwyn.cli.terminal.ansi import Style, diff_style
from nodwyn.cli.terminal.chat.canvas import Canvas
from nodwyn.cli.terminal.chat.markdown import MarkdownStream
from nodwyn.cli.terminal.plain import INDENT, has_diff, result_style
from nodwyn.cli.terminal.summaries import counted, diff_body, result_summary, split_ending
from nodwyn.log.events import Confirm, ConfirmAnswer, ToolResult
from nodwyn.text import printable

MAX_DIFF_LINES = 40
MAX_OUTPUT_LINES = 4
MAX_MESSAGE_LINES = 30

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


class StyledScreen:
    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        self.thinking = False
        self.running: dict[str, tuple[str, str, int]] = {}  # call id -> name, subject, depth
        self.confirm_rows = 0  # at most, of the last confirm
        self._finished: list[str] = []
        self._last_group = ""  # lines of one group stand together; a blank line parts groups
        self._reply: MarkdownStream | None = None
        self._replies = 0
        self._displayed = ""  # a strategy's unfinished line
        self._approved_diff = ""

    def take_finished(self) -> list[str]:
        lines, self._finished = self._finished, []
        return lines

    def changing(self, spinner: str) -> list[str]:
        lines = []
        if self._reply and (tail := self._reply.tail()):
            lines += tail if self._last_group == self._reply_group() else ["", *tail]
        if self._displayed:
            lines.append(self.canvas.clipped(Text(self._displayed[-self.canvas.room() :])))
        if self.running and self._last_group != "work":
            lines.append("")
        for name, subject, depth in self.running.values():
            lines.append(self.canvas.clipped(_title(Text(spinner, "cyan"), name, subject, depth)))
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

    def note(self, text: str, style: Style = "dim", depth: int = 0) -> None:
        self._end_output()
        lines = []
        for line in text.split("\n"):
            margin = INDENT * depth + " " * min(len(line) - len(line.lstrip(" ")), 20)
            words = Text(line.lstrip(" "), style)
            hang = Text(margin + (INDENT if line.startswith("↳") else ""))
            lines += self.canvas.wrapped(words, hang if not line else Text(margin), hang)
        self.add("work", lines)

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
            self.reply(answer, 0)
            self.end_reply()
        self._end_output()
        if took:
            self.add("took", self.canvas.wrapped(Text(took, "dim"), Text()))

    def reply(self, text: str, depth: int, *, thinking: bool = False) -> None:
        if self._reply is None or thinking != self.thinking:
            self.end_reply()
            self._end_output()
            self.thinking = thinking
            self._replies += 1
            style = "dim italic" if thinking else ""
            self._reply = MarkdownStream(self.canvas, len(INDENT) * depth, style)
        self.add(self._reply_group(), self._reply.feed(text))

    def end_reply(self) -> None:
        if self._reply:
            self.add(self._reply_group(), self._reply.finish())
        self._reply, self.thinking = None, False

    def call_started(self, call: str, name: str, subject: str, depth: int) -> None:
        self.running[call] = name, subject, depth

    def call_ended(self, result: ToolResult, name: str, subject: str, depth: int) -> None:
        self._end_output()
        self.running.pop(result.call, None)
        style = result_style(result)
        outcome = Text(f" → {result_summary(result)}", "dim" if style == "green" else style)
        title = _title(Text("•", style), name, subject, depth)
        room = self.canvas.room()
        title.truncate(max(room - outcome.cell_len, room * 3 // 5), overflow="ellipsis")
        lines = [self.canvas.clipped(title + outcome)]
        margin = INDENT * (depth + 1)
        if result.diff and result.diff != self._approved_diff:
            lines += self._diff(result.diff, margin)
        elif name == "shell-exec" and result.status in ("ok", "error"):
            lines += self._last_lines(result, margin)
        self.add("work", lines)

    def output(self, text: str) -> None:
        *lines, self._displayed = (self._displayed + text).split("\n")
        self.add("work", lines)

    def confirm(self, confirm: Confirm) -> None:
        """Nothing is clipped or left out: this is what the answer covers."""
        self._end_output()
        bar, is_diff = Text("┃ ", "yellow"), has_diff(confirm)
        lines = self.canvas.wrapped(Text(printable(confirm.text), "bold yellow"), bar, bar)
        if confirm.detail:
            for line in printable(confirm.detail).removesuffix("\n").split("\n"):
                text = Text(line, diff_style(line) if is_diff else "")
                lines.append(self.canvas.line(bar + text))
        self._approved_diff = confirm.detail
        self.confirm_rows = sum(1 + cell_len(line) // self.canvas.room() for line in lines)
        self.add(f"confirm {confirm.seq}", lines)

    def answered(self, event: ConfirmAnswer) -> None:
        where = "" if event.by == "local" else ", from another device"
        line = Text.assemble(("┃ ", "yellow"), (f"→ {event.answer}{where}", "dim"))
        self.add(f"confirm {event.confirm}", [self.canvas.line(line)])

    def _reply_group(self) -> str:
        return f"reply {self._replies}"

    def _end_output(self) -> None:
        if self._displayed:
            self.output("\n")

    def _diff(self, diff: str, margin: str) -> list[str]:
        rows = _numbered(diff_body(diff).removesuffix("\n").split("\n"))
        shown = list(islice(rows, MAX_DIFF_LINES))
        width = max((len(number) for number, _ in shown), default=0)
        lines = []
        for number, line in shown:
            text = Text(printable(line.removesuffix("\r")[:500]), diff_style(line) or "dim")
            lines += [
                self.canvas.clipped(Text.assemble((f"{margin}{number:>{width}} ", "dim"), text))
            ]
        if more := sum(1 for _ in rows):
            lines.append(self.canvas.line(Text(f"{margin}… {counted(more, 'more line')}", "dim")))
        return lines

    def _last_lines(self, result: ToolResult, margin: str) -> list[str]:
        output, ending = split_ending(result.text)
        lines = output.rsplit("\n", MAX_OUTPUT_LINES)[-MAX_OUTPUT_LINES:]
        if not (output and ending) or (len(lines) == 1 and result.status == "ok"):
            return []
        return [self.canvas.clipped(Text(f"{margin}│ {printable(x[:500])}", "dim")) for x in lines]


def _title(mark: Text, name: str, subject: str, depth: int) -> Text:
    return Text.assemble(INDENT * depth, mark, " ", (name, "bold"), subject and f" {subject}")


def _numbered(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each line of a diff's hunks with its number: in the old file if removed, else in the new."""
    old = new = 0
    for index, line in enumerate(lines):
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            if index:
                yield "⋮", ""
        elif line.startswith("\\"):
            yield "", line
        else:
            yield str(old if line.startswith("-") else new), line
            old += not line.startswith("+")
            new += not line.startswith("-")
