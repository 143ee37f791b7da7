"""OpenAI's Responses API. Each request holds the whole history, and the server stores none."""

from typing import Any, ClassVar

from nodwyn.log.events import Block, Call, Shape, ToolSpec, Usage
from nodwyn.models.protocols.addresses import api_endpoint
from nodwyn.models.protocols.decoder import FILTERED, BlockDecoder, Reply, Text, word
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
    without_named,
)
from nodwyn.models.protocols.schemas import reply_format
from nodwyn.models.protocols.values import amount, count, dig, listed, text_in
from nodwyn.window.messages import AssistantMessage, Image, UserMessage

LEAST_OUTPUT_TOKENS = 16  # a lower cap is refused
USUAL_EFFORT = "medium"  # left unset, some models do not reason at all

_EFFORTS = {"off": "none", "on": USUAL_EFFORT}
_OPTIONAL = {
    "temperature": "temperature",
    "reasoning.summary": "summary|summaries",
    "reasoning.effort": "effort",
    "reasoning": "['\"`(]reasoning['\"`)]",
    **{key: key for key in ("include", "prompt_cache_key", "max_output_tokens", "tool_choice")},
    "text": "text.format|response_format|schema",
}
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_THINKING_DELTAS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ENDS = ("response.completed", "response.incomplete", "response.failed")


class Responses(WireProtocol):
    advice = Advice(
        "it is the API's root, and usually ends in /v1. A server that has only chat completions "
        'needs provider = "openai"'
    )
    option_paths: ClassVar[OptionPaths] = {
        "temperature": ("temperature",),
        "max_output": ("max_output_tokens",),
        "tool_choice": ("tool_choice",),
        "schema": ("text.format",),
        "effort": ("reasoning.effort",),
    }

    def shape(self, settings: Settings) -> Shape:
        effort, choice = settings.effort or USUAL_EFFORT, settings.tool_choice
        is_named = choice not in (None, ANY_TOOL, NO_TOOL)
        params = {
            "stream": settings.stream,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "reasoning": {"effort": _EFFORTS.get(effort, effort), "summary": "auto"},
            "prompt_cache_key": settings.cache_key,
            "temperature": settings.temperature,
            "tool_choice": {"type": "function", "name": choice} if is_named else choice,
        }
        if settings.max_output:
            params["max_output_tokens"] = max(settings.max_output, LEAST_OUTPUT_TOKENS)
        if settings.schema:
            params["text"] = {"format": {"type": "json_schema", **reply_format(settings.schema)}}
        url = api_endpoint(settings.url, "/responses")
        return Shape(self.name, url, settings.model, ENCODER, given(params))

    def decoder(self, shape: Shape, failures: Failures) -> "_ResponseDecoder":
        return _ResponseDecoder(failures, shape.params.get("max_output_tokens"))

    def _models_url(self, url: str) -> str:
        return api_endpoint(url, "/models")

    def _envelope(self, shape: Shape, system: str, tools: list[ToolSpec]) -> Wire:
        specs = list(map(_tool, tools))
        return given({"tools": specs or None, "instructions": system or None, "input": []})

    def _user(self, shape: Shape, message: UserMessage) -> list[Wire]:
        items: list[Wire] = [
            {
                "type": "function_call_output",
                "call_id": result.call_id,
                "output": _parts(result.text, result.images) if result.images else result.text,
            }
            for result in message.results
        ]
        if content := _parts(message.text, message.images):
            items.append({"type": "message", "role": "user", "content": content})
        return items

    def _assistant(self, shape: Shape, message: AssistantMessage) -> list[Wire]:
        calls = ({"call_id": c.id, "name": c.name, "arguments": c.args} for c in message.calls)
        if not message.blocks:
            said = [_said(message.text)] if message.text else []
            return said + [{"type": "function_call"} | call for call in calls]
        items = [b.wire | next(calls) if b.kind == "call" else b.wire for b in message.blocks]
        return list(map(_detached, items)) if message.lost_reasoning else items

    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None:
        return without_named(shape, complaint, _OPTIONAL)

    def _show(self, body: Wire) -> ShownRequest:
        tools = [
            ToolSpec(tool["name"], tool["description"], tool["parameters"])
            for tool in body.pop("tools", [])
        ]
        system = (
            [ShownMessage("system", body.pop("instructions"))] if "instructions" in body else []
        )
        return ShownRequest(body, tools, system + [_shown(item) for item in body.pop("input")])


def _tool(spec: ToolSpec) -> Wire:
    # Left to choose, the server makes a schema strict, and the model fills in every argument.
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", **function, "strict": False}


def _parts(text: str, images: list[Image]) -> list[Wire]:
    parts: list[Wire] = [{"type": "input_text", "text": text}] if text else []
    return parts + [{"type": "input_image", "image_url": i.url, "detail": "auto"} for i in images]


def _said(text: str, phase: str | None = None) -> Wire:
    return given({"type": "message", "role": "assistant", "content": text, "phase": phase})


