"""Anthropic's Messages API."""

import re
from base64 import b64encode
from contextlib import suppress
from typing import Any, ClassVar

from msgspec import Raw
from msgspec.json import encode
from msgspec.structs import replace

from nodwyn.log.events import Block, Call, Shape, ToolSpec, Usage
from nodwyn.models.protocols.addresses import api_endpoint
from nodwyn.models.protocols.decoder import FILTERED, OVERFLOWED, BlockDecoder, Reply, Text, word
from nodwyn.models.protocols.failures import Advice, Failures
from nodwyn.models.protocols.protocol import (
    ANY_TOOL,
    ENCODER,
    NO_TOOL,
    Adjustment,
    OptionPaths,
    Settings,
    ShownMessage,
    ShownRequest,
    Wire,
    WireProtocol,
    given,
    names,
    without,
    without_named,
)
from nodwyn.models.protocols.values import count, dig, listed, parse, text_in
from nodwyn.window.messages import AssistantMessage, Image, Result, UserMessage

# The API wants a cap on every reply. These apply without max_output.
USUAL_OUTPUT_TOKENS = 64000
UNLISTED_OUTPUT_TOKENS = 32000

LOOKBACK_BLOCKS = 20  # how far before a cache mark the server looks for an earlier one
_MARK = {"cache_control": {"type": "ephemeral"}}
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384}  # of thinking tokens; else the most
_LEAST_BUDGET = 1024
_OPTIONAL = {
    "tool_choice": "tool_choice",
    "temperature": "temperature",
    "stop_sequences": "stop_sequences",
    "cache_control": "cache_control",
    "output_config.effort": "effort",
    "output_config.format": "format|schema",
    "output_config": "output_config",
    "thinking": "thinking",
}
_STOPS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "pause_turn": "length",  # it has more to say
    "refusal": FILTERED,
    "model_context_window_exceeded": OVERFLOWED,
}


class Anthropic(WireProtocol):
    advice = Advice("it is the part before /v1/messages")
    # The later version adds nothing, refuses `temperature`, and is unknown to some gateways.
    headers: ClassVar[dict[str, str]] = {"anthropic-version": "2023-06-01"}
    option_paths: ClassVar[OptionPaths] = {
        "temperature": ("temperature",),
        "stop": ("stop_sequences",),
        "max_output": ("max_tokens",),
        "tool_choice": ("tool_choice",),
        "schema": ("output_config.format",),
        "effort": ("output_config.effort", "thinking"),
    }
    describes_always = True  # only its list says how a model thinks

    def shape(self, settings: Settings) -> Shape:
        cap = settings.max_output or _usual_cap(settings)
        thinking, effort = _thinking(settings, cap)
        schema = settings.schema and {"type": "json_schema", "schema": settings.schema}
        thinks = thinking is not None and thinking["type"] != "disabled"
        params = {
            "max_tokens": cap,
            "stream": settings.stream,
            **_MARK,  # here it marks the last block, wherever that is
            "thinking": thinking,
            "output_config": given({"effort": effort, "format": schema}) or None,
            "temperature": None if thinks else settings.temperature,
            "stop_sequences": settings.stop,
            "tool_choice": _tool_choice(settings.tool_choice),
        }
        url = _endpoint(settings.url, "/messages")
        return Shape(self.name, url, settings.model, ENCODER, given(params), (), dict(self.headers))

    def decoder(self, shape: Shape, failures: Failures) -> "_MessageDecoder":
        return _MessageDecoder(failures)

    def _models_url(self, url: str) -> str:
        return _endpoint(url, "/models")

    def _envelope(self, shape: Shape, system: str, tools: list[ToolSpec]) -> Wire:
        # With a mark of its own, the system prompt stays cached through a compaction.
        prompt = [{"type": "text", "text": system} | _mark(shape)] if system.strip() else None
        return given({"tools": list(map(_tool, tools)) or None, "system": prompt, "messages": []})

    def _user(self, shape: Shape, message: UserMessage) -> list[Wire]:
        content = [*map(_result, message.results), *_parts(message.text, message.images)]
        return [{"role": "user", "content": content or _parts("(empty)", [])}]

    def _last(self, shape: Shape, message: UserMessage) -> list[Wire]:
        """Many calls and results put the last mark out of the next one's reach. One more, halfway
        between them, finds it."""
        (wire,) = self._user(shape, message)
        if 2 * len(message.results) + 4 > LOOKBACK_BLOCKS:  # with thinking and texts
            wire["content"][0] |= _mark(shape)
        return [wire]

    def _assistant(self, shape: Shape, message: AssistantMessage) -> list[Wire]:
        calls = ({"id": c.id, "name": c.name, "input": Raw(c.args)} for c in message.calls)
        if message.blocks:
            content = [b.wire | next(calls) if b.kind == "call" else b.wire for b in message.blocks]
        else:
            content = _parts(message.text, []) + [{"type": "tool_use"} | call for call in calls]
        return [{"role": "assistant", "content": content}]

    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None:
        params, cap = shape.params, shape.params["max_tokens"]
        most = re.search(r"max_tokens: [0-9]+ > ([1-9][0-9]{0,8})", complaint)
        if most and int(most[1]) < cap:
            lower = params | {"max_tokens": int(most[1])}
            if budget := dig(params, "thinking", "budget_tokens"):
                lower["thinking"] = _budgeted(budget, int(most[1]))
            return replace(shape, params=given(lower)), f"{shape.model} writes {most[1]} at most."
        effort = dig(params, "output_config", "effort")
        if (
            effort
            and dig(params, "thinking", "type") == "adaptive"
            and names(complaint, "adaptive")
        ):
            older = without(shape, "output_config.effort")[0].params
            older["thinking"] = _budgeted(_BUDGETS.get(effort, cap), cap)
            return replace(shape, params=given(older)), f"{shape.model} thinks only on a budget."
        return without_named(shape, complaint, _OPTIONAL)

    def _show(self, body: Wire) -> ShownRequest:
        tools = [
            ToolSpec(tool["name"], tool["description"], tool["input_schema"])
            for tool in body.pop("tools", [])
        ]
        shown = [ShownMessage("system", block["text"]) for block in body.pop("system", [])]
        for message in body.pop("messages"):
            shown += [_shown(message["role"], block) for block in message["content"]]
        return ShownRequest(body, tools, shown)


