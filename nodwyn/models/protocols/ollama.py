"""Ollama's native chat API.

Left to itself, Ollama drops the start of a prompt that does not fit, and says nothing. So every
request turns that off, and no adjustment turns it on again.
"""

from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.json import encode

from nodwyn.log.events import Call, Shape, Usage
from nodwyn.models.protocols.adapter import (
    ENCODER,
    Adapter,
    Adjustment,
    Settings,
    given,
    names,
    without,
)
from nodwyn.models.protocols.addresses import native_endpoint
from nodwyn.models.protocols.decoder import Decoder, Reply, word
from nodwyn.models.protocols.failures import Failures
from nodwyn.models.protocols.framing import Lines
from nodwyn.models.protocols.schemas import flattened
from nodwyn.models.protocols.values import count
from nodwyn.text import well_formed
from nodwyn.window.messages import Message, ToolMessage, UserMessage

_THINK = {"none": False, "off": False, "on": True, "minimal": "low", "xhigh": "max"}


class Ollama(Adapter):
    def shape(self, settings: Settings) -> Shape:
        options = {
            "num_ctx": settings.num_ctx,
            "num_predict": settings.max_output,
            "temperature": settings.temperature,
            "seed": settings.seed,
        }
        params = {
            "stream": settings.stream,
            "truncate": False,
            "shift": False,
            "options": given(options),
            "keep_alive": settings.keep_alive,
            "think": _THINK.get(settings.effort, settings.effort) if settings.effort else None,
        }
        url = native_endpoint(settings.url, "/api/chat")
        return Shape("ollama", url, settings.model, ENCODER, given(params))

    def message(self, shape: Shape, message: Message) -> bytes:
        wire: dict[str, Any] = {"role": "assistant", "content": message.text}
        if isinstance(message, ToolMessage):
            wire |= {"role": "tool", "tool_name": message.name, "tool_call_id": message.call_id}
        elif isinstance(message, UserMessage):
            wire["role"] = "user"
            if message.images:
                wire["images"] = [image.data for image in message.images]  # written as base64
        else:
            if message.thinking:
                wire["thinking"] = message.thinking
            if message.calls:
                wire["tool_calls"] = [
                    {"id": c.id, "function": {"index": n, "name": c.name, "arguments": Raw(c.args)}}
                    for n, c in enumerate(message.calls)
                ]
        return encode(wire)

    def decoder(self, failures: Failures) -> Decoder:
        return _ChatDecoder(failures)

    def _schema(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return flattened(parameters)

    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None:
        if "think" in shape.params and names(complaint, "think(ing)?"):
            return without(shape, "think")
        return None


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(Struct):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: Any = None
    eval_count: Any = None
    error: Any = None


_LINES = msgspec.json.Decoder(_Line)


class _ChatDecoder(Decoder):
    def __init__(self, failures: Failures) -> None:
        super().__init__(failures, _LINES)
        self._calls: list[Call] = []
        self._usage = Usage()

    def _framing_for(self, first_byte: bytes) -> Lines:
        return Lines()

    def _absorb(self, line: _Line) -> None:
        if line.error:
            raise self._failures.reported(line.error)
        if (message := line.message) is not None:
            self._understood = True
            if message.thinking:
                self._write(self.thinking, message.thinking)
            if message.content:
                self._write(self.content, message.content)
            for call in message.tool_calls or ():
                arguments = well_formed(self._arguments(call.function.arguments)) or "{}"
                name = word(call.function.name or "unnamed")
                self._calls.append(Call(word(call.id or ""), name, arguments))
                self._count_call(len(self._calls))
                self.progress += len(arguments)
        if line.done:
            self.done, self.ended = line.done_reason or "stop", True
            self._usage = Usage(count(line.prompt_eval_count), count(line.eval_count))

    def _complete(self, reply: Reply) -> None:
        reply.thinking_field = "thinking" if reply.thinking else None
        reply.calls, reply.usage = self._calls, self._usage
