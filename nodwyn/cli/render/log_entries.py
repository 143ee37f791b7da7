"""What `nodwyn log` says of each event."""

from msgspec import Struct

from nodwyn.cli.render.ansi import Style
from nodwyn.cli.render.calls import ShownCall, observed_call, result_style, result_summary
from nodwyn.cli.render.diffs import DiffLine, caveats_of, diff_lines, file_lines, file_title
from nodwyn.cli.render.notices import answer_of, from_device, notice_of, revision_of
from nodwyn.cli.render.summaries import choice_label, counted, local_time, one_line
from nodwyn.log import events as ev
from nodwyn.log.labels import ENDINGS, STATUSES


class Entry(Struct):
    label: str  # printable, and on one line
    text: str  # as it is in the log
    style: Style = "dim"
    label_style: Style | None = None  # by default the text's


class Describer:
    def __init__(self, *, full: bool) -> None:
        self._full = full
        self._calls: dict[str, tuple[ShownCall, str]] = {}  # with the arguments
        self._replies: dict[int, tuple[ev.LlmResp | ev.LlmRevised, list[Entry]]] = {}
        self._revised = ""  # the text of the latest revision, which may be the answer too
        self._queued: dict[int, str] = {}
        self._models: dict[int, str] = {}  # by request
        self._speakers: dict[int, str] = {}  # by context: the model last named in this turn
        self._questions: dict[int, Entry] = {}
        self._failure = ""  # the last that was shown in this turn

    def describe(self, event: ev.Event) -> list[Entry]:
        match event:
            case ev.SessionStart():
                return _opening(event)
            case ev.SessionResume():
                problem = f": {event.unavailable}" if event.unavailable else ""
                return [Entry("· ", f"resumed {local_time(event.ts)}{problem}")]
            case ev.UserMsg():
                who = "you" + (", steering" if event.steer else "") + from_device(event.by)
                until = [Entry("until: ", event.until)] if event.until else []
                return [Entry(f"{who}: ", event.text, "bold"), *until]
            case ev.UserQueued():
                self._queued[event.seq] = self._clipped(event.text)
                return [Entry("· queued: ", self._queued[event.seq])]
            case ev.UserDropped():
                return [Entry("· not sent: ", self._queued[seq], "yellow") for seq in event.queued]
            case ev.Rewind():
                return [Entry("· ", f"went back to before {event.to}{from_device(event.by)}", "")]
            case ev.Eval():
                return [Entry("eval: ", event.source, "bold")]
            case ev.HarnessMsg():
                return [Entry(f"{one_line(event.origin, 30)}: ", self._clipped(event.text))]
            case ev.ContextNarrow(system=str() as system) if self._full:
                return [Entry("system: ", system)]
            case ev.SessionPrompt() if self._full:
                tools = ", ".join(tool.name for tool in event.tools)
                return [Entry("system: ", event.system), Entry("tools: ", tools)]
            case ev.SessionStrategy() if event.files:
                return [Entry("· strategy: ", ", ".join(file.name for file in event.files))]
            case ev.LlmReq():
                model = self._models[event.seq] = one_line(event.shape.model)
                if self._full:
                    return [Entry("· ", f"request to {model}, {counted(event.bytes, 'byte')}")]
            case ev.LlmResp():
                return self._reply(event)
            case ev.LlmCut():
                return [Entry(f"{self._models[event.req]}, stopped: ", event.text, "", "green")]
            case ev.LlmRevised():
                return self._revision(event)
            case ev.LlmError(retry_in=None):
                self._failure = event.message
                return [Entry(f"✗ {self._models[event.req]}: ", event.message, "red")]
            case ev.ToolCall():
                self._expect([event.call], by_strategy=True)
            case ev.FilesChanged() if event.call in self._calls:
                self._calls[event.call][0].changes.append(event)
            case ev.FilesChanged():
                return self._changes(event)
            case ev.ToolResult():
                return self._result(*self._calls.pop(event.call), event)
            case ev.Observed() if (event.value or self._full) and (read := observed_call(event)):
                return [_call_line(*read)]
            case ev.Confirm():
                question = Entry("? ", self._clipped(event.text), "yellow")
                self._questions[event.seq] = question
                return [question] + [Entry("  ", event.detail)] * bool(self._full and event.detail)
            case ev.ConfirmAnswer():
                self._questions[event.confirm].text += f" → {answer_of(event)}"
            case ev.TurnEnd():
                return self._ending(event)
            case _ if notice := notice_of(event):
                return [Entry("✗ " if notice.style == "red" else "· ", *notice)]
        return []

    def _expect(self, calls: list[ev.Call], *, by_strategy: bool = False) -> None:
        for call in calls:
            self._calls[call.id] = ShownCall.of(call, by_strategy=by_strategy), call.args

    def _reply(self, reply: ev.LlmResp) -> list[Entry]:
        self._expect(reply.calls)
        model, text = self._models[reply.req], reply.content.strip()
        entries = []
        if self._full and reply.thinking:
            entries.append(Entry("thinking: ", reply.thinking, "thought"))
        # Calls alone speak for themselves, once it is clear who makes them.
        if text or self._full or not reply.calls or self._speakers.get(reply.ctx) != model:
            calls = f"({counted(len(reply.calls), 'call')})" if reply.calls else "(empty)"
            entries.append(Entry(f"{model}: ", text or calls, "", "green"))
        self._speakers[reply.ctx] = model
        self._replies[reply.ctx] = reply, entries[-1:]
        if reply.done == "length":
            entries.append(Entry("· ", "cut off at its length limit"))
        return entries

    def _revision(self, revised: ev.LlmRevised) -> list[Entry]:
        """Only --full keeps what the model wrote beside what later requests hold."""
        self._expect(revised.calls)
        reply, said = self._replies[revised.ctx]
        self._replies[revised.ctx], self._revised = (revised, said), revised.content
        entries = [Entry("· ", revision_of(reply, revised))]
        text = revised.content.strip() or f"({counted(len(revised.calls), 'call')})"
        if self._full:
            return [*entries, Entry("revised: ", text, "")]
        for entry in said:
            entry.text = text
        return entries

    def _result(self, call: ShownCall, arguments: str, result: ev.ToolResult) -> list[Entry]:
        result = call.as_shown(result)
        entries = [_call_line(call, result)]
        entries += [Entry("    ", refusal, "yellow") for refusal in result.refused]
        if self._full:
            entries += [Entry("    ", arguments), Entry("    ", result.text)]
            entries += _diff_entries(diff_lines(result.diff or "", None))
        return entries + [entry for event in call.changes for entry in self._changes(event)]

    def _changes(self, event: ev.FilesChanged) -> list[Entry]:
        entries = [Entry("    ", caveat, "yellow") for caveat in caveats_of(event)]
        if self._full:
            return entries + _diff_entries(file_lines(event.files, event.more, whole=True))
        if not event.minor:
            entries += [Entry("    ", file_title(file)) for file in event.files]
            entries += [Entry("    ", f"… {counted(event.more, 'more file')}")] * bool(event.more)
        return entries

    def _ending(self, end: ev.TurnEnd) -> list[Entry]:
        reason = f": {end.error}" if end.error and end.error != self._failure else ""
        is_new = end.answer and end.answer != self._revised
        self._speakers, self._failure, self._revised = {}, "", ""
        if end.outcome == "done":
            return [Entry("answer: ", end.answer or "", "")] if is_new else []
        if end.outcome == "limit" and end.error:  # it says which
            return [Entry("✗ ", end.error, "red")]
        return [Entry("✗ ", f"the turn {ENDINGS[end.outcome]}{reason}", "red")]

    def _clipped(self, text: str) -> str:
        return text if self._full else one_line(text)


def _call_line(call: ShownCall, result: ev.ToolResult) -> Entry:
    style, summary, status = (
        result_style(result),
        result_summary(result),
        STATUSES.get(result.status, ""),
    )
    outcome = f"→ {summary}" if summary.startswith(status) else f"→ {status}: {summary}"
    title = f"  {call.title} {call.subject}".rstrip() + " "
    return Entry(title, outcome, "dim" if style == "green" else style, "")


def _diff_entries(lines: list[DiffLine]) -> list[Entry]:
    return [Entry(f"    {gutter}", text, style, "dim") for gutter, text, style in lines]


def _opening(start: ev.SessionStart) -> list[Entry]:
    facts = [f"started {local_time(start.ts)}"]
    facts += [f"on {choice_label(start.model)}"] if start.model else []
    facts += [f"judged by {start.judge}"] if start.judge else []
    facts += [f"forked from {start.forked_from}"] if start.forked_from else []
    if at := start.attempt:
        facts.append(f"attempt {at.repeat} of {at.strategy} at {at.task}")
    return [Entry("", f"Session {start.id} in {start.repo}", "bold"), Entry("", ", ".join(facts))]
