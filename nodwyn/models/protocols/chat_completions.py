"""Requests to a chat-completions server. Only what was asked for is sent."""

import re
from base64 import b64encode
from typing import Any
from urllib.parse import urlsplit

from msgspec.json import encode
from msgspec.structs import replace

from nodwyn.log.events import Shape
from nodwyn.models.protocols.adapter import (
    ENCODER,
    Adapter,
    Adjustment,
    Settings,
    given,
    names,
    without,
)
from nodwyn.models.protocols.addresses import openai_endpoint
from nodwyn.models.protocols.chat_completions_reply import CompletionDecoder
from nodwyn.models.protocols.failures import Failures
from nodwyn.window.messages import AssistantMessage, Message, ToolMessage, UserMessage

# Quirks, as logs hold them.
NO_REASONING = "no-reasoning"  # the server refuses its own reasoning back
BLANK_REASONING = "blank-reasoning"  # it wants reasoning with every call, another model's too
BLANK_SIGNATURE = "blank-signature"  # likewise a thought signature
RENAMED_CAP = "renamed-cap"
NO_EFFORT = "no-effort"

_HOST_QUIRKS = {
    "api.deepseek.com": (BLANK_REASONING,),
    "generativelanguage.googleapis.com": (BLANK_SIGNATURE,),
}
_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNKNOWN = r"(?i)unsupported|not (supported|permitted|allowed)|unknown|unrecognized|unexpected"


class OpenAI(Adapter):
    def shape(self, settings: Settings) -> Shape:
        host = urlsplit(settings.url).hostname or ""
        mistral, router = host.endswith(".mistral.ai"), host == "openrouter.ai"
        openai = host.endswith((".openai.com", ".openai.azure.com"))
        params: dict[str, Any] = {
            "stream": settings.stream,
            "stream_options": {"include_usage": True} if settings.stream and not mistral else None,
            "max_completion_tokens" if openai else "max_tokens": settings.max_output,
            "temperature": settings.temperature,
            "random_seed" if mistral else "seed": settings.seed,
        }
        if settings.effort and router:
            params["reasoning"] = {"effort": settings.effort}
        elif settings.effort:
            params["reasoning_effort"] = settings.effort
        if router and "anthropic/" in settings.model:  # these cache a prompt only on request
            params["cache_control"] = {"type": "ephemeral"}
        url, quirks = openai_endpoint(settings.url), _HOST_QUIRKS.get(host, ())
        return Shape("openai", url, settings.model, ENCODER, given(params), quirks)

    def message(self, shape: Shape, message: Message) -> bytes:
        if isinstance(message, ToolMessage):
            return encode(
                {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
            )
        if isinstance(message, UserMessage):
            return encode({"role": "user", "content": _user_content(message)})
        return encode(_assistant(message, shape.quirks))

    def decoder(self, failures: Failures) -> CompletionDecoder:
        return CompletionDecoder(failures)

    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None:
        for quirk, params, outcome in _remedies(shape, complaint):
            if quirk not in shape.quirks:
                adjusted = replace(shape, params=params, quirks=(*shape.quirks, quirk))
                return adjusted, f"{shape.model} {outcome}."
        for key in shape.params:
            # "reasoning" is also a plain word, as in "not supported with reasoning models".
            if key != "stream" and names(complaint, "effort" if key == "reasoning" else key):
                return without(shape, key)
        if shape.params.get("stream") and names(complaint, "stream"):
            whole = without(shape, "stream_options")[0].params | {"stream": False}
            return replace(shape, params=whole), f"{shape.model} refused to stream its replies."
        return None


def _remedies(shape: Shape, complaint: str) -> list[tuple[str, dict[str, Any], str]]:
    """Changes, each tried once, that keep more of the request than dropping a key would."""
    params, unknown = shape.params, re.search(_UNKNOWN, complaint)
    found = []
    for cap, other in _OTHER_CAP.items():
        if cap in params and names(complaint, cap) and unknown:
            renamed = without(shape, cap)[0].params | {other: params[cap]}
            found.append((RENAMED_CAP, renamed, f"refused {cap}, so {other} is sent"))
    if names(complaint, "reasoning_effort") and names(complaint, "tools") and "none" in complaint:
        effortless = params | {"reasoning_effort": "none"}
        found.append((NO_EFFORT, effortless, 'takes tools only with the effort "none"'))
    if "thought_signature" in complaint:
        found.append((BLANK_SIGNATURE, params, "wants signed calls, so a stand-in is sent"))
    if unknown and re.search(r"reasoning_(content|details)|['\"`.]reasoning\b", complaint):
        found.append((NO_REASONING, params, "refused its earlier reasoning, so it is left out"))
    elif "reasoning_content" in complaint:
        found.append((BLANK_REASONING, params, "wants reasoning with each call; a blank is sent"))
    return found


def _user_content(message: UserMessage) -> str | list[dict[str, Any]]:
    if not message.images:
        return message.text
    parts: list[dict[str, Any]] = [{"type": "text", "text": message.text}] if message.text else []
    for image in message.images:
        url = f"data:{image.media_type};base64,{b64encode(image.data).decode()}"
        parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts


def _assistant(message: AssistantMessage, quirks: tuple[str, ...]) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": "assistant", "content": message.text or None}
    if NO_REASONING not in quirks:
        if message.thinking and message.thinking_field == "content":  # Mistral's parts
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": message.thinking}]}
            said = [{"type": "text", "text": message.text}] if message.text else []
            wire["content"] = [thought, *said]
        elif message.thinking and message.thinking_field:
            wire[message.thinking_field] = message.thinking
        if BLANK_REASONING in quirks:
            wire.setdefault("reasoning_content", " ")
        wire |= message.opaque
    if message.calls:
        calls: list[dict[str, Any]] = []
        wire["tool_calls"] = calls
        for call in message.calls:
            function = {"name": call.name, "arguments": call.args}
            calls.append({"id": call.id, "type": "function", "function": function})
            if call.extra is not None:
                calls[-1]["extra_content"] = call.extra
        if BLANK_SIGNATURE in quirks:
            calls[0].setdefault("extra_content", _SIGNATURE)
    return wire
