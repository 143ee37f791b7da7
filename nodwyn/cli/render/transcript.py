"""Follow a session's events, and tell a screen what a person should see of them.

A sub-agent's lines are indented. Those that work side by side also get a number, which marks each
of their lines, since these come in any order.
"""

import re
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from nodwyn.cli.render.ansi import Style
from nodwyn.cli.render.calls import ShownCall, observed_call, output_of, result_summary
from nodwyn.cli.render.diffs import DiffLine, caveats_of, diff_lines, file_lines
from nodwyn.cli.render.notices import notice_of, revision_of
from nodwyn.cli.render.summaries import one_line
from nodwyn.cli.render.tally import Tally
from nodwyn.journal.journal import Item
from nodwyn.log import events as ev
from nodwyn.text import printable

INDENT = "  "
MAX_MARGIN = 24  # columns; sub-agents nested deeper are drawn no further in

_BRANCH_INDEX = re.compile(r"\.(\d{1,9})")  # a branch such as "1.0/3.2" has the indexes 0 and 2

# The person who typed, or the prompt that asks them, shows these.
_SHOWN_ELSEWHERE = (ev.UserMsg, ev.UserQueued, ev.UserDropped, ev.Eval, ev.ConfirmAnswer)


class Screen(Protocol):
    """All text that a screen is given is printable, but for the fields of a result.

    `margin` goes before each line, and says which sub-agent it is from.
    """

    def note(self, text: str, style: Style = "dim", margin: str = "") -> None: ...

    def heading(self, text: str, margin: str) -> None:
        """Who answers from here on. It may be cut to fit one line."""

    def reply(self, text: str, margin: str, *, thinking: bool = False) -> None:
        """The next piece of the reply that is under way."""

    def end_reply(self) -> None: ...

    def call_started(self, call: ShownCall) -> None: ...

    def call_printed(self, call_id: str, text: str) -> None:
        """Whole lines from a command that is still running."""

    def call_ended(self, call: ShownCall, result: ev.ToolResult) -> None: ...

    def diff(self, lines: list[DiffLine], margin: str) -> None: ...

    def progress(self, progress: ev.Progress) -> None: ...

    def output(self, text: str) -> None:
        """What a strategy displayed."""


def is_numbered(margin: str) -> bool:
    """Whether its lines are among those of other sub-agents."""
    return bool(margin.strip())


class _Context(Struct):
    outer_margin: str = ""
    number: str = ""  # such as "[2] "
    agent: str = ""  # the conversation has none
    branch: str = ""
    model: str | None = "control"  # who was last announced as answering here
    folds: bool = False  # it is a helper's
    task: str = ""
    reply: ev.LlmResp | ev.LlmRevised | None = None  # the latest, which a strategy may revise
    calls: int = 0  # of its last reply, still unanswered

    @property
    def margin(self) -> str:
        return self.outer_margin + INDENT * bool(self.agent) + self.number


