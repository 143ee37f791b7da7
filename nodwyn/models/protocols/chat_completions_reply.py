"""Replies from a chat-completions server: an event stream or one object, whatever was asked."""

from typing import Any

import msgspec
from msgspec import Struct

from nodwyn.log.events import Block, Call, Usage
from nodwyn.models.protocols.decoder import (
    FILTERED,
    MAX_WORD_CHARS,
    OVERFLOWED,
    Decoder,
    Reply,
    Text,
    word,
)
from nodwyn.models.protocols.failures import Failures
from nodwyn.models.protocols.framing import Events
from nodwyn.models.protocols.values import amount, count, dig, listed, parse, text_in

_FAILED = ("error", "insufficient_system_resource", "network_error", "abort")
_FINISHES = {
    "max_tokens": "length",
    "model_length": "length",
    "function_call": "tool_calls",
    "model_context_window_exceeded": OVERFLOWED,
    "context_length_exceeded": OVERFLOWED,
}
_FILTERS = (
    *("content_filter", "sensitive", "refusal", "safety", "recitation", "prohibited_content"),
    *("blocklist", "spii", "guardrail_intervened"),
)
_TEXTS = ("text", "summary", "data")  # the fields of a reasoning block that the model writes
_OLLAMA_WARNING = (
    "This is Ollama's /v1 endpoint, which cuts a long prompt without saying so. "
    'Set provider = "ollama" for this server.'
)


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _CallDelta(Struct):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(Struct):
    content: str | list[Any] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_CallDelta] | None = None
    extra_content: Any = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None
    usage: Any = None


class _Payload(Struct):
    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None
    object: Any = None  # "error" from Mistral and older vLLM, with the next two
    message: Any = None
    code: Any = None
    x_groq: Any = None
    system_fingerprint: Any = None


_PAYLOADS = msgspec.json.Decoder(_Payload)


class _Draft:
    """A call whose pieces are still arriving."""

    def __init__(self, id: str, name: str) -> None:
        self.id, self.name = id, name
        self.arguments = Text()
        self.extra: Any = None
        self.named_again = False  # since the last piece of its arguments

    def is_closed(self) -> bool:
        pieces = self.arguments.pieces
        if not pieces or not pieces[-1].rstrip().endswith("}"):
            return False
        pieces[:] = ["".join(pieces)]
        try:
            parse(pieces[0].encode(errors="replace"))
        except ValueError:
            return False
        return True


