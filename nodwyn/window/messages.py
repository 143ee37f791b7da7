"""What the window hands to an adapter.

The window keeps these rules, so no adapter needs to: user and assistant messages alternate,
beginning with the user's; results follow their calls, in call order, and count as a user's
turn; no assistant message is empty; reasoning and `extra` are present only for their origin;
and a call made by another model has an id of nine letters or digits.
"""

from typing import Any

from msgspec import Struct

from nodwyn.log.events import Call


class Image(Struct):
    media_type: str
    data: bytes


class UserMessage(Struct):
    text: str
    images: list[Image] = []


class AssistantMessage(Struct):
    text: str
    calls: list[Call] = []  # `args` is always the text of a JSON object
    thinking: str = ""
    thinking_field: str | None = None
    opaque: dict[str, Any] = {}


class ToolMessage(Struct):
    call_id: str
    name: str
    text: str


Message = UserMessage | AssistantMessage | ToolMessage
