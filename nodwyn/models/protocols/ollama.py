"""Ollama's native chat API.

Left to itself, Ollama drops the start of a prompt that does not fit, and says nothing. So every
request turns that off, and no adjustment turns it on again.
"""

import re
from contextlib import suppress
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct
from msgspec.json import encode

from nodwyn.errors import ModelError
from nodwyn.log.events import Call, Shape, Usage
from nodwyn.models.protocols.addresses import native_endpoint
from nodwyn.models.protocols.decoder import Decoder, Reply, word
from nodwyn.models.protocols.failures import Advice, Failures
from nodwyn.models.protocols.framing import Lines
from nodwyn.models.protocols.listings import Description, Lookup, OfferedModel, read_list
from nodwyn.models.protocols.protocol import (
    ENCODER,
    Adjustment,
    OptionPaths,
    Settings,
    Wire,
    given,
    names,
    without,
)
from nodwyn.models.protocols.role_messages import RoleMessages
from nodwyn.models.protocols.schemas import flattened
from nodwyn.models.protocols.values import count, dig, listed
from nodwyn.text import well_formed
from nodwyn.window.messages import AssistantMessage, Image, Result

USUAL_CONTEXT_TOKENS = 32768  # the trained size of a large model would not fit in memory
NO_CUTTING_SINCE = (0, 12, 6)  # the first Ollama that can be told not to cut a prompt

_THINK = {"none": False, "off": False, "on": True, "minimal": "low", "xhigh": "max"}
_TOO_OLD = "This Ollama cuts a long prompt without saying so; upgrade it to 0.12.6 or later."


class Ollama(RoleMessages):
    advice = Advice(
        'a server that is not Ollama needs provider = "openai"',
        "Run `ollama pull {model}`, or correct the model's id.",
    )
    option_paths: ClassVar[OptionPaths] = {
        "temperature": ("options.temperature",),
        "seed": ("options.seed",),
        "stop": ("options.stop",),
        "max_output": ("options.num_predict",),
        "schema": ("format",),
        "effort": ("think",),
    }
    describes_always = needs_context = True

    def shape(self, settings: Settings) -> Shape:
        options = {
            "num_ctx": settings.num_ctx,
            "num_predict": settings.max_output,
            "temperature": settings.temperature,
            "seed": settings.seed,
            "stop": settings.stop,
        }
        params = {
            "stream": settings.stream,
            "truncate": False,
            "shift": False,
            "options": given(options),
            "keep_alive": settings.keep_alive,
            "think": _THINK.get(settings.effort, settings.effort) if settings.effort else None,
            "format": settings.schema,
        }
        url = native_endpoint(settings.url, "/api/chat")
        return Shape(self.name, url, settings.model, ENCODER, given(params))

    def decoder(self, shape: Shape, failures: Failures) -> Decoder:
        return _ChatDecoder(failures)

    async def models(self, lookup: Lookup, url: str) -> list[OfferedModel]:
        listing = await read_list(lookup, self._models_url(url))
        if listing.maker == "llama.cpp":  # some builds imitate the list
            raise lookup.nonsense(self._models_url(url), "it is llama.cpp")
        return listing.models

    async def describe(self, lookup: Lookup, url: str, model: str) -> Description:
        shown = await lookup.get(native_endpoint(url, "/api/show"), encode({"model": model}))
        version = None
        with suppress(ModelError):
            version = await lookup.get(native_endpoint(url, "/api/version"))
        info, able = dig(shown, "model_info"), listed(dig(shown, "capabilities"))
        trained = count(dig(info, f"{dig(info, 'general.architecture')}.context_length"))
        preset = re.search(r"(?m)^num_ctx\s+([0-9]{1,9})\b", str(dig(shown, "parameters")))
        return Description(
            OfferedModel(model, trained or None, vision="vision" in able),
            state="installed",
            preset=(int(preset[1]) or None) if preset else None,
            takes_tools=not able or "tools" in able,
            cutting=_TOO_OLD if _is_too_old(str(dig(version, "version"))) else None,
        )

    def context(
        self, model: str, num_ctx: int | None, described: Description
    ) -> tuple[int, str | None]:
        trained = described.entry.num_ctx if described.entry else None
        wanted = num_ctx or described.preset or USUAL_CONTEXT_TOKENS
        context = min(wanted, trained or wanted)  # Ollama would lower it without notice
        if context == num_ctx:
            return context, None
        if num_ctx:
            why = f"its trained size, rather than the num_ctx of {wanted}"
        elif context == trained:
            why = "its trained size"
        else:
            source = "from its Modelfile" if described.preset else "the default"
            why = f"{source}; num_ctx sets another"
        return context, f"{model} is given a context of {context} tokens: {why}."

    def _models_url(self, url: str) -> str:
        return native_endpoint(url, "/api/tags")

    def _result(self, result: Result) -> Wire:
        ids = {"tool_name": result.name, "tool_call_id": result.call_id}
        return {"role": "tool", "content": result.text, **ids}

    def _said(self, text: str, images: list[Image]) -> Wire:
        data = [image.data for image in images]  # written as base64
        return given({"role": "user", "content": text, "images": data or None})

    def _assistant(self, shape: Shape, message: AssistantMessage) -> list[Wire]:
        calls = [
            {"id": c.id, "function": {"index": n, "name": c.name, "arguments": Raw(c.args)}}
            for n, c in enumerate(message.calls)
        ]
        more = {"thinking": message.thinking or None, "tool_calls": calls or None}
        return [{"role": "assistant", "content": message.text, **given(more)}]

    def _schema(self, parameters: Wire) -> Wire:
        return flattened(parameters)

    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None:
        if "think" in shape.params and names(complaint, "think(ing)?"):
            return without(shape, "think")
        return None

    def _within_credit(self, shape: Shape, complaint: str) -> None:
        """No Ollama asks for credit by the token."""


def _is_too_old(version: str) -> bool:
    found = re.match(r"([0-9]{1,6})\.([0-9]{1,6})\.([0-9]{1,6})", version)
    # A build from source, and Ollama's hosted service, say 0.0.0.
    return found is not None and (0, 0, 0) < tuple(map(int, found.groups())) < NO_CUTTING_SINCE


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