def _endpoint(url: str, path: str) -> str:
    """People give the address with its /v1 or, as Anthropic's own clients take it, without."""
    return api_endpoint(url, "").removesuffix("/v1") + "/v1" + path


def _usual_cap(settings: Settings) -> int:
    cap = min(settings.output_limit or UNLISTED_OUTPUT_TOKENS, USUAL_OUTPUT_TOKENS)
    return min(cap, max(settings.num_ctx // 4, 1)) if settings.num_ctx else cap


def _thinking(settings: Settings, cap: int) -> tuple[Wire | None, str | None]:
    """The body's `thinking` and `effort`."""
    effort, modes = settings.effort, settings.thinking_modes
    if effort in ("none", "off"):
        if modes is None or "disabled" in modes:
            return {"type": "disabled"}, None
        effort = "low"  # the least that this model allows
    effort = "low" if effort == "minimal" else effort
    if "adaptive" in modes if modes is not None else effort:
        # Some models write their progress notes as thinking, which is not shown unless asked for.
        return {"type": "adaptive", "display": "summarized"}, None if effort == "on" else effort
    if effort and modes and "enabled" in modes:
        return _budgeted(_BUDGETS.get(effort, cap), cap), None
    return None, None


def _budgeted(tokens: int, cap: int) -> Wire | None:
    """The cap includes thinking, so half of it is left for the reply."""
    budget = min(tokens, cap // 2)
    return {"type": "enabled", "budget_tokens": budget} if budget >= _LEAST_BUDGET else None


def _tool_choice(choice: str | None) -> Wire | None:
    if choice in (ANY_TOOL, NO_TOOL):
        return {"type": "any" if choice == ANY_TOOL else "none"}
    return {"type": "tool", "name": choice} if choice else None


def _mark(shape: Shape) -> Wire:
    return _MARK if "cache_control" in shape.params else {}


def _tool(spec: ToolSpec) -> Wire:
    schema = {"type": "object"} | spec.parameters
    return {"name": spec.name, "description": spec.description, "input_schema": schema}


def _parts(text: str, images: list[Image]) -> list[Wire]:
    parts: list[Wire] = [{"type": "text", "text": text}] if text.strip() else []
    for image in images:
        data = b64encode(image.data).decode()
        source = {"type": "base64", "media_type": image.media_type, "data": data}
        parts.append({"type": "image", "source": source})
    return parts


def _result(result: Result) -> Wire:
    text = result.text if result.text.strip() else "(no output)"
    content = _parts(text, result.images) if result.images else text
    wire = {"type": "tool_result", "tool_use_id": result.call_id, "content": content}
    return wire | {"is_error": True} if result.failed else wire


def _shown(role: str, block: Wire) -> ShownMessage:
    match kind := block.pop("type"):
        case "text":
            return ShownMessage(role, block.pop("text"), [], block)
        case "tool_use":
            call = block.pop("name"), encode(block.pop("input")).decode()
            return ShownMessage(role, "", [call], block)
        case "tool_result":
            content = block.pop("content")
            if isinstance(content, list):
                content = "\n".join(part.get("text", "[image]") for part in content)
            return ShownMessage("tool", content, [], block)
        case "thinking" | "redacted_thinking":
            return ShownMessage("reasoning", block.pop("thinking", ""), [], block)
    return ShownMessage(role, f"[{kind}]")


class _Draft:
    """A block whose pieces are still arriving."""

    def __init__(self, start: Wire) -> None:
        self.start = start
        self.type = text_in(start, "type")
        self.texts: dict[str, Text] = {}  # by the name of the delta's field

    def text(self, field: str) -> str:
        return self.texts[field].whole() if field in self.texts else ""


class _MessageDecoder(BlockDecoder):
    def __init__(self, failures: Failures) -> None:
        super().__init__(failures)
        self._drafts: list[_Draft] = []
        self._by_index: dict[int, _Draft] = {}
        self._usage: Wire = {}
        self._stop_details: Any = None

    def _absorb_event(self, kind: str, event: Wire) -> None:
        match kind:
            case "content_block_delta":
                if draft := self._by_index.get(count(event.get("index"))):
                    self._extend(draft, event.get("delta"))
            case "content_block_start":
                self._by_index[count(event.get("index"))] = self._begin(event.get("content_block"))
            case "message_start":
                self._absorb_message(event.get("message"))
            case "message_delta":
                self._absorb_end(event.get("delta"), event.get("usage"))
            case "message_stop":
                self.done, self.ended = self.done or "stop", True
            case "message":
                self._absorb_message(event)
                self.done, self.ended = self.done or "stop", True

    def _absorb_message(self, message: Any) -> None:
        self._understood = True
        for block in listed(dig(message, "content")):
            self._begin(block)
        self._absorb_end(message, dig(message, "usage"))

    def _absorb_end(self, message: Any, usage: Any) -> None:
        if isinstance(usage, dict):  # running totals, in which a null changes nothing
            self._usage |= given(usage)
        reason = text_in(message, "stop_reason")
        if reason == "schema_enforcement_failed":
            what = "could not make the model's reply fit its schema."
            raise self._failures.error(what, kind="slip", retryable=True)
        if reason:
            self.done, self._stop_details = _STOPS.get(reason, reason), dig(message, "stop_details")

    def _begin(self, start: Any) -> _Draft:
        self._drafts.append(draft := _Draft(self._kept(start, len(self._drafts))))
        self._extend(draft, draft.start)
        return draft

    def _extend(self, draft: _Draft, delta: Any) -> None:
        for field in ("text", "thinking", "signature", "partial_json"):
            if piece := text_in(delta, field):
                if field not in draft.texts:
                    draft.texts[field] = Text()
                    self._part_from_earlier(draft, field)
                draft.texts[field].pieces.append(piece)
                if field in ("text", "thinking"):
                    self._write(self.content if field == "text" else self.thinking, piece)
                else:
                    self.progress += len(piece)

    def _part_from_earlier(self, draft: _Draft, field: str) -> None:
        """Neighbouring text blocks are one text, which may be cut in mid-sentence."""
        if field == "thinking" and self.thinking.pieces:
            self._write(self.thinking, "\n\n")
        before = self._drafts[self._drafts.index(draft) - 1]
        if field == "text" and self.content.pieces and before.type != "text":
            self._write(self.content, "\n\n")

    def _complete(self, reply: Reply) -> None:
        for draft in self._drafts:
            if block := self._block(draft, reply):
                reply.blocks.append(block)
        usage = self._usage
        read = count(usage.get("cache_read_input_tokens"))
        written = count(usage.get("cache_creation_input_tokens"))
        prompt = count(usage.get("input_tokens")) + read + written
        reply.usage = Usage(prompt, count(usage.get("output_tokens")), read, None, written)
        details = self._stop_details
        reply.why_cut = word(text_in(details, "explanation") or text_in(details, "category"))

    def _block(self, draft: _Draft, reply: Reply) -> Block | None:
        wire = given(draft.start)
        wire |= {field: draft.text(field) for field in draft.texts if field != "partial_json"}
        args = draft.text("partial_json").strip()
        if draft.type == "tool_use":
            args = args or self._arguments(wire.get("input")) or "{}"
            if self.done == "length" and draft is self._drafts[-1]:
                args = args.removesuffix("}")  # the server closes what the model did not finish
            name = word(text_in(wire, "name")) or "unnamed"
            reply.calls.append(Call(word(text_in(wire, "id")), name, args))
            return Block("call", wire | {"id": None, "name": None, "input": None})
        if draft.type in ("thinking", "redacted_thinking"):
            return Block("reasoning", wire)
        if draft.type == "text":  # a blank one is refused in a request
            return Block("text", wire) if draft.text("text").strip() else None
        with suppress(ValueError):
            wire["input"] = self._storable(parse(args.encode()))
        return Block("other", wire) if draft.type else None
