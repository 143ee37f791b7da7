"""Follow a session's events, and tell a screen what a person should see of them."""

from typing import Protocol

from nodwyn.cli.terminal.ansi import Style
from nodwyn.cli.terminal.summaries import call_subject, event_summary, one_line
from nodwyn.log import events as ev
from nodwyn.text import printable

Item = ev.Event | ev.Live | ev.Output

MAX_DEPTH = 6


class Screen(Protocol):
    """All text that a screen is given is printable, but for the fields of a result.

    `depth` counts the sub-agents around the speaker.
    """

    def note(self, text: str, style: Style = "dim", depth: int = 0) -> None: ...

    def reply(self, text: str, depth: int, *, thinking: bool = False) -> None:
        """The next piece of the reply that is under way."""

    def end_reply(self) -> None: ...

    def call_started(self, call: str, name: str, subject: str, depth: int) -> None: ...

    def call_ended(self, result: ev.ToolResult, name: str, subject: str, depth: int) -> None: ...

    def output(self, text: str) -> None:
        """What a strategy displayed."""


class _Context:
    def __init__(self, depth: int = 0, agent: str = "", model: str | None = "control") -> None:
        self.depth = depth
        self.agent = agent
        self.model = model  # who was last announced as answering here
        self.task = ""


class Transcript:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.last_reply = ""
        self._contexts = {0: _Context()}
        self._calls: dict[str, tuple[str, str]] = {}  # unanswered: id -> name, subject
        self._streaming = 0  # the request whose pieces are shown as they come
        self._streamed: list[str] = []
        self._thought = False
        self._speaker = 0  # the context that was last announced

    def show(self, item: Item) -> None:
        if isinstance(item, ev.Output):
            self.screen.output(printable(item.text))
            return
        context = self._contexts.get(item.ctx) or self._contexts[0]
        match item:
            case ev.Live():
                if item.req == self._streaming:
                    self._show_piece(item.text, item.thinking, context.depth)
            case ev.LlmReq():
                self._begin_reply(item, context)
            case ev.LlmResp():
                self._finish_reply(item, context)
            case ev.ToolStart():
                name, subject = self._calls.get(item.call, ("tool", ""))
                self._name_speaker(item.ctx, context)
                self.screen.call_started(item.call, name, subject, context.depth)
            case ev.ToolResult():
                name, subject = self._calls.pop(item.call, ("tool", ""))
                self._name_speaker(item.ctx, context)
                self.screen.call_ended(item, name, subject, context.depth)
            case ev.ContextNarrow():
                self._contexts[item.seq] = self._narrowed(item, context)
            case ev.HarnessMsg():
                context.task = context.task or one_line(item.text, 100)
            case ev.UserMsg(steer=False):
                self.last_reply = ""
            case ev.TurnEnd():
                self._end_stream()
            case ev.EgressCheck():
                pass
            case _:
                if isinstance(item, ev.LlmError) and item.req == self._streaming:
                    self._end_stream()
                if summary := event_summary(item):
                    warns = isinstance(item, ev.LlmError | ev.SessionResume)
                    self.screen.note(summary, "yellow" if warns else "dim", context.depth)

    def has_shown(self, answer: str) -> bool:
        return answer.strip() == self.last_reply.strip()

    def _narrowed(self, event: ev.ContextNarrow, outer: _Context) -> _Context:
        if event.lasting:  # the same conversation goes on in it
            return _Context(outer.depth, outer.agent, outer.model)
        return _Context(min(outer.depth + 1, MAX_DEPTH), one_line(event.agent or "agent"), None)

    def _begin_reply(self, request: ev.LlmReq, context: _Context) -> None:
        if request.name != context.model:
            context.model = request.name
            model = one_line(request.shape.model if request.name == "control" else request.name)
            heading = f"↳ {context.agent} on {model}" if context.agent else f"↳ {model}"
            if context.depth and context.task:
                heading += f": {context.task}"
            self.screen.note(heading, "cyan", max(context.depth - 1, 0))
            self._speaker = request.ctx
        # Parallel branches would interleave mid-word, so each of their replies comes whole.
        if not request.branch:
            self._end_stream()
            self._streaming = request.seq

    def _name_speaker(self, ctx: int, context: _Context) -> None:
        """Say whose lines these are, when sub-agents take turns on the screen."""
        if ctx != self._speaker and context.depth and context.model:
            self.screen.note(f"↳ {context.agent}: {context.task}", "cyan", context.depth - 1)
        self._speaker = ctx

    def _show_piece(self, text: str, thinking: str, depth: int) -> None:
        if thinking:
            self._thought = True
            self.screen.reply(printable(thinking.removesuffix("\r")), depth, thinking=True)
        if text:
            self._streamed.append(text)
            # A piece may end between a CR and its LF.
            self.screen.reply(printable(text.removesuffix("\r")), depth)

    def _finish_reply(self, reply: ev.LlmResp, context: _Context) -> None:
        if reply.req != self._streaming:
            self._end_stream()
            if reply.content.strip() or reply.thinking:
                self._name_speaker(reply.ctx, context)
        streamed = "".join(self._streamed).strip()
        content = reply.content.strip()
        if not content.startswith(streamed):  # this client joined in the middle of it
            self.screen.end_reply()
            streamed = ""
        rest = content[len(streamed) :]
        self._show_piece(rest, "" if self._thought or streamed else reply.thinking, context.depth)
        self._end_stream()
        if content:
            self.last_reply = content
        for call in reply.calls:
            self._calls[call.id] = one_line(call.name, 60), call_subject(call)

    def _end_stream(self) -> None:
        self.screen.end_reply()
        self._streaming = 0
        self._streamed = []
        self._thought = False