def _detached(item: Wire) -> Wire:
    """An item's id ties it to the reasoning before it, without which it would be refused."""
    if item.get("type") == "message":
        return _said(_text(item.get("content")), item.get("phase"))
    return given(item | {"id": None})


def _text(parts: Any, between: str = "") -> str:
    if isinstance(parts, str):
        return parts
    texts = (text_in(part, "text") or text_in(part, "refusal") for part in listed(parts))
    return between.join(filter(None, texts))


def _thought(item: Wire) -> str:
    return _text(item.get("summary"), "\n\n") or _text(item.get("content"), "\n\n")


def _shown(item: Wire) -> ShownMessage:
    kind = item.pop("type", "")
    if kind == "function_call":
        return ShownMessage("assistant", "", [(item.pop("name"), item.pop("arguments"))], item)
    if kind == "reasoning":
        return ShownMessage("reasoning", _thought(item), [], given(item | {"summary": None}))
    role, parts = item.pop("role", "tool"), item.pop("content", None) or item.pop("output", "")
    images = sum(dig(part, "type") == "input_image" for part in listed(parts))
    return ShownMessage(role, _text(parts) + "\n[image]" * images, [], item)


class _ResponseDecoder(BlockDecoder):
    """Deltas are only shown. The reply is made of the finished items."""

    def __init__(self, failures: Failures, cap: int | None) -> None:
        super().__init__(failures)
        self._cap = cap
        self._items: list[Wire] = []
        self._places: dict[Text, object] = {}  # where the last piece of each text belonged
        self._usage = Usage()

    def _absorb_event(self, kind: str, event: Wire) -> None:
        self._understood |= kind.startswith("response.")
        if kind in _TEXT_DELTAS:
            self._show(self.content, event)
        elif kind in _THINKING_DELTAS:
            self._show(self.thinking, event)
        elif kind == "response.output_item.done":
            self._items.append(self._kept(event.get("item"), len(self._items)))
        elif kind in _ENDS:
            self._absorb_end(event.get("response"), kind.removeprefix("response."))
        elif kind.endswith(".delta"):
            self.progress += len(text_in(event, "delta"))
        elif not kind and "output" in event:
            self._understood = True
            self._absorb_end(event, text_in(event, "status") or "completed")

    def _show(self, text: Text, event: Wire) -> None:
        if piece := text_in(event, "delta"):
            place = event.get("output_index"), event.get("summary_index")
            if self._places.get(text, place) != place:
                self._write(text, "\n\n")
            self._places[text] = place
            self._write(text, piece)

    def _absorb_end(self, response: Any, status: str) -> None:
        if status not in ("completed", "incomplete"):
            raise self._failures.reported(dig(response, "error") or f"the reply is {status}")
        if len(output := listed(dig(response, "output"))) > len(self._items):
            self._items = [self._kept(item, place) for place, item in enumerate(output)]
        self._usage = _usage(dig(response, "usage"))
        self.done, self.ended = "stop", True
        if dig(response, "incomplete_details", "reason") == "content_filter":
            self.done = FILTERED
        # Local servers call a reply completed though the cap has cut it.
        elif status == "incomplete" or (self._cap and self._usage.output_tokens >= self._cap):
            self.done = "length"
        for text, whole in zip((self.content, self.thinking), self._texts(), strict=True):
            if not text.pieces:
                self._write(text, whole)

    def _texts(self) -> tuple[str, str]:
        said = (_text(i.get("content")) for i in self._items if i.get("type") == "message")
        thought = (_thought(item) for item in self._items if item.get("type") == "reasoning")
        return "\n\n".join(filter(None, said)), "\n\n".join(filter(None, thought))

    def _complete(self, reply: Reply) -> None:
        reply.blocks = [block for item in self._items if (block := self._block(item, reply))]
        content, thinking = self._texts()
        if reply.content and not content:  # no item holds what was shown
            reply.blocks = []
        reply.content, reply.thinking = content or reply.content, thinking or reply.thinking
        reply.usage = self._usage

    def _block(self, item: Wire, reply: Reply) -> Block | None:
        wire, kind = given(item), text_in(item, "type")
        if kind == "function_call":
            # Cut off before its arguments, a call must not pass for one that takes none.
            args = self._arguments(item.get("arguments")) or "{" + "}" * (self.done != "length")
            name = word(text_in(item, "name")) or "unnamed"
            reply.calls.append(Call(word(text_in(item, "call_id")), name, args))
            return Block("call", wire | {"call_id": None, "name": None, "arguments": None})
        if kind == "reasoning":
            return Block("reasoning", wire)
        return Block("text" if kind == "message" else "other", wire) if kind else None


def _usage(usage: Any) -> Usage:
    prompt, details = count(dig(usage, "input_tokens")), dig(usage, "input_tokens_details")
    read = min(count(dig(details, "cached_tokens")), prompt)
    written = min(count(dig(details, "cache_write_tokens")), prompt - read)
    cost = amount(dig(usage, "cost"))  # from OpenRouter
    output = count(dig(usage, "output_tokens"))
    return Usage(prompt, output, read, None if cost is None else float(cost), written)
