"""What a wire protocol must provide. A subclass knows all that is particular to one.

The bytes written for a given Shape are a stored format: old logs are checked against them. A
choice that depends on the server is made in `shape` or `adjust`, and recorded in the Shape. Any
other change needs a new ENCODER, with the old one kept.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.json import decode, encode
from msgspec.structs import force_setattr, replace

from nodwyn.errors import ModelError, Refused
from nodwyn.log.events import Shape, ToolSpec
from nodwyn.models.protocols import listings
from nodwyn.models.protocols.decoder import Decoder, Reply
from nodwyn.models.protocols.failures import Advice, Failures
from nodwyn.models.protocols.listings import Description, Lookup, OfferedModel
from nodwyn.models.protocols.values import dig
from nodwyn.protocol_table import PROTOCOLS
from nodwyn.window.messages import AssistantMessage, Message, UserMessage

ENCODER = 1
CLOSING = b"]}"  # the messages come last in every body, so that it grows only at its end
ANY_TOOL, NO_TOOL = "required", "none"  # the tool choices that name no tool
_OPTIONS = ("temperature", "seed", "stop", "max_output", "tool_choice", "schema", "effort")

Wire = dict[str, Any]
OptionPaths = dict[str, tuple[str, ...]]
Adjustment = tuple[Shape, str]  # the shape to try next, and a sentence for the user


class Settings(Struct, frozen=True, omit_defaults=True):
    """What is wanted of a request, in no protocol's terms."""

    url: str
    model: str
    stream: bool = True
    num_ctx: int | None = None
    max_output: int | None = None
    temperature: float | None = None
    seed: int | None = None
    keep_alive: int | float | str | None = None
    effort: str | None = None
    stop: list[str] | None = None
    tool_choice: str | None = None
    schema: Wire | None = None
    cache_key: str | None = None  # the same for all requests of one conversation
    output_limit: int | None = None  # the longest reply that the server says the model can write
    thinking_modes: tuple[str, ...] | None = None  # those that the server says it takes

    def __post_init__(self) -> None:
        if self.temperature is not None:  # 0 and 0.0 must give the same bytes
            force_setattr(self, "temperature", float(self.temperature))


class ShownMessage(Struct):
    role: str  # system, user, assistant, tool or reasoning
    text: str
    calls: list[tuple[str, str]] = []  # each a name, and arguments as JSON text
    rest: Wire = {}  # whatever else it carries, as it was sent


class ShownRequest(Struct):
    """A request's body, in one form for all protocols."""

    options: Wire
    tools: list[ToolSpec]
    messages: list[ShownMessage]


