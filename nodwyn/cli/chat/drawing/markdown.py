"""Render Markdown as it streams.

A line is final once its newline arrives, and is never looked at again, so the work is linear in
the reply's length. Only the unfinished line, and the rows of a table, stay open to change.
"""

import re

from markdown_it import MarkdownIt
from rich import box
from rich.table import Table
from rich.text import Text

from nodwyn.cli.chat.drawing.canvas import Canvas
from nodwyn.cli.chat.drawing.highlight import Highlighter

# Limit on one line of Markdown in the chat: it is broken at a space.
MAX_LINE_CHARS = 4000
# Limit on the rows of a table that the chat aligns together: it is aligned in parts.
MAX_TABLE_ROWS = 50
MIN_COLUMN_WIDTH = 8

_FENCE = re.compile(r"\s*(`{3,}+(?=[^`]*$)|~{3,})\s*([\w+#.-]*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_QUOTE = re.compile(r" {0,3}> ?")
_ITEM = re.compile(r"( *)(?:([-*+]|\d{1,9}[.)]) +)?")
_TABLE_RULE = re.compile(r"[|: ]*-[-|: ]*")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_MARKUP = re.compile(r"[*_`~\[\\]")
# Stars inside a formula or a glob, as in a**2, w*h and src/**/*.py, are not emphasis.
_LITERAL_STARS = re.compile(r"(?<=[A-Za-z0-9)\]])\*+(?=[A-Za-z0-9(\[])|(?<=/)\*+(?=[/.])")
_STAR = "\x01"  # stands for one while the line is parsed; `printable` has taken out any other
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}

# No entities: `&#x202e;` would turn back into what `printable` took out.
_INLINE = MarkdownIt("zero").enable(["backticks", "emphasis", "escape", "link", "strikethrough"])


