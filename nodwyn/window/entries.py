"""What a context holds. A reply owns its results, so nothing can part a call from its result."""

from msgspec import Struct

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
        return weigh(reply.content) + thinking + calls + MESSAGE_BYTES

    def results_size(self, *, elided: bool) -> int:
        texts = (result.text for result in self.results if result)
        return sum(result_size(elide(text) if elided else text) for text in texts)


def result_size(text: str) -> int:
    return weigh(text) + MESSAGE_BYTES


def elide(result: str) -> str:
    return ELIDED_RESULT if len(result) > len(ELIDED_RESULT) else result


Entry = Said | Replied
