"""What the window hands to a protocol.

The window keeps these rules, so no protocol needs to: user and assistant messages alternate,
beginning and ending with the user's; a reply's results open the next user message, in call order;
no message is empty; reasoning, `blocks` and `extra` are present only for their origin; and a call
made by another model has an id of nine letters or digits.
"""

from base64 import b64encode
from typing import Any

from msgspec import Struct

from nodwyn.log.events import Block, Call


class Image(Struct):
    media_type: str
    data: bytes

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{b64encode(self.data).decode()}"


class Result(Struct):
    call_id: str
    name: str
    text: str
    images: list[Image] = []
    failed: bool = False


class UserMessage(Struct):
    text: str
    images: list[Image] = []
    results: list[Result] = []


class AssistantMessage(Struct):
    text: str
    calls: list[Call] = []  # `args` is always the text of a JSON object
    thinking: str = ""
    thinking_field: str | None = None
    opaque: dict[str, Any] = {}
    blocks: list[Block] = []  # where there are any, they are the message
    lost_reasoning: bool = False  # some blocks were taken out
    bound_to: str | None = None  # as in `llm.resp`
    is_foreign: bool = False  # another model wrote it

    @property
    def has_reasoning(self) -> bool:
        signed = any(c.extra for c in self.calls) or any(b.kind == "reasoning" for b in self.blocks)
        return bool(signed or self.thinking or self.opaque)


Message = UserMessage | AssistantMessage
