"""Follow a session's events, and give the updates that an editor is sent. No I/O."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from nodwyn.cli.acp.calls import EditorCall, Json, changed_files, code
from nodwyn.cli.render.notices import notice_of
from nodwyn.daemon.client import Item
from nodwyn.log import events as ev

_TODO_STATUSES = {"doing": "in_progress", "done": "completed"}
# An editor shows these by other means, or has no use for them.
_UNTOLD = (
    *(ev.UserQueued, ev.UserDropped, ev.Eval, ev.HarnessMsg, ev.Confirm, ev.ConfirmAnswer),
    *(ev.SessionMode, ev.SessionModel, ev.Attach, ev.FilesRestored),
)


class Updates:
    def __init__(self, folder: Path, *, notices: bool) -> None:
        self.calls: dict[str, EditorCall] = {}  # unanswered
        self._folder = folder
        self._takes_notices = notices
        self._helpers: dict[int, str] = {}  # the name of the agent, by context
        self._requests: dict[int, ev.LlmReq] = {}  # the conversation's own, unanswered
        self._streamed: dict[int, tuple[str, bool]] = {}  # the text, and whether any thinking
        self._last_said = ""  # in this turn
        self._last_chunk: tuple[str, object] | None = None  # if that was the last update
        self._cost = 0.0
        self._outputs = itertools.count()

    def of(self, item: Item) -> list[Json]:
        updates = list(self._of(item))
        if updates and "messageId" not in updates[-1]:
            self._last_chunk = None
        return updates

    def message(self, text: str, id: object, kind: str = "agent_message_chunk") -> Json:
        """Some editors run neighbouring messages together, whatever their ids."""
        last, self._last_chunk = self._last_chunk, (kind, id)
        if last and last[0] == kind and last[1] != id:
            text = "\n\n" + text
        content = {"type": "text", "text": text}
        return {"sessionUpdate": kind, "content": content, "messageId": f"{kind[:-6]}-{id}"}

    def _of(self, item: Item) -> Iterator[Json]:
        match item:
            case ev.Live() if item.req in self._requests:
                yield from self._piece(item.req, item.text, item.thinking)
            case ev.Output():
                yield self.message(code(item.text), f"output-{next(self._outputs)}")
            case ev.UserMsg():
                self._last_said = self._last_said if item.steer else ""
                yield self.message(item.text, item.seq, "user_message_chunk")
            case ev.ContextNarrow():
                if item.folds or item.branch or item.ctx in self._helpers:
                    self._helpers[item.seq] = item.agent or self._helpers.get(item.ctx, "helper")
            case ev.LlmReq():
                if item.ctx not in self._helpers:
                    self._requests[item.seq] = item
            case ev.LlmResp():
                yield from self._reply(item)
            case ev.LlmRevised():
                if item.ctx not in self._helpers and item.content.strip() not in self._last_said:
                    yield from self._whole(item.content, item.seq)
                yield from self._announce(item.calls, self._helpers.get(item.ctx, ""))
            case ev.ToolCall():
                yield from self._announce([item.call], "strategy")
            case ev.ToolStart():
                yield call_update({"toolCallId": item.call, "status": "in_progress"})
            case ev.LiveOutput() if item.call in self.calls:
                yield call_update(self.calls[item.call].progress(item.text))
            case ev.ToolResult():
                if call := self.calls.pop(item.call, None):
                    yield call_update(call.ending(item))
            case ev.FilesChanged():
                yield from self._changed(item)
            case ev.Note(data={"todo": _, "items": [*items]}):
                yield {"sessionUpdate": "plan", "entries": [*map(_step, items)]}
            case ev.TurnEnd():
                if item.answer and item.answer.strip() not in self._last_said:
                    yield from self._whole(item.answer, item.seq)
                self._requests.clear()
                self._streamed.clear()
            case ev.Event() if not isinstance(item, _UNTOLD):
                if isinstance(item, ev.LlmError) and item.usage:
                    self._cost += item.usage.cost or 0
                if notice := notice_of(item):
                    yield self._notice(notice.text, item.seq, is_mild=notice.style in ("", "dim"))

    def _piece(self, request: int, text: str, thinking: str) -> Iterator[Json]:
        said, has_thought = self._streamed.get(request, ("", False))
        self._streamed[request] = said + text, has_thought or bool(thinking)
        if thinking:
            yield self.message(thinking, request, "agent_thought_chunk")
        if text:
            yield self.message(text, request)

    def _whole(self, text: str, id: int) -> Iterator[Json]:
        self._last_said = text
        yield self.message(text, id)

    def _reply(self, reply: ev.LlmResp) -> Iterator[Json]:
        self._cost += reply.usage.cost or 0
        if request := self._requests.pop(reply.req, None):
            said, has_thought = self._streamed.get(reply.req, ("", False))
            rest = reply.content[len(said) :] if reply.content.startswith(said) else ""
            yield from self._piece(reply.req, rest, "" if has_thought or said else reply.thinking)
            self._last_said = reply.content
        yield from self._announce(reply.calls, self._helpers.get(reply.ctx, ""))
        if request and request.num_ctx:
            used = (reply.usage.prompt_tokens or request.tokens) + reply.usage.output_tokens
            cost = {"cost": {"amount": self._cost, "currency": "USD"}} if self._cost else {}
            yield {"sessionUpdate": "usage_update", "used": used, "size": request.num_ctx, **cost}

    def _announce(self, calls: list[ev.Call], caller: str) -> Iterator[Json]:
        for call in calls:
            if call.id not in self.calls:
                self.calls[call.id] = EditorCall(call, self._folder, caller)
                yield {"sessionUpdate": "tool_call", **self.calls[call.id].announcement()}

    def _changed(self, event: ev.FilesChanged) -> Iterator[Json]:
        if event.call in self.calls:
            self.calls[event.call].changes.append(event)
        elif not event.minor and (content := changed_files(event, self._folder)):
            own = {"toolCallId": f"changes-{event.seq}", "title": "Files changed", "kind": "edit"}
            yield {"sessionUpdate": "tool_call", **own, "status": "completed", "content": content}

    def _notice(self, text: str, seq: int, *, is_mild: bool) -> Json:
        if not self._takes_notices:
            return self.message(text, f"note-{seq}", "agent_thought_chunk")
        title, _, rest = text.partition("\n")
        more = {"description": rest} if rest else {}
        severity = "info" if is_mild else "warning"
        return {"sessionUpdate": "notice", "severity": severity, "title": title, **more}


def call_update(fields: Json) -> Json:
    return {"sessionUpdate": "tool_call_update", **fields}


def _step(item: object) -> Json:
    fields = item if isinstance(item, dict) else {"text": item}
    status = _TODO_STATUSES.get(str(fields.get("status")), "pending")
    return {"content": str(fields.get("text")), "priority": "medium", "status": status}
