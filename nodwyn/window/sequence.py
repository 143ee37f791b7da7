"""Turn a context's entries into the messages of one request, as `messages` promises them.

This is part of the stored format: old logs replay only while it gives the same messages.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator

import msgspec

from nodwyn.log.events import Call, LlmReq
from nodwyn.window.context import Context
from nodwyn.window.entries import Replied, Said, elide
from nodwyn.window.messages import AssistantMessage, Image, Message, ToolMessage, UserMessage

BRIDGE = "Understood."  # some models refuse a user's message straight after a result
GO_ON = "Continue."  # some servers would extend a last assistant message, not answer it
GAP = "[earlier work was left out to save room]"
# Limit on the name in a tool call: it is shortened.
MAX_NAME_CHARS = 64

_is_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_MAY_OVERFLOW = re.compile(r"\d(?:\d{200}|[eE]\+?\d{3})")


class Sequencer:
    """Goes through a growing context once. Only the ending is made anew for each request."""

    def __init__(self, request: LlmReq, read_image: Callable[[str], bytes]) -> None:
        self._origin = (request.shape.url, request.shape.model)
        self._results_from, self._replies_from = request.elided
        self._withheld = request.withheld
        self._read_image = read_image
        self._next = 0
        self._after_results = False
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
                yield from self.ending()
                yield from self._reply(entry, elided=index < self._results_from)
                self._unsent = []
                self._after_results = bool(entry.reply.calls)
        self._next = context.encoded = len(context.entries)

    def ending(self) -> list[Message]:
        if not self._unsent:
            return [] if self._after_results else [UserMessage(GO_ON)]
        message = self._merge(self._unsent)
        return [AssistantMessage(BRIDGE), message] if self._after_results else [message]

    def _skip_elided_replies(self, context: Context) -> None:
        for index in [*(at for at in context.said_at if at < self._replies_from), None]:
            if (self._replies_from if index is None else index) > self._next:
                self._unsent.append(Said(0, GAP))
            if index is not None and isinstance(said := context.entries[index], Said):
                self._unsent += [said] if said.text else []
                self._next = index + 1
        self._next = self._replies_from

    def _merge(self, run: list[Said]) -> UserMessage:
        texts, images = [], []
        for said in run:
            texts.append(said.text)
            if reason := self._withheld.get(said.seq):
                texts.append(f"[That image is not for this model: {reason}]")
            elif said.attachment and said.attachment.digest:
                data = self._read_image(said.attachment.digest)
                images.append(Image(said.attachment.media_type, data))
        return UserMessage("\n\n".join(texts), images)

    def _reply(self, entry: Replied, *, elided: bool) -> Iterator[Message]:
        reply, shape = entry.reply, entry.request.shape
        if (shape.url, shape.model) == self._origin:
            calls = [Call(c.id, c.name, _safe_args(c.args), c.extra) for c in reply.calls]
            thinking = reply.thinking if reply.thinking_field else ""
            yield AssistantMessage(
                reply.content, calls, thinking, reply.thinking_field, reply.opaque
            )
        else:
            calls = [Call(portable_id(c.id), c.name, _safe_args(c.args)) for c in reply.calls]
            yield AssistantMessage(reply.content, calls)
        for call, result in zip(calls, entry.results, strict=True):
            if result is None:
                raise LookupError(f"call {call.id} has no result")
            yield ToolMessage(call.id, call.name, elide(result.text) if elided else result.text)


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
