"""Requests to a chat-completions server. Only what was asked for is sent."""

import re
from typing import Any, ClassVar

from msgspec.structs import replace

from nodwyn.log.events import Shape
from nodwyn.models.protocols.addresses import api_endpoint, host_in
from nodwyn.models.protocols.chat_completions_reply import CompletionDecoder
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.protocols.failures import Advice, Failures
from nodwyn.models.protocols.protocol import (
    ANY_TOOL,
    ENCODER,
    NO_TOOL,
    Adjustment,
    OptionPaths,
    Settings,
    Wire,
    given,
    names,
    without,
    without_named,
)
from nodwyn.models.protocols.role_messages import RoleMessages
from nodwyn.models.protocols.schemas import reply_format
from nodwyn.models.protocols.values import listed, text_in
from nodwyn.window.messages import AssistantMessage, Image, Result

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
_WORDS = {
    "reasoning": "effort",  # it is also a plain word, as in "not supported with reasoning models"
    "response_format": "response_format|json_schema",
}
_NEEDS_RESPONSES = r"v1/responses|responses (api|endpoint)"
_USE_RESPONSES = 'In config.toml, change this server\'s line to provider = "responses".'
_ANTHROPIC_WARNING = (
    "Anthropic caches no prompt and returns no thinking at this endpoint, so a session costs "
    'several times more. In config.toml, change this server\'s line to provider = "anthropic".'
)


class ChatCompletions(RoleMessages):
    advice = Advice(  # `init` shows this too, when no file names the server yet
        "it is the API's root, and usually ends in /v1",
        lasting={_NEEDS_RESPONSES: 'Set provider = "responses" for this server.'},
    )
    option_paths: ClassVar[OptionPaths] = {
        "temperature": ("temperature",),
        "seed": ("seed", "random_seed"),
        "stop": ("stop",),
        "max_output": ("max_tokens", "max_completion_tokens"),
        "tool_choice": ("tool_choice",),
        "schema": ("response_format",),
        "effort": ("reasoning_effort", "reasoning"),
    }

    def shape(self, settings: Settings) -> Shape:
        host, choice = host_in(settings.url), settings.tool_choice
        mistral, router = host.endswith(".mistral.ai"), host == "openrouter.ai"
        openai = host.endswith((".openai.com", ".openai.azure.com"))
        is_named = choice not in (None, ANY_TOOL, NO_TOOL)
        params: Wire = {
            "stream": settings.stream,
            "stream_options": {"include_usage": True} if settings.stream and not mistral else None,
            "max_completion_tokens" if openai else "max_tokens": settings.max_output,
            "temperature": settings.temperature,
            "random_seed" if mistral else "seed": settings.seed,
            "stop": settings.stop,
            "tool_choice": {"type": "function", "function": {"name": choice}}
            if is_named
            else choice,
        }
        if settings.schema:
            schema = reply_format(settings.schema)
            params["response_format"] = {"type": "json_schema", "json_schema": schema}
        if settings.effort and router:
            params["reasoning"] = {"effort": settings.effort}
        elif settings.effort:
            params["reasoning_effort"] = settings.effort
        if router:  # so that a conversation stays with the upstream that has it cached
            params["session_id"] = settings.cache_key
        if router and "anthropic/" in settings.model:  # these cache a prompt only on request
            params["cache_control"] = {"type": "ephemeral"}
        if host in ("api.z.ai", "open.bigmodel.cn") and settings.effort not in ("none", "off"):
            params["thinking"] = {"type": "enabled", "clear_thinking": False}  # keep it in history
        url, quirks = api_endpoint(settings.url, "/chat/completions"), _HOST_QUIRKS.get(host, ())
        return Shape(self.name, url, settings.model, ENCODER, given(params), quirks)

    def decoder(self, shape: Shape, failures: Failures) -> CompletionDecoder:
        is_anthropic = host_in(shape.url) == "api.anthropic.com"
        return CompletionDecoder(failures, _ANTHROPIC_WARNING if is_anthropic else None)

    def is_bound(self, reply: Reply) -> bool:
        """A gateway passes on other vendors' blocks. Gemini's hold after any history."""
        return any(
            (block.get("signature") or block.get("data"))
            and "gemini" not in text_in(block, "format")
            for block in listed(reply.opaque.get("reasoning_details"))
        )

    def _models_url(self, url: str) -> str:
        return api_endpoint(url, "/models")

    def _result(self, result: Result) -> Wire:
        return {"role": "tool", "tool_call_id": result.call_id, "content": result.text}

    def _said(self, text: str, images: list[Image]) -> Wire:
        parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
        return {
            "role": "user",
            "content": [{"type": "text", "text": text}, *parts] if parts else text,
        }

    def _assistant(self, shape: Shape, message: AssistantMessage) -> list[Wire]:
        return [_assistant(message, shape.quirks)]

    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None:
        needs_responses = re.search(_NEEDS_RESPONSES, complaint.lower())
        if needs_responses and shape.params.get("reasoning_effort"):
            return None  # to go on without the effort that was asked for would be no cure
        for quirk, params, outcome in _remedies(shape, complaint):
            if quirk not in shape.quirks:
                adjusted = replace(shape, params=params, quirks=(*shape.quirks, quirk))
                advice = f" {_USE_RESPONSES}" if needs_responses else ""
                return adjusted, f"{shape.model} {outcome}.{advice}"
        words = {key: _WORDS.get(key, key) for key in shape.params if key != "stream"}
        return without_named(shape, complaint, words)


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


def _assistant(message: AssistantMessage, quirks: tuple[str, ...]) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": "assistant", "content": message.text or None}
    if NO_REASONING not in quirks:
        if message.thinking and message.thinking_field == "content":  # Mistral's parts
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": message.thinking}]}
            for block in message.blocks:  # its signature
                thought |= block.wire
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
