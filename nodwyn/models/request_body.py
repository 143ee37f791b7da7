"""A request's bytes, from its `llm.req` and the conversation before it.

Sending and replay both come through here. Each message is encoded and hashed once, so a
request costs what is new in it.
"""

import hashlib
from collections.abc import Callable
from weakref import WeakKeyDictionary

from nodwyn.log.events import LlmReq
from nodwyn.models.protocols.adapter import adapter_for
from nodwyn.window.context import Context
from nodwyn.window.conversation import Conversation
from nodwyn.window.messages import Message
from nodwyn.window.prompt import Prompt
from nodwyn.window.sequence import Sequencer


class Body:
    """Valid until the same context is built for the same model again."""

    def __init__(
        self, request: LlmReq, prompt: Prompt, context: Context, read_image: Callable[[str], bytes]
    ) -> None:
        self.recipe = _recipe(request, prompt, context)
        self._shape = request.shape
        self._adapter = adapter_for(request.shape.provider)
        self._sequencer = Sequencer(request, read_image)
        head = self._adapter.head(self._shape, prompt.system(context), prompt.specs(request.tools))
        self._settled = bytearray(head)
        self._hash = hashlib.sha256(head)
        self._ending = b""

    def __bytes__(self) -> bytes:
        return b"".join((self._settled, self._ending))

    def __len__(self) -> int:
        return len(self._settled) + len(self._ending)

    def sha256(self) -> str:
        whole = self._hash.copy()
        whole.update(self._ending)
        return whole.hexdigest()

    def catch_up(self, context: Context) -> None:
        if new := self._encode(list(self._sequencer.settled(context))):
            self._settled += new
            self._hash.update(new)
        self._ending = self._encode(self._sequencer.ending()) + b"]}"

    def _encode(self, messages: list[Message]) -> bytes:
        parts = [self._adapter.message(self._shape, message) for message in messages]
        if parts and not self._settled.endswith(b"["):
            parts.insert(0, b"")
        return b",".join(parts)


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
    shaping = (request.shape, request.tools, request.elided, request.withheld)
    return (prompt, context.system, context.revision, *shaping)
