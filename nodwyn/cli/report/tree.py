"""A transcript drawn as its tree of contexts.

Parallel branches interleave in the log. Here each context's lines stay together, at the place
where it was opened. A lasting context becomes the conversation when its turn ends, so a session
that has been compacted many times does not drift to the right.
"""

import time
from collections.abc import Iterator

from msgspec import Struct

from nodwyn.cli.terminal.ansi import Paint, Style, diff_style
from nodwyn.cli.terminal.summaries import (
    call_subject,
    choice_label,
    counted,
    diff_body,
    event_summary,
    one_line,
    result_summary,
)
from nodwyn.log import events as ev
from nodwyn.text import printable

MAX_RAILS = 20  # contexts nested deeper are drawn at this depth

_ENDINGS = {"stopped": "stopped", "limit": "reached a limit", "crashed": "crashed"}


class _Line(Struct):
    seq: int | None
    text: str


class _Span(Struct, eq=False):
    """One context's part of the transcript."""

    opened: int
    parent: "_Span | None" = None
    title: str = ""
    items: "list[_Line | _Span]" = []
    open_inside: "dict[int, _Span]" = {}
    ending: _Line | None = None


class Tree:
    def __init__(self, paint: Paint, *, full: bool) -> None:
        self._paint = paint
        self._full = full
        self._root = _Span(0)
        self._spans = {0: self._root}
        self._calls: dict[str, ev.Call] = {}
        self._requests: dict[int, ev.LlmReq] = {}
        self._seq_width = 1

    def add(self, event: ev.Event) -> None:
        self._seq_width = len(str(event.seq))
        span = self._spans.get(event.ctx, self._root)
        match event:
            case ev.ContextNarrow():
                title = one_line(event.agent or "narrowed context", 60)
                title += f", branch {one_line(event.branch)}" if event.branch else ""
                inner = self._spans[event.seq] = _Span(event.seq, span, title)
                span.items.append(inner)
                span.open_inside[event.seq] = inner
                if self._full and event.system is not None:
                    self._write(inner, None, self._block("system: ", event.system, "dim"))
            case ev.ContextFold() if span.parent:
                self._end_inside(span, event.seq, "folded")
                span.ending = _Line(event.seq, "folded")
                span.parent.open_inside.pop(span.opened, None)
            case ev.ContextWiden():
                self._end_inside(span, event.seq, "widened")
            case ev.TurnEnd():
                for kept in self._end_inside(
                    self._root, None, "the conversation goes on from this"
                ):
                    self._spans[kept.opened] = self._root
                self._write(self._root, event.seq, self._ending(event))
            case _:
                if isinstance(event, ev.UserMsg | ev.Eval) and span is self._root:
                    span.items.append(_Line(None, ""))
                self._write(span, event.seq, self._describe(event))

    def lines(self) -> Iterator[str]:
        """Without recursion: a strategy may nest contexts to any depth."""
        stack = [(self._root, iter(self._root.items))]
        while stack:
            span, items = stack[-1]
            item = next(items, None)
            if item is None:
                stack.pop()
                if span.ending:
                    ending = self._paint("dim", f"└ {span.ending.text}")
                    yield self._drawn(_Line(span.ending.seq, ending), len(stack) - 1)
            elif isinstance(item, _Line):
                yield self._drawn(item, len(stack) - 1)
            else:
                title = self._paint("dim", "┌ ") + self._paint("cyan", item.title)
                yield self._drawn(_Line(item.opened, title), len(stack) - 1)
                stack.append((item, iter(item.items)))

    def _drawn(self, line: _Line, depth: int) -> str:
        margin = f"{line.seq or '':>{self._seq_width}}  " + "│ " * min(depth, MAX_RAILS)
        return self._paint("dim", margin if line.text else margin.rstrip()) + line.text

    def _end_inside(self, span: _Span, seq: int | None, how: str) -> list[_Span]:
        ended = list(span.open_inside.values())
        span.open_inside = {}
        for inner in ended:
            ended.extend(inner.open_inside.values())
            inner.open_inside, inner.ending = {}, _Line(seq, how)
        return ended

    def _write(self, span: _Span, seq: int | None, lines: list[str]) -> None:
        span.items += [_Line(None if n else seq, text) for n, text in enumerate(lines)]

    def _describe(self, event: ev.Event) -> list[str]:
        match event:
            case ev.SessionStart():
                return self._opening(event)
            case ev.SessionResume():
                notice = event_summary(event)
                return self._block("· ", f"resumed {_when(event)}{f': {notice}' if notice else ''}")
            case ev.UserMsg():
                who = "you" + (", steering" if event.steer else "") + _device(event.by)
                until = self._block("until: ", event.until) if event.until else []
                return self._block(f"{who}: ", event.text, "bold") + until
            case ev.UserQueued():
                return self._block("· queued: ", self._clipped(event.text))
            case ev.Eval():
                return self._block("eval: ", event.source, "bold")
            case ev.HarnessMsg():
                return self._block("strategy: ", self._clipped(event.text))
            case ev.SessionPrompt() if self._full:
                tools = ", ".join(tool.name for tool in event.tools)
                return self._block("system: ", event.system) + self._block("tools: ", tools)
            case ev.SessionStrategy() if event.files:
                return self._block("· strategy: ", ", ".join(file.name for file in event.files))
            case ev.SessionModel():
                return self._block("· model: ", choice_label(event.model) + _device(event.by))
            case ev.LlmReq():
                self._requests[event.seq] = event
            case ev.LlmResp():
                return self._reply(event)
            case ev.LlmError(retry_in=None):
                return self._block(f"✗ {self._asked(event.req)}: ", event.message, "red")
            case ev.ToolResult():
                return self._result(event)
            case ev.EgressCheck(allowed=False):
                return self._block("✗ ", f"not sent to {event.host}: {event.reason}", "red")
            case ev.Confirm():
                detail = self._block("  ", event.detail) if self._full and event.detail else []
                return self._block("? ", self._clipped(event.text), "yellow") + detail
            case ev.ConfirmAnswer():
                said = f"{event.answer}{_device(event.by)}" if event.by else "withdrawn"
                return self._block(f"? to {event.confirm}: ", said, "yellow")
            case _ if summary := event_summary(event):
                return self._block("· ", summary)
        return []

    def _opening(self, start: ev.SessionStart) -> list[str]:
        facts = [f"started {_when(start)}"]
        facts += [f"on {choice_label(start.model)}"] if start.model else []
        facts += [f"judged by {start.judge}"] if start.judge else []
        facts += [f"forked from {start.forked_from}"] if start.forked_from else []
        heading = self._block("", f"Session {start.id} in {start.repo}", "bold")
        return heading + self._block("", ", ".join(facts))

    def _reply(self, reply: ev.LlmResp) -> list[str]:
        self._calls |= {call.id: call for call in reply.calls}
        lines = []
        if self._full and reply.thinking:
            lines += self._block("thinking: ", reply.thinking, "thought")
        calls = f"({counted(len(reply.calls), 'call')})" if reply.calls else "(empty)"
        first, *rest = self._block("", reply.content.strip() or calls, "")
        lines.append(self._paint("green", f"{self._asked(reply.req)}: ") + first)
        lines += [f"  {line}" if line else "" for line in rest]
        return lines + (self._block("· ", "cut off at its length limit") * (reply.done == "length"))

    def _result(self, result: ev.ToolResult) -> list[str]:
        call = self._calls[result.call]
        fine = result.status in ("ok", "answered")
        status = "" if fine or result.status == "declined" else f"{result.status}: "
        outcome = self._paint("dim" if fine else "red", f"→ {status}{result_summary(result)}")
        lines = [f"  {one_line(call.name)} {call_subject(call)} {outcome}"]
        if self._full:
            lines += self._block("    ", call.args) + self._block("    ", result.text)
            for line in printable(diff_body(result.diff)).splitlines() if result.diff else ():
                lines.append("    " + self._paint(diff_style(line), line))
        return lines

    def _ending(self, end: ev.TurnEnd) -> list[str]:
        if end.outcome == "done":
            return self._block("answer: ", end.answer, "") if end.answer else []
        how = _ENDINGS.get(end.outcome, "failed")
        return self._block("✗ ", f"the turn {how}" + (f": {end.error}" if end.error else ""), "red")

    def _asked(self, request: int) -> str:
        return one_line(self._requests[request].shape.model)

    def _clipped(self, text: str) -> str:
        return text if self._full else one_line(text)

    def _block(self, label: str, text: str, style: Style = "dim") -> list[str]:
        """Further lines are indented, so that no text can pass for the transcript's own."""
        first, *rest = printable(text).rstrip().split("\n")
        indent = " " * min(len(label), 4)
        lines = [label + first, *(indent + line if line else "" for line in rest)]
        return [self._paint(style, line) for line in lines]


def _when(event: ev.Event) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(event.ts))


def _device(by: ev.Via | None) -> str:
    return {"passkey": " (passkey device)", "invite": " (invited device)"}.get(by or "", "")
