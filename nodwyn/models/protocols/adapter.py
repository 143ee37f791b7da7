"""What the two providers have in common.

The bytes that `head` and `message` write for a given Shape are a stored format: old logs are
checked against them. A choice that depends on the server is made in `shape` or `adjust`, and
recorded in the Shape. Any other change needs a new ENCODER, with the old one kept.
"""

import re
from abc import ABC, abstractmethod
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import force_setattr, replace

from nodwyn.errors import ConfigError, ModelError, Refused
from nodwyn.log.events import Shape, ToolSpec
from nodwyn.models.protocols.decoder import Decoder
from nodwyn.models.protocols.decoder import Reply as Reply
from nodwyn.models.protocols.failures import Failures
from nodwyn.window.messages import Message

ENCODER = 1

Adjustment = tuple[Shape, str]  # the shape to try next, and a sentence for the user


class Settings(Struct, frozen=True):
    url: str
    model: str
    stream: bool = True
    num_ctx: int | None = None
    max_output: int | None = None
    temperature: float | None = None
    seed: int | None = None
    keep_alive: int | float | str | None = None
    effort: str | None = None

    def __post_init__(self) -> None:
        if self.temperature is not None:  # 0 and 0.0 must give the same bytes
            force_setattr(self, "temperature", float(self.temperature))


class Adapter(ABC):
    @abstractmethod
    def shape(self, settings: Settings) -> Shape: ...

    @abstractmethod
    def message(self, shape: Shape, message: Message) -> bytes:
        """One JSON object. The caller writes the commas, and the closing `]}`."""

    @abstractmethod
    def decoder(self, failures: Failures) -> Decoder:
        """A reader for the body of one successful response, streamed or whole."""

    def head(self, shape: Shape, system: str, tools: list[ToolSpec]) -> bytes:
        """The body up to `"messages":[`, and the system message if there is one."""
        if shape.encoder != ENCODER:
            raise Refused("a newer nodwyn wrote this request; upgrade nodwyn to rebuild it")
        body = {"model": shape.model, **shape.params}
        if tools:  # some servers refuse an empty list
            body["tools"] = [self._tool(spec) for spec in tools]
        body["messages"] = [{"role": "system", "content": system}] if system else []
        return encode(body).removesuffix(b"]}")

    def adjust(self, shape: Shape, error: ModelError) -> Adjustment | None:
        """A shape without what the server refused. Repeated adjustment always comes to an end."""
        if error.kind != "request" or error.status not in (400, 422):
            return None
        return self._adjust(shape, str(error).partition(": ")[2])

    @abstractmethod
    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None: ...

    def _schema(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return parameters

    def _tool(self, spec: ToolSpec) -> dict[str, Any]:
        schema = self._schema(spec.parameters)
        function = {"name": spec.name, "description": spec.description, "parameters": schema}
        return {"type": "function", "function": function}


@cache
def adapter_for(provider: str) -> Adapter:
    if provider == "openai":
        from nodwyn.models.protocols.chat_completions import OpenAI

        return OpenAI()
    if provider == "ollama":
        from nodwyn.models.protocols.ollama import Ollama

        return Ollama()
    raise ConfigError(f'there is no provider "{provider}"; use "ollama" or "openai"')


def given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def names(complaint: str, key: str) -> bool:
    return re.search(rf"(?<![\w-]){key}(?![\w-])", complaint) is not None


def without(shape: Shape, key: str) -> Adjustment:
    params = {name: value for name, value in shape.params.items() if name != key}
    return replace(shape, params=params), f"{shape.model} refused {key}, so it is left out."