class CompletionDecoder(Decoder):
    def __init__(self, failures: Failures, warning: str | None) -> None:
        super().__init__(failures, _PAYLOADS)
        self._warning = warning
        self._signature = ""
        self._calls: list[_Draft] = []
        self._by_index: dict[int, _Draft] = {}
        self._by_id: dict[str, _Draft] = {}
        self._thinking_field: str | None = None
        self._details: list[dict[str, Any]] = []
        self._extra: Any = None
        self._usage: Any = None
        self._fingerprint: Any = None

    def _read(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.done, self.ended = self.done or "stop", True
        else:
            Decoder._read(self, data)

    def _absorb(self, payload: _Payload) -> None:
        if error := payload.error or (payload.x_groq and dig(payload.x_groq, "error")):
            raise self._failures.reported(error)
        if payload.object == "error":
            raise self._failures.reported({"message": payload.message, "code": payload.code})
        self._usage = payload.usage or dig(payload.x_groq, "usage") or self._usage
        if not payload.choices:
            return
        choice = payload.choices[0]
        self._understood, self._fingerprint = True, payload.system_fingerprint
        # Perplexity gives both, in a stream and in a whole reply.
        is_piece = isinstance(self._framing, Events) or choice.message is None
        if choice.delta is not None and is_piece:
            self._absorb_delta(choice.delta, whole=False)
        elif choice.message is not None and not self.progress:  # else it repeats the stream
            self._absorb_delta(choice.message, whole=True)
            self.done = "stop"
        if choice.error or choice.finish_reason:
            self._absorb_finish(choice)

    def _absorb_finish(self, choice: _Choice) -> None:
        reason = (choice.finish_reason or "").lower()
        if choice.error or reason in _FAILED:
            raise self._failures.reported(choice.error or f"the reply ended with {reason}")
        if "malformed_function_call" in reason:
            what = "could not read the model's tool call."
            raise self._failures.error(what, kind="slip", retryable=True)
        if reason.startswith(_FILTERS):
            self.done = FILTERED
        elif self.done not in ("length", FILTERED, OVERFLOWED):
            self.done = _FINISHES.get(reason, reason)
        self._usage = choice.usage or self._usage

    def _absorb_delta(self, delta: _Delta, *, whole: bool) -> None:
        if delta.reasoning_content:
            self._think("reasoning_content", delta.reasoning_content)
        elif delta.reasoning and isinstance(delta.reasoning, str):
            self._think("reasoning", delta.reasoning)
        content = delta.content or delta.refusal
        if isinstance(content, str):
            self._write(self.content, content)
        elif content:
            self._absorb_parts(content)
        for detail in delta.reasoning_details or ():
            self._absorb_detail(detail, whole)
        for piece in delta.tool_calls or ():
            self._absorb_call(piece, whole)
        if delta.extra_content:
            self._extra = delta.extra_content

    def _think(self, field: str, piece: str) -> None:
        self._thinking_field = self._thinking_field or field
        self._write(self.thinking, piece)

    def _absorb_parts(self, parts: list[Any]) -> None:
        for part in parts:
            thoughts = dig(part, "thinking")
            for piece in [thoughts, *(dig(item, "text") for item in listed(thoughts))]:
                if isinstance(piece, str):
                    self._think("content", piece)
            self._signature = text_in(part, "signature") or self._signature
            if isinstance(piece := dig(part, "text"), str):
                self._write(self.content, piece)

    def _absorb_detail(self, detail: dict[str, Any], whole: bool) -> None:
        """Pieces of one block follow each other, and share an index and a type."""
        last = self._details[-1] if self._details and not whole else None
        if last is None or not _continues(last, detail):
            self._details.append(last := {})
            self.progress += MAX_WORD_CHARS  # so that empty blocks have an end too
        for key, value in detail.items():
            if key in _TEXTS and value and isinstance(value, str):
                if not isinstance(last.get(key), Text):
                    last[key] = Text()
                self._write(last[key], value)
            elif value or key not in last:
                last[key] = value

    def _absorb_call(self, delta: _CallDelta, whole: bool) -> None:
        function = delta.function or _Function()
        id, name = str(delta.id or ""), function.name or ""
        piece = self._arguments(function.arguments)
        draft = None if whole else self._continued(delta.index, id, name, piece)
        if draft is None:
            self._calls.append(draft := _Draft(id, name))
            self._count_call(len(self._calls))
        elif draft.named_again or name:
            if piece.lstrip().startswith("{") and draft.is_closed():
                self._calls.append(draft := _Draft(id, name or draft.name))
                self._count_call(len(self._calls))
            draft.name, draft.named_again = name or draft.name, not piece
        if id:
            draft.id = draft.id or id
            self._by_id[draft.id] = draft
        if delta.index is not None:
            self._by_index[delta.index] = draft
        self._write(draft.arguments, piece)
        if delta.extra_content is not None:
            draft.extra = delta.extra_content

    def _continued(self, index: int | None, id: str, name: str, piece: str) -> _Draft | None:
        """The call that a delta adds to, or None if it begins one."""
        if index is None:
            draft = self._calls[-1] if self._calls else None
        else:
            draft = self._by_index.get(index)
        if draft and id and draft.id and id != draft.id:
            # Some servers give each nameless piece of one call a fresh id.
            fresh_id_only = piece and not name and draft.name and not draft.is_closed()
            draft = self._by_id.get(id) or (draft if fresh_id_only else None)
        return None if draft and name and draft.name and name != draft.name else draft

    def _complete(self, reply: Reply) -> None:
        reply.thinking_field = self._thinking_field if reply.thinking else None
        # Cut off before its arguments, a call must not pass for one that takes none.
        nothing = "{" if self.done == "length" else "{}"
        for draft in self._calls:
            arguments = draft.arguments.whole()
            if draft.name or arguments:
                arguments = arguments if arguments.strip() else nothing
                name, extra = word(draft.name) or "unnamed", self._storable(draft.extra)
                reply.calls.append(Call(word(draft.id), name, arguments, extra))
        if self._extra and reply.calls and reply.calls[0].extra is None:
            reply.calls[0].extra = self._storable(self._extra)
        elif self._extra:
            reply.opaque["extra_content"] = self._storable(self._extra)
        if self._details:
            reply.opaque["reasoning_details"] = self._storable([_block(d) for d in self._details])
        if self._signature:
            reply.blocks.append(Block("reasoning", self._storable({"signature": self._signature})))
        reply.usage = _usage(self._usage)
        reply.warning = _OLLAMA_WARNING if self._fingerprint == "fp_ollama" else self._warning


def _continues(block: dict[str, Any], piece: dict[str, Any]) -> bool:
    if isinstance(block.get("data"), Text) and piece.get("data"):  # an encrypted block comes whole
        return False
    if any(piece.get(key, block.get(key)) != block.get(key) for key in ("index", "type")):
        return False
    if piece.get("id") and block.get("id") and piece["id"] != block["id"]:
        return False
    return not (block.get("signature") and piece.get("text"))  # a signature closes its block


def _block(detail: dict[str, Any]) -> dict[str, Any]:
    return {key: v.whole() if isinstance(v, Text) else v for key, v in detail.items()}


def _usage(usage: Any) -> Usage:
    if not isinstance(usage, dict):
        return Usage()
    prompt = count(usage.get("prompt_tokens"))
    cached = count(
        dig(usage, "prompt_tokens_details", "cached_tokens"),
        usage.get("prompt_cache_hit_tokens"),
        usage.get("cached_tokens"),
        usage.get("num_cached_tokens"),
    )
    cached = min(cached, prompt)
    written = count(
        dig(usage, "prompt_tokens_details", "cache_write_tokens"),
        usage.get("cache_creation_input_tokens"),
    )
    # Gemini and xAI count reasoning in the total alone.
    beyond_prompt = count(usage.get("total_tokens")) - prompt if prompt else 0
    output = max(count(usage.get("completion_tokens")), beyond_prompt)
    cost = amount(usage.get("cost"))
    if cost is not None and usage.get("is_byok"):  # then `cost` is only OpenRouter's fee
        cost += amount(dig(usage, "cost_details", "upstream_inference_cost")) or 0
    cost = None if cost is None else float(cost)
    return Usage(prompt, output, cached, cost, min(written, prompt - cached))