class WireProtocol(ABC):
    advice: Advice
    headers: ClassVar[dict[str, str]] = {}
    # For each of a request's options that it has, the places in the body where that may stand.
    option_paths: ClassVar[OptionPaths]
    describes_always = False  # the server is asked about a model even if the config sizes it
    needs_context = False  # a request cannot be made without a context size

    def __init__(self, name: str) -> None:
        self.name = name
        self.title = PROTOCOLS[name].title
        self.key_positions = PROTOCOLS[name].key_positions

    # Requests

    @abstractmethod
    def shape(self, settings: Settings) -> Shape: ...

    def head(self, shape: Shape, system: str, tools: list[ToolSpec]) -> bytes:
        """The body, up to its first message from the conversation."""
        if shape.encoder != ENCODER:
            raise Refused("a newer nodwyn wrote this request; upgrade nodwyn to rebuild it")
        body = {"model": shape.model, **shape.params, **self._envelope(shape, system, tools)}
        return encode(body).removesuffix(CLOSING)

    def written(self, shape: Shape, message: Message) -> bytes:
        """As one or more JSON objects, with a comma before each."""
        if isinstance(message, UserMessage):
            return _with_commas(self._user(shape, message))
        return _with_commas(self._assistant(shape, message))

    def written_last(self, shape: Shape, message: UserMessage) -> bytes:
        """The message that ends a request. Later requests have it as `written` gives it."""
        return _with_commas(self._last(shape, message))

    def body(
        self, shape: Shape, system: str, tools: list[ToolSpec], messages: list[Message]
    ) -> bytes:
        head = self.head(shape, system, tools)
        written = b"".join(self.written(shape, message) for message in messages)
        return head + after(head, written) + CLOSING

    def unsent(self, shape: Shape, settings: Settings) -> list[str]:
        """The options that `settings` ask for and `shape` does not carry, by their Scheme names."""
        return [
            option.replace("_", "-")
            for option in _OPTIONS
            if getattr(settings, option) is not None
            and all(_at(shape, path) is None for path in self.option_paths.get(option, ()))
        ]

    def show(self, body: bytes) -> ShownRequest:
        return self._show(decode(body))

    @abstractmethod
    def _envelope(self, shape: Shape, system: str, tools: list[ToolSpec]) -> Wire:
        """The body's remaining keys. The last is the list to which messages are added."""

    @abstractmethod
    def _user(self, shape: Shape, message: UserMessage) -> list[Wire]: ...

    def _last(self, shape: Shape, message: UserMessage) -> list[Wire]:
        return self._user(shape, message)

    @abstractmethod
    def _assistant(self, shape: Shape, message: AssistantMessage) -> list[Wire]: ...

    @abstractmethod
    def _show(self, body: Wire) -> ShownRequest: ...

    # Replies and errors

    @abstractmethod
    def decoder(self, shape: Shape, failures: Failures) -> Decoder:
        """A reader for the body of one successful response, streamed or whole."""

    def is_bound(self, reply: Reply) -> bool:
        """Whether the reply's reasoning is valid only after the history that it was written to."""
        return any(block.kind == "reasoning" for block in reply.blocks)

    def failures(self, url: str, model: str = "", redact: Callable[[str], str] = str) -> Failures:
        return Failures(self.advice, url, model, redact)

    def adjust(self, shape: Shape, error: ModelError) -> Adjustment | None:
        """A shape without what the server refused. Repeated adjustment always comes to an end."""
        if error.kind == "quota":
            return self._within_credit(shape, error.complaint)
        if error.kind != "request" or error.status not in (400, 422):
            return None
        return self._adjust(shape, error.complaint)

    @abstractmethod
    def _adjust(self, shape: Shape, complaint: str) -> Adjustment | None: ...

    def _within_credit(self, shape: Shape, complaint: str) -> Adjustment | None:
        """OpenRouter wants credit for the longest reply that a request allows."""
        found = re.search(r"can only afford ([0-9]{4,9})\b", complaint)
        if found is None:
            return None
        paths, cap = self.option_paths["max_output"], int(found[1]) // 2
        key = next((path for path in paths if path in shape.params), paths[0])
        if shape.params.get(key, cap + 1) <= cap:
            return None
        said = f"The account's credit is low, so replies are capped at {cap:,} tokens."
        return replace(shape, params=shape.params | {key: cap}), said

    # The server's models

    @abstractmethod
    def _models_url(self, url: str) -> str: ...

    async def models(self, lookup: Lookup, url: str) -> list[OfferedModel]:
        return (await listings.read_list(lookup, self._models_url(url))).models

    async def describe(self, lookup: Lookup, url: str, model: str) -> Description:
        return await listings.describe(lookup, url, self._models_url(url), model)

    async def native_provider(self, lookup: Lookup, url: str) -> str | None:
        """The provider that suits this server better, if its list of models gives it away."""
        return (await listings.read_list(lookup, self._models_url(url))).native_provider

    def context(
        self, model: str, num_ctx: int | None, described: Description
    ) -> tuple[int | None, str | None]:
        """The context in force, and how it was found, unless the config simply gave it."""
        if num_ctx:
            return num_ctx, None
        if context := described.entry and described.entry.num_ctx:
            note = f"{model} has a context of {context} tokens, by its server's model list."
            return context, note
        return None, f"The server gives no context size for {model}; set the model's num_ctx."


def after(start: bytes | bytearray, written: bytes) -> bytes:
    """Messages as they follow `start`: the first in a list has no comma before it."""
    return written[1:] if start.endswith(b"[") else written


def given(fields: Wire) -> Wire:
    return {key: value for key, value in fields.items() if value is not None}


def names(complaint: str, key: str) -> bool:
    return re.search(rf"(?<![\w-]){key}(?![\w-])", complaint) is not None


def without(shape: Shape, path: str) -> Adjustment:
    """`path` is a key of the body, or `key.inner`."""
    key, _, inner = path.partition(".")
    params = dict(shape.params)
    params[key] = given(params[key] | {inner: None}) or None if inner else None
    return replace(shape, params=given(params)), f"{shape.model} refused {path}, so it is left out."


def without_named(shape: Shape, complaint: str, words: Mapping[str, str]) -> Adjustment | None:
    """Drop the first path of `words` that the body has, and whose pattern the complaint has."""
    for path, pattern in words.items():
        if _at(shape, path) is not None and names(complaint, f"(?:{pattern})"):
            return without(shape, path)
    if shape.params.get("stream") and names(complaint, "stream"):
        whole = without(shape, "stream_options")[0].params | {"stream": False}
        return replace(shape, params=whole), f"{shape.model} refused to stream its replies."
    return None


def _at(shape: Shape, path: str) -> Any:
    return dig(shape.params, *path.split("."))


def _with_commas(parts: list[Wire]) -> bytes:
    return b"," + encode(parts)[1:-1] if parts else b""
