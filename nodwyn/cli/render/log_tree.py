"""A transcript drawn as its tree of contexts.

Parallel branches interleave in the log. Here each context's lines stay together, at the place
where it was opened. A lasting context becomes the conversation when its turn ends, so a session
that has been compacted many times does not drift to the right.
"""

import textwrap
from collections.abc import Iterator

from msgspec import Struct

from nodwyn.cli.render.ansi import Paint
from nodwyn.cli.render.log_entries import Describer, Entry
from nodwyn.cli.render.summaries import one_line
from nodwyn.log import events as ev
from nodwyn.text import printable

# Limit on the nesting that `nodwyn log` draws: deeper contexts are drawn at that depth.
MAX_RAILS = 20

_NARROWEST_TEXT = 20
_HANG = 4


class _Span(Struct, eq=False):
    """One context's part of the transcript."""

    opened: int
    parent: "_Span | None" = None
    title: str = ""
    parallel: bool = False
    items: "list[tuple[int | None, Entry] | _Span]" = []
    open_inside: "dict[int, _Span]" = {}
    ending: tuple[int | None, str] | None = None

    def write(self, seq: int, entries: list[Entry]) -> None:
        self.items += [(None if index else seq, entry) for index, entry in enumerate(entries)]

    def end_inside(self, seq: int | None, how: str) -> "list[_Span]":
        ended = list(self.open_inside.values())
        self.open_inside = {}
        for inner in ended:
            ended.extend(inner.open_inside.values())
            inner.open_inside, inner.ending = {}, (seq, how)
        return ended


class Tree:
    def __init__(self, paint: Paint, columns: int, *, full: bool) -> None:
        self._paint = paint
        self._columns = columns
        self._describe = Describer(full=full).describe
        self._root = _Span(0)
        self._spans = {0: self._root}
        self._seq_width = 1

    def add(self, event: ev.Event) -> None:
        self._seq_width = len(str(event.seq))
        span = self._spans.get(event.ctx, self._root)
        match event:
            case ev.ContextNarrow():
                title = one_line(event.agent or "narrowed context", 60)
                inner = self._spans[event.seq] = _Span(event.seq, span, title)
                if sibling := next(reversed(span.open_inside.values()), None):
                    sibling.parallel = inner.parallel = True
                span.items.append(inner)
                span.open_inside[event.seq] = inner
                span = inner
            case ev.ContextFold() if span.parent:
                span.end_inside(event.seq, "folded")
                span.ending = event.seq, "folded"
                span.parent.open_inside.pop(span.opened, None)
            case ev.ContextWiden():
                span.end_inside(event.seq, "widened")
            case ev.TurnEnd():
                span = self._root
                for kept in span.end_inside(None, "the conversation goes on from this"):
                    self._spans[kept.opened] = span
            case ev.UserMsg() | ev.Eval() if span is self._root:
                span.items.append((None, Entry("", "")))
        span.write(event.seq, self._describe(event))

    def lines(self) -> Iterator[str]:
        """Without recursion: a strategy may nest contexts to any depth."""
        stack = [(self._root, iter(self._root.items))]
        while stack:
            span, items = stack[-1]
            item, depth = next(items, None), len(stack) - 1
            if item is None:
                stack.pop()
                if span.ending:
                    yield from self._drawn(span.ending[0], Entry("└ ", span.ending[1]), depth - 1)
            elif isinstance(item, _Span):
                title = item.title + ", in parallel" * item.parallel
                yield from self._drawn(item.opened, Entry("┌ ", title, "cyan", "dim"), depth)
                stack.append((item, iter(item.items)))
            else:
                yield from self._drawn(*item, depth)

    def _drawn(self, seq: int | None, entry: Entry, depth: int) -> Iterator[str]:
        """Further lines are indented, so that no text can pass for the transcript's own."""
        rails = "│ " * min(depth, MAX_RAILS)
        room = max(self._columns - self._seq_width - len(rails) - 3, _NARROWEST_TEXT)
        lead, hang = entry.label, " " * min(len(entry.label), _HANG)
        if len(lead) + min(len(entry.text), _NARROWEST_TEXT) > room:
            lead = lead[: max(room - len(entry.text), room // 2) - 2].rstrip() + "… "
        label_style = entry.style if entry.label_style is None else entry.label_style
        for line in printable(entry.text).rstrip().split("\n"):
            parts = [lead + line]
            if len(parts[0]) > room:
                parts = textwrap.wrap(line, room, initial_indent=lead, subsequent_indent=hang)
            for part in parts:
                margin = f"{seq or '':>{self._seq_width}}  {rails}"
                label, text = part[: len(lead)], part[len(lead) :]
                if part.strip():
                    painted = self._paint(label_style, label) + self._paint(entry.style, text)
                    yield self._paint("dim", margin) + painted
                else:
                    yield self._paint("dim", margin.rstrip())
                seq, lead = None, hang