class Transcript:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.tally = Tally()  # of the latest turn
        self._contexts = {0: _Context()}
        self._calls: dict[str, ShownCall] = {}  # unanswered
        self._asked_about = ""  # the command or the diff of the latest confirm
        self._last_notice = ""
        self._streaming = 0  # the request whose pieces are shown as they come
        self._streamed: list[str] = []
        self._thought = False
        self._last_reply = ""

    def show(self, item: Item) -> None:
        if isinstance(item, ev.Output):
            self.screen.output(printable(item.text))
            return
        if isinstance(item, ev.LiveOutput):
            self.screen.call_printed(item.call, item.text)
            return
        if isinstance(item, ev.Progress):
            self.screen.progress(item)
            return
        context = self._contexts.get(item.ctx) or self._contexts[0]
        if isinstance(item, ev.Event):
            self._show_event(item, context)
            self.tally.add(item)
        elif item.req == self._streaming:
            self._show_piece(item.text, item.thinking, context.margin)

    def has_shown(self, answer: str) -> bool:
        return answer.strip() == self._last_reply

    def as_asked(self, confirm: ev.Confirm) -> ev.Confirm:
        """With the helper that asks, and without a plan that has just been shown as a reply."""
        text, context = confirm.text, self._contexts.get(confirm.ctx)
        if context and context.folds:
            text = f"{context.number}{context.agent} asks: {text}"
        is_shown = confirm.topic == "plan" and self.has_shown(confirm.detail)
        return replace(confirm, text=text, detail="" if is_shown else confirm.detail)

    def _show_event(self, event: ev.Event, context: _Context) -> None:
        match event:
            case ev.LlmReq():
                self._begin_reply(event, context)
            case ev.LlmResp():
                self._finish_reply(event, context.margin)
                self._expect(event.calls, context)
                context.reply = event
            case ev.LlmCut():
                self._finish_reply(ev.LlmResp(event.req, "stopped", event.text), context.margin)
            case ev.LlmRevised():
                self._revise(event, context)
            case ev.ToolCall():
                call = self._calls[event.call.id] = ShownCall.of(event.call, by_strategy=True)
                typed = self.tally.was_command and not self.tally.prompt_tokens
                call.in_full = call.is_command and typed
            case ev.ToolStart():
                self.screen.call_started(self._call(event.call, context))
            case ev.FilesChanged() if event.call in self._calls:
                self._calls[event.call].changes.append(event)
            case ev.FilesChanged():
                if event.files and not (event.minor or event.unclear):
                    self.screen.note("The strategy changed files:", "dim", context.margin)
                self._show_changes(event, context.margin)
            case ev.ToolResult():
                self._end_call(event, context)
            case ev.Observed() if event.value and (read := observed_call(event)):
                read[0].margin = context.margin
                self.screen.call_ended(*read)
            case ev.EgressCheck() if self._calls:
                pass  # a command's connection, of which its result tells
            case ev.Confirm():
                self._asked_about = event.detail
            case ev.ContextNarrow():
                self._contexts[event.seq] = self._narrowed(event, context)
            case ev.HarnessMsg():
                context.task = context.task or one_line(event.text, 100)
            case ev.UserMsg(steer=False):
                self.tally, self._last_reply = Tally(), ""
            case ev.TurnEnd():
                self._end_stream()
            case _ if not isinstance(event, _SHOWN_ELSEWHERE):
                if isinstance(event, ev.LlmError) and event.req == self._streaming:
                    self._end_stream()
                if notice := notice_of(event):
                    self.screen.note(*notice, context.margin)
                    self._last_notice = notice.text

    def _expect(self, calls: list[ev.Call], context: _Context) -> None:
        context.calls = len(calls)
        self._calls |= {call.id: ShownCall.of(call) for call in calls}

    def _call(self, call_id: str, context: _Context) -> ShownCall:
        """A client that joined late may not have heard of it."""
        call = self._calls.setdefault(call_id, ShownCall(call_id, "tool", ""))
        call.margin = context.margin
        return call

    def _end_call(self, result: ev.ToolResult, context: _Context) -> None:
        call, inside = self._call(result.call, context), context.margin + INDENT
        del self._calls[call.id]
        context.calls -= not call.by_strategy
        result = call.as_shown(result)
        self.screen.call_ended(call, result)
        if call.in_full and (output := output_of(result)) and output != result_summary(result):
            self.screen.output(printable(output) + "\n")
        for refusal in map(printable, result.refused):  # its reason may have just been shown
            self.screen.note(refusal.removesuffix(f" {self._last_notice}"), "yellow", inside)
        if result.diff and result.diff != self._asked_about:
            self.screen.diff(diff_lines(result.diff), inside)
        for event in call.changes:
            self._show_changes(event, inside)

    def _show_changes(self, event: ev.FilesChanged, margin: str) -> None:
        for caveat in caveats_of(event):
            self.screen.note(caveat, "yellow", margin)
        if event.files and not event.minor:
            self.screen.diff(file_lines(event.files, event.more, whole=False), margin)

    def _revise(self, revised: ev.LlmRevised, context: _Context) -> None:
        """What the model wrote is on the screen already, and stays there."""
        self._expect(revised.calls, context)
        if not (reply := context.reply):
            return
        context.reply = revised
        self.screen.note(revision_of(reply, revised), "dim", context.margin)
        content = revised.content.strip()
        if content not in reply.content:
            self._show_piece(content, "", context.margin)
            self._end_stream()
        self._last_reply = "" if is_numbered(context.margin) else content

    def _narrowed(self, event: ev.ContextNarrow, outer: _Context) -> _Context:
        places = [int(n) + 1 for n in _BRANCH_INDEX.findall(event.branch, len(outer.branch))]
        if event.lasting and not places:  # the same conversation goes on in it
            return outer
        # A reply's only call is answered in a branch too, which has none beside it.
        alone = not places or (places == [1] and outer.calls == 1)
        number = "" if alone else f"[{'.'.join(map(str, places))}] "
        margin = outer.margin if len(outer.margin) < MAX_MARGIN else outer.outer_margin
        agent = one_line(event.agent or "agent")
        return _Context(margin, number, agent, event.branch, None, event.folds or outer.folds)

    def _begin_reply(self, request: ev.LlmReq, context: _Context) -> None:
        if request.name != context.model:
            context.model = request.name
            model = one_line(request.shape.model if request.name == "control" else request.name)
            task = f": {context.task}" if context.agent and context.task else ""
            heading = f"↳ {context.number}{context.agent or 'now'} on {model}{task}"
            self.screen.heading(heading, context.outer_margin)
        # Parallel branches would interleave mid-word, so each of their replies comes whole.
        if not is_numbered(context.margin):
            self._end_stream()
            self._streaming = request.seq

    def _show_piece(self, text: str, thinking: str, margin: str) -> None:
        if thinking and not is_numbered(margin):
            self._thought = True
            self.screen.reply(printable(thinking.removesuffix("\r")), margin, thinking=True)
        if text:
            self._streamed.append(text)
            # A piece may end between a CR and its LF.
            self.screen.reply(printable(text.removesuffix("\r")), margin)

    def _finish_reply(self, reply: ev.LlmResp, margin: str) -> None:
        if reply.req != self._streaming:
            self._end_stream()
        streamed = "".join(self._streamed).strip()
        content = reply.content.strip()
        if not content.startswith(streamed):  # this client joined in the middle of it
            self.screen.end_reply()
            streamed = ""
        rest = content[len(streamed) :]
        self._show_piece(rest, "" if self._thought or streamed else reply.thinking, margin)
        self._end_stream()
        if content:
            # Among other helpers' lines, nobody could tell that it is the turn's answer.
            self._last_reply = "" if is_numbered(margin) else content

    def _end_stream(self) -> None:
        self.screen.end_reply()
        self._streaming = 0
        self._streamed = []
        self._thought = False
