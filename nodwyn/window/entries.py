"""What a context holds. A reply owns its results, so nothing can part a call from its result."""

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from nodwyn.log.events import Attach, LlmReq, LlmResp, ToolResult

MESSAGE_BYTES = 24  # what a role and its framing weigh in an estimate
IMAGE_BYTES = 4800  # about 1,600 tokens
ELIDED_RESULT = "[left out to save room; call the tool again if you need it]"


def weigh(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


class Said(Struct, eq=False):
    """From the user or the strategy. A withdrawn message has no text."""

    seq: int
    text: str
    attachment: Attach | None = None
    origin: str = "strategy"

    @property
    def size(self) -> int:
        image = IMAGE_BYTES if self.attachment and self.attachment.digest else 0
        return weigh(self.text) + image + MESSAGE_BYTES


class Replied(Struct, eq=False):
    request: LlmReq
    reply: LlmResp
    results: list[ToolResult | None]  # in call order

    @property
    def size(self) -> int:
        """Without the results."""
        reply = self.reply
        calls = sum(weigh(call.args) + len(call.name) + MESSAGE_BYTES for call in reply.calls)
        thinking = weigh(reply.thinking) if reply.thinking_field else 0
        for block in reply.blocks:
            if block.kind == "reasoning":  # encrypted, it is about twice as long as its text
                thinking += len(encode(block.wire)) // 2
        return weigh(reply.content) + thinking + calls + MESSAGE_BYTES

    def is_from(self, url: str, model: str) -> bool:
        return self.request.shape.url == url and self.request.shape.model == model

    def results_size(self, *, elided: bool) -> int:
        return sum(result_size(elide(r) if elided else r) for r in self.results if r)


def result_size(result: ToolResult) -> int:
    return weigh(result.text) + len(result.images) * IMAGE_BYTES + MESSAGE_BYTES


def elide(result: ToolResult) -> ToolResult:
    if result.images or len(result.text) > len(ELIDED_RESULT):
        return replace(result, text=ELIDED_RESULT, images=[])
    return result


Entry = Said | Replied