class MarkdownStream:
    def __init__(self, canvas: Canvas, style: str = "") -> None:
        self._canvas = canvas
        self._style = style
        self._partial = ""
        self._rows: list[str] = []  # of a table
        self._heading_rows = 0  # of those, the ones that were already shown
        self._fence = ""
        self._code = Highlighter("")
        self._in_list = False
        self._started = self._gap = False

    def feed(self, text: str) -> list[str]:
        """The lines that `text` made final."""
        done: list[str] = []
        *whole, partial = (self._partial + text).split("\n")
        for line in whole:
            done += self._take(self._cut_down(line, done))
        self._partial = self._cut_down(partial, done)
        return done

    def finish(self) -> list[str]:
        return (self.feed("\n") if self._partial else []) + self._end_table()

    def tail(self) -> list[str]:
        """How the part that is still open looks now."""
        lines = self._table() if self._rows else []
        if self._fence:
            lines.append(self._code_line(self._partial, finished=False))
        elif self._partial.strip():
            lines += self._prose(self._partial)
        return ["", *lines] if lines and self._gap else lines

    def _cut_down(self, line: str, done: list[str]) -> str:
        start = 0
        while len(line) - start > MAX_LINE_CHARS:
            end = line.rfind(" ", start, start + MAX_LINE_CHARS) + 1 or start + MAX_LINE_CHARS
            done += self._take(line[start:end])
            start = end
        return line[start:]

    def _take(self, line: str) -> list[str]:
        if self._fence:
            mark = line.strip()
            if not mark.startswith(self._fence) or mark.strip(self._fence[0]):
                return [self._code_line(line)]
            self._fence = ""
            return [self._fence_line(line, "")]
        if line.lstrip().startswith("|"):
            self._rows.append(line.strip())
            return self._end_table(goes_on=True) if len(self._rows) >= MAX_TABLE_ROWS else []
        done = self._end_table()
        if not line.strip():
            self._gap = self._started
            return done
        if fence := _FENCE.match(line):
            self._fence, self._code = fence[1], Highlighter("" if self._style else fence[2])
            return done + self._spaced([self._fence_line(line, line[fence.end(1) :].strip())])
        self._in_list = bool(_item_of(line)[1]) or (self._in_list and line[0].isspace())
        return done + self._spaced(self._prose(line))

    def _spaced(self, lines: list[str]) -> list[str]:
        gap, self._gap, self._started = self._gap, False, True
        return ["", *lines] if gap else lines

    def _fence_line(self, line: str, about: str) -> str:
        """Without colour, only the backticks tell code from prose."""
        indent = line[: len(line) - len(line.lstrip())]
        rule = f"{indent}─── {about}".rstrip() if self._canvas.colour else line
        return self._verbatim(Text(rule, "dim"))

    def _code_line(self, line: str, *, finished: bool = True) -> str:
        return self._verbatim(self._code.line(line, finished=finished))

    def _verbatim(self, text: Text) -> str:
        return self._canvas.line(Text.assemble(text, style=self._style))

    def _prose(self, source: str) -> list[str]:
        line = source.expandtabs(4)
        margin = Text()
        if line.startswith("    ") and not self._in_list:
            return [self._verbatim(Text(source))]
        if _RULE.fullmatch(line):
            return [self._verbatim(Text("─" * min(40, self._canvas.room()), "dim"))]
        if heading := _HEADING.fullmatch(line):
            text = self._inline(heading[2])
            text.stylize("bold underline" if heading[1] == "#" else "bold")
            return self._canvas.wrapped(text, margin)
        if quote := _QUOTE.match(line):
            margin.append("│ ", "dim")
            line = line[quote.end() :]
        indent, marker, rest = _item_of(line)
        lead = " " * min(indent, self._canvas.room() // 2)
        lead += "- " if marker in ("-", "*", "+") else f"{marker} " if marker else ""
        first, hang = margin + Text(lead, self._style), margin + " " * len(lead)
        return self._canvas.wrapped(self._inline(rest), first, hang)

    def _inline(self, source: str) -> Text:
        if not _MARKUP.search(source):
            return Text(source, self._style)
        text = Text(style=self._style)
        opened: list[tuple[int, str]] = []
        guarded = _LITERAL_STARS.sub(lambda stars: _STAR * len(stars[0]), source)
        for token in _INLINE.parseInline(guarded)[0].children or ():
            content = token.content.replace(_STAR, "*")
            if token.type == "code_inline":
                tick = "" if self._canvas.colour else "`"
                text.append(f"{tick}{content}{tick}", "cyan")
            elif token.markup == "__":  # far more often __init__ than bold
                text.append("__")
            elif token.nesting > 0:
                opened.append((len(text), str(token.attrs.get("href", "")).replace("%01", "*")))
            elif token.nesting < 0:
                start, address = opened.pop()
                text.stylize(_EMPHASIS[token.type.removesuffix("_close")], start)
                if address and address != text.plain[start:]:
                    text.append(f" ({address})", "dim")
            else:
                text.append(content)
        return text

    def _end_table(self, *, goes_on: bool = False) -> list[str]:
        fresh = len(self._rows) > self._heading_rows
        lines = self._spaced(self._table()) if fresh else []
        self._rows = self._rows[:2] if goes_on and self._is_table() else []
        self._heading_rows = len(self._rows)
        return lines

    def _is_table(self) -> bool:
        return len(self._rows) > 1 and bool(_TABLE_RULE.fullmatch(self._rows[1]))

    def _table(self) -> list[str]:
        if not self._is_table():
            return [self._verbatim(Text(row)) for row in self._rows]
        heading, rules, *body = rows = [_cells(row) for row in self._rows]
        columns = max(map(len, rows))
        if columns * MIN_COLUMN_WIDTH > self._canvas.room():
            return [self._verbatim(Text(row)) for row in self._rows[self._heading_rows :]]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
        table.show_header = not self._heading_rows
        for index in range(columns):
            title, rule = "".join(heading[index : index + 1]), "".join(rules[index : index + 1])
            right = rule.endswith("-:") and not rule.startswith(":")
            table.add_column(
                self._inline(title), overflow="fold", justify="right" if right else "left"
            )
        for row in body:
            table.add_row(*map(self._inline, row))
        return self._canvas.block(table)


def _item_of(line: str) -> tuple[int, str, str]:
    """A line's indent, its list marker if any, and the rest."""
    item = _ITEM.match(line)
    assert item
    return len(item[1]), item[2] or "", line[item.end() :]


def _cells(row: str) -> list[str]:
    cells = _CELL_BORDER.split(row.removeprefix("|").removesuffix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]
