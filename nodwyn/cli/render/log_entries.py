"""What `nodwyn log` says of each event."""

from msgspec import Struct

from nodwyn.cli.render.ansi import Style
from nodwyn.cli.render.summaries import (
    call_subject,
    choice_label,
    counted,
    diff_body,
    diff_style,
    event_summary,
    local_time,
    one_line,
    result_style,
    result_summary,
)
from nodwyn.log import events as ev

_ENDINGS = {"stopped": "stopped", "limit": "reached a limit", "crashed": "crashed"}


class Entry(Struct):
    label: str  # printable, and on one line
    text: str  # as it is in the log
    style: Style = "dim"
    label_style: Style | None = None  # by default the text's


class Describer:
    def __init__(self, *, full: bool) -> None:
        self._full = full
        self._calls: dict[str, ev.Call] = {}
        self._models: dict[int, str] = {}  # by request
        self._speakers: dict[int, str] = {}  # by context: the model last named in this turn
        self._questions: dict[int, Entry] = {}
        self._failure = ""  # the last that was shown in this turn

    def describe(self, event: ev.Event) -> list[Entry]:
        match event:
            case ev.SessionStart():
                return _opening(event)
            case ev.SessionResume():
                notice = f": {event.unavailable}" if event.unavailable else ""
                return [Entry("· ", f"resumed {local_time(event.ts)}{notice}")]
            case ev.UserMsg():
                who = "you" + (", steering" if event.steer else "") + _device(event.by)
                until = [Entry("until: ", event.until)] if event.until else []
                return [Entry(f"{who}: ", event.text, "bold"), *until]
            case ev.UserQueued():
                return [Entry("· queued: ", self._clipped(event.text))]
            case ev.Eval():
                return [Entry("eval: ", event.source, "bold")]
            case ev.HarnessMsg():
                return [Entry("strategy: ", self._clipped(event.text))]
            case ev.ContextNarrow(system=str() as system) if self._full:
                return [Entry("system: ", system)]
            case ev.SessionPrompt() if self._full:
                tools = ", ".join(tool.name for tool in event.tools)
                return [Entry("system: ", event.system), Entry("tools: ", tools)]
            case ev.SessionStrategy() if event.files:
                return [Entry("· strategy: ", ", ".join(file.name for file in event.files))]
            case ev.SessionModel():
                return [Entry("· model: ", choice_label(event.model) + _device(event.by))]
            case ev.LlmReq():
                model = self._models[event.seq] = one_line(event.shape.model)
                if self._full:
                    return [Entry("· ", f"request to {model}, {counted(event.bytes, 'byte')}")]
            case ev.LlmResp():
                return self._reply(event)
            case ev.LlmError(retry_in=None):
                self._failure = event.message
                return [Entry(f"✗ {self._models[event.req]}: ", event.message, "red")]
            case ev.ToolResult():
                return self._result(event)
            case ev.EgressCheck(allowed=False):
                return [Entry("✗ ", f"not sent to {event.host}: {event.reason}", "red")]
            case ev.Confirm():
                question = Entry("? ", self._clipped(event.text), "yellow")
                self._questions[event.seq] = question
                return [question] + [Entry("  ", event.detail)] * bool(self._full and event.detail)
            case ev.ConfirmAnswer():
                said = f"{event.answer}{_device(event.by)}" if event.by else "withdrawn"
                self._questions[event.confirm].text += f" → {said}"
            case ev.TurnEnd():
                return self._ending(event)
            case _ if summary := event_summary(event):
                return [Entry("· ", summary)]
        return []

    def _reply(self, reply: ev.LlmResp) -> list[Entry]:
        self._calls |= {call.id: call for call in reply.calls}
        model, text = self._models[reply.req], reply.content.strip()
        entries = []
        if self._full and reply.thinking:
            entries.append(Entry("thinking: ", reply.thinking, "thought"))
        # Calls alone speak for themselves, once it is clear who makes them.
        if text or self._full or not reply.calls or self._speakers.get(reply.ctx) != model:
            calls = f"({counted(len(reply.calls), 'call')})" if reply.calls else "(empty)"
            entries.append(Entry(f"{model}: ", text or calls, "", "green"))
        self._speakers[reply.ctx] = model
        if reply.done == "length":
            entries.append(Entry("· ", "cut off at its length limit"))
        return entries

    def _result(self, result: ev.ToolResult) -> list[Entry]:
        call, style = self._calls[result.call], result_style(result)
        status = "" if style == "green" or result.status == "declined" else f"{result.status}: "
        title = f"  {one_line(call.name)} {call_subject(call)}".rstrip() + " "
        outcome = f"→ {status}{result_summary(result)}"
        entries = [Entry(title, outcome, "dim" if style == "green" else style, "")]
        if self._full:
            entries += [Entry("    ", call.args), Entry("    ", result.text)]
            changes = diff_body(result.diff).removesuffix("\n").split("\n") if result.diff else ()
            entries += [Entry("    ", line, diff_style(line)) for line in changes]
        return entries

    def _ending(self, end: ev.TurnEnd) -> list[Entry]:
        reason = f": {end.error}" if end.error and end.error != self._failure else ""
        self._speakers, self._failure = {}, ""
        if end.outcome == "done":
            return [Entry("answer: ", end.answer, "")] if end.answer else []
        return [Entry("✗ ", f"the turn {_ENDINGS.get(end.outcome, 'failed')}{reason}", "red")]

    def _clipped(self, text: str) -> str:
        return text if self._full else one_line(text)


def _opening(start: ev.SessionStart) -> list[Entry]:
    facts = [f"started {local_time(start.ts)}"]
    facts += [f"on {choice_label(start.model)}"] if start.model else []
    facts += [f"judged by {start.judge}"] if start.judge else []
    facts += [f"forked from {start.forked_from}"] if start.forked_from else []
    return [Entry("", f"Session {start.id} in {start.repo}", "bold"), Entry("", ", ".join(facts))]


def _device(by: ev.Via | None) -> str:
    return {"passkey": " (passkey device)", "invite": " (invited device)"}.get(by or "", "")
