"""Turn a context's entries into the messages of one request, as `messages` promises them.

This is part of the stored format: old logs replay only while it gives the same messages.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator

import msgspec

from nodwyn.log.events import Call, LlmReq, ToolResult
from nodwyn.window.context import Context
from nodwyn.window.entries import Replied, Said, elide
from nodwyn.window.messages import AssistantMessage, Image, Message, Result, UserMessage

GO_ON = "Continue."  # some servers would extend a last assistant message, not answer it
GAP = "[earlier work was left out to save room]"
# Limit on the name in a tool call: it is shortened.
MAX_NAME_CHARS = 64

_NO_IMAGE = "[That image is not for this model: {}]"
_is_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_MAY_OVERFLOW = re.compile(r"\d(?:\d{200}|[eE]\+?\d{3})")


class Sequencer:
    """Goes through a growing context once. Only the ending is made anew for each request."""

    def __init__(self, request: LlmReq, read_image: Callable[[str], bytes]) -> None:
        self._origin = (request.shape.url, request.shape.model)
        self._results_from, self._replies_from = request.elided
        self._reasoning_from = request.reasoning_from
        self._withheld = request.withheld
        self._read_image = read_image
        self._next = 0
        self._results: list[Result] = []
        self._unsent: list[Said] = []

    def settled(self, context: Context) -> Iterator[Message]:
        """The new messages that no later entry can change."""
        if self._next < self._replies_from:
            self._skip_elided_replies(context)
        for index in range(self._next, len(context.entries)):
            entry = context.entries[index]
            if isinstance(entry, Said):
                if entry.text:
                    self._unsent.append(entry)
            elif entry.reply.calls or entry.reply.content.strip():
                yield self.ending()
                yield (reply := self._reply(entry))
                pairs, elided = (
                    zip(reply.calls, entry.results, strict=True),
                    index < self._results_from,
                )
                self._results = [self._result(call, result, elided) for call, result in pairs]
                self._unsent = []
        self._next = context.encoded = len(context.entries)

    def ending(self) -> UserMessage:
        texts, images = [], []
        for said in self._unsent:
            attachment, reason = said.attachment, self._withheld.get(said.seq)
            if attachment and reason and not attachment.digest:
                texts.append(f"[The file {attachment.name} is not for this model: {reason}]")
                continue
            texts.append(said.text)
            if reason:
                texts.append(_NO_IMAGE.format(reason))
            elif attachment and attachment.digest:
                images.append(Image(attachment.media_type, self._read_image(attachment.digest)))
        text = "\n\n".join(texts) if texts or self._results else GO_ON
        return UserMessage(text, images, self._results)

    def _skip_elided_replies(self, context: Context) -> None:
        for index in [*(at for at in context.said_at if at < self._replies_from), None]:
            if (self._replies_from if index is None else index) > self._next:
                self._unsent.append(Said(0, GAP))
            if index is not None and isinstance(said := context.entries[index], Said):
                self._unsent += [said] if said.text else []
                self._next = index + 1
        self._next = self._replies_from

    def _reply(self, entry: Replied) -> AssistantMessage:
        reply = entry.reply
        if not entry.is_from(*self._origin):
            calls = [Call(portable_id(c.id), c.name, _safe_args(c.args)) for c in reply.calls]
            return AssistantMessage(reply.content, calls, is_foreign=True)
        if reply.seq < self._reasoning_from:
            calls = [Call(c.id, c.name, _safe_args(c.args)) for c in reply.calls]
            blocks = [block for block in reply.blocks if block.kind != "reasoning"]
            lost = len(blocks) < len(reply.blocks)
            return AssistantMessage(reply.content, calls, blocks=blocks, lost_reasoning=lost)
        return AssistantMessage(
            reply.content,
            [Call(c.id, c.name, _safe_args(c.args), c.extra) for c in reply.calls],
            reply.thinking if reply.thinking_field else "",
            reply.thinking_field,
            reply.opaque,
            reply.blocks,
            bound_to=reply.bound_to,
        )

    def _result(self, call: Call, result: ToolResult | None, elided: bool) -> Result:
        if result is None:
            raise LookupError(f"call {call.id} has no result")
        result = elide(result) if elided else result
        text, images = result.text, []
        if result.images and (reason := self._withheld.get(result.seq)):
            text += "\n\n" + _NO_IMAGE.format(reason)
        else:
            images = [Image(i.media_type, self._read_image(i.digest)) for i in result.images]
        return Result(call.id, call.name, text, images, result.status not in ("ok", "answered"))


def portable_id(call_id: str) -> str:
    """Nine letters or digits, which every known server takes."""
    number = int.from_bytes(hashlib.sha256(call_id.encode()).digest()[:8])
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "".join(digits[number // 62**place % 62] for place in range(9))


def portable_name(name: str) -> str:
    """A strict server refuses any other tool name, in the history of every later request."""
    return re.sub("[^A-Za-z0-9_-]", "_", name[:MAX_NAME_CHARS]) or "_"


def _safe_args(args: str) -> str:
    """Servers parse the arguments in a history again, and refuse all of it for one bad call."""
    try:
        _is_object(args)
        if _MAY_OVERFLOW.search(args):
            json.loads(args, parse_int=_check_finite, parse_float=_check_finite)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return "{}"
    return args


def _check_finite(number: str) -> None:
    if math.isinf(float(number)):
        raise ValueError("servers read each number as a double")
