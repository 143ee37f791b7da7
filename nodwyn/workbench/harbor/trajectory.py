"""A session's events in Harbor's Agent Trajectory Interchange Format (ATIF).

The steps are in the order of the log, a helper's among the others; each names its context.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from nodwyn.log import events as ev

Json = dict[str, Any]


class Trajectory:
    def __init__(self, events: Iterable[ev.Event]) -> None:
        self._id = ""
        self._model: str | None = None
        self._steps: list[Json] = []
        self._usages: list[ev.Usage] = []
        self._models: dict[int, str] = {}  # by the seq of a request
        self._replies: dict[int, Json] = {}  # by the seq of a reply
        self._callers: dict[str, Json] = {}  # the step that made each call
        self._end: ev.TurnEnd | None = None
        for event in events:
            self._add(event)

    def as_json(self, version: str) -> Json:
        totals = {f"total_{key}": value for key, value in _metrics(self._usages).items()}
        end = self._end or ev.TurnEnd("crashed")
        return {
            "schema_version": "ATIF-v1.7",
            "session_id": self._id,
            "agent": {"name": "nodwyn", "version": version, "model_name": self._model},
            "steps": self._steps,
            "final_metrics": {**totals, "total_steps": len(self._steps)},
            "extra": {"outcome": end.outcome, "error": end.error, "error_kind": end.error_kind},
        }

    def _add(self, event: ev.Event) -> None:
        match event:
            case ev.SessionStart():
                self._id, self._model = event.id, event.model.model if event.model else None
            case ev.SessionPrompt():
                self._step(event, "system", event.system)
            case ev.ContextNarrow(system=str(system)):
                self._step(event, "system", system)["extra"]["context"] = event.seq
            case ev.UserMsg():
                self._step(event, "user", event.text)
            case ev.HarnessMsg():
                self._step(event, "system", event.text)["extra"]["origin"] = event.origin
            case ev.LlmReq():
                self._models[event.seq] = event.shape.model
            case ev.LlmError(usage=ev.Usage() as usage):  # it was cut off, and paid for
                self._usages.append(usage)
            case ev.LlmResp():
                self._usages.append(event.usage)
                step = self._replies[event.seq] = self._step(event, "agent", "")
                step |= {"model_name": self._models[event.req], "metrics": _metrics([event.usage])}
                self._fill(step, event.content, event.thinking, event.calls)
            case ev.LlmRevised():
                step = self._replies[event.reply]
                step["extra"].setdefault("as_written", step["message"])
                self._fill(step, event.content, event.thinking, event.calls)
            case ev.ToolCall():
                step = self._step(event, "agent", "")
                step["llm_call_count"] = 0  # the strategy's own call
                self._fill(step, "", "", [event.call])
            case ev.ToolResult() if event.call in self._callers:
                extra = {"status": event.status, "exit": event.exit}
                result = {"source_call_id": event.call, "content": event.text, "extra": extra}
                step = self._callers.pop(event.call)
                step.setdefault("observation", {"results": []})["results"].append(result)
            case ev.TurnEnd():
                self._end = event

    def _step(self, event: ev.Event, source: str, message: str) -> Json:
        self._steps.append(
            step := {
                "step_id": len(self._steps) + 1,
                "timestamp": datetime.fromtimestamp(event.ts, UTC).isoformat(),
                "source": source,
                "message": message,
                "extra": {"seq": event.seq, "context": event.ctx},
            }
        )
        return step

    def _fill(self, step: Json, text: str, thinking: str, calls: list[ev.Call]) -> None:
        for made in step.get("tool_calls") or ():  # a revised reply no longer makes these
            self._callers.pop(made["tool_call_id"], None)
        made = [
            {"tool_call_id": call.id, "function_name": call.name, "arguments": _arguments(call)}
            for call in calls
        ]
        step |= {"message": text, "reasoning_content": thinking or None, "tool_calls": made or None}
        self._callers |= {call.id: step for call in calls}


def _arguments(call: ev.Call) -> Json:
    try:
        return msgspec.json.decode(call.args, type=Json)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {"unparsed": call.args}


def _metrics(usages: list[ev.Usage]) -> Json:
    """A cost is given only if all of it is known."""
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return {
        "prompt_tokens": sum(usage.prompt_tokens for usage in usages),
        "completion_tokens": sum(usage.output_tokens for usage in usages),
        "cached_tokens": sum(usage.cached_tokens for usage in usages),
        "cost_usd": sum(costs) if len(costs) == len(usages) else None,
    }
