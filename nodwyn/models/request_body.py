"""A request's bytes, from its `llm.req` and the conversation before it.

Sending and replay both come through here. Each message is hashed once, so a request costs what
is new in it.
"""

import hashlib
from collections.abc import Callable
from weakref import WeakKeyDictionary

from msgspec.json import encode

from nodwyn.log.events import LlmReq
from nodwyn.models.protocols.protocol import CLOSING, after
from nodwyn.models.protocols.table import protocol_for
from nodwyn.window.context import Context
from nodwyn.window.conversation import Conversation
from nodwyn.window.messages import AssistantMessage, UserMessage
from nodwyn.window.prompt import Prompt
from nodwyn.window.sequence import Sequencer

DIGEST_CHARS = 16


class Body:
    """Valid until the same context is built for the same model again."""

    def __init__(
        self, request: LlmReq, prompt: Prompt, context: Context, read_image: Callable[[str], bytes]
    ) -> None:
        self.recipe = _recipe(request, prompt, context)
        self.has_reasoning = False
        self.is_outdated = False  # it holds bound reasoning, whose history has since changed
        self._has_bound_blocks = False
        self._shape = request.shape
        self._protocol = protocol_for(request.shape.provider)
        self._sequencer = Sequencer(request, read_image)
        self.tools = tools = prompt.specs(request.tools)
        system = prompt.system(context)
        head = self._protocol.head(self._shape, system, tools)
        self._settled = bytearray(head)
        self._hash = hashlib.sha256(head)
        self._last, self._ending = UserMessage(""), b""
        # Reasoning is bound to the prompt and the messages, and not to a request's options.
        self._history, self._history_end = hashlib.sha256(encode((system, tools))), len(head)

    def __bytes__(self) -> bytes:
        return b"".join((self._settled, self._ending))

    def __len__(self) -> int:
        return len(self._settled) + len(self._ending)

    def sha256(self) -> str:
        whole = self._hash.copy()
        whole.update(self._ending)
        return whole.hexdigest()

    def history_digest(self) -> str:
        """Of all that the reply to this request will follow in later ones."""
        last = self._protocol.written(self._shape, self._last)
        return self._digest(after(self._settled, last))

    def catch_up(self, context: Context) -> None:
        for message in self._sequencer.settled(context):
            if isinstance(message, AssistantMessage):
                self._check(message)
            new = after(self._settled, self._protocol.written(self._shape, message))
            self._settled += new
            self._hash.update(new)
        self._last = self._sequencer.ending()
        last = self._protocol.written_last(self._shape, self._last)
        self._ending = after(self._settled, last) + CLOSING

    def _check(self, reply: AssistantMessage) -> None:
        self.has_reasoning = self.has_reasoning or reply.has_reasoning
        if reply.bound_to:
            self._has_bound_blocks |= bool(reply.blocks)
            self.is_outdated |= reply.bound_to != self._digest()
        elif reply.is_foreign:
            # Blocks that a request has gone without are never restored. A gateway's are spared
            # this, as some gateways refuse a call that comes without them.
            self.is_outdated |= self._has_bound_blocks

    def _digest(self, more: bytes = b"") -> str:
        self._history.update(self._settled[self._history_end :])
        self._history_end = len(self._settled)
        whole = self._history.copy()
        whole.update(more)
        return whole.hexdigest()[:DIGEST_CHARS]


class Bodies:
    """Keeps the latest body for each open context and model."""

    def __init__(self, read_image: Callable[[str], bytes]) -> None:
        self._read_image = read_image
        self._latest: WeakKeyDictionary[Context, dict[str, Body]] = WeakKeyDictionary()

    def build(self, conversation: Conversation, request: LlmReq) -> Body:
        context, prompt = conversation.contexts[request.ctx], conversation.prompt
        if prompt is None:
            raise LookupError("a request comes before any session.prompt")
        by_model = self._latest.setdefault(context, {})
        body = by_model.pop(request.name, None)  # put back only if it is built whole
        if body is None or body.recipe != _recipe(request, prompt, context):
            body = Body(request, prompt, context, self._read_image)
        body.catch_up(context)
        by_model[request.name] = body
        return body


def _recipe(request: LlmReq, prompt: Prompt, context: Context) -> tuple[object, ...]:
    left_out = (request.elided, request.withheld, request.reasoning_from)
    return (prompt, context.system, context.revision, request.shape, request.tools, *left_out)
