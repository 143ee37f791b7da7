"""A scripted stand-in for a hosted provider, on all four protocols. It is as strict as their
documents say: it signs reasoning against all that came before it, refuses what they refuse, and
keeps a prompt cache. It shares no code with nodwyn.

Steps are ScriptedServer's. A step's `thinking` is put before its text, and again between calls.
"""

import hashlib
import json
import re
from base64 import b64decode
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from tests.support.scripted import (
    JSON,
    Raw,
    Reply,
    ScriptedServer,
    as_step,
    error,
    pieces,
    unpaired,
)

PROVIDERS = {
    "/v1/messages": "anthropic",
    "/v1/responses": "responses",
    "/v1/chat/completions": "openai",
    "/api/chat": "ollama",
}
LEAST_CACHED_TOKENS = 512
LOOKBACK_BLOCKS = 20
PAGE = 20
PNG = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)  # one red pixel
BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


class Refusal(Exception):
    pass


def need(condition, message):
    if not condition:
        raise Refusal(message)


@dataclass
class Bill:
    """Of one request, at four bytes a token."""

    prompt: int
    read: int
    written: int


class Prefixes:
    """A request as a run of blocks, with the digest and the size of each prefix."""

    def __init__(self, *start):
        self.digests, self.sizes, self.marks = [digest(start)], [0], []
        self.framing = 0  # the bytes around the next block

    def add(self, block):
        plain = {key: value for key, value in block.items() if key != "cache_control"}
        text = json.dumps(plain, separators=(",", ":"), ensure_ascii=False)
        self.digests.append(digest(self.digests[-1], text))
        self.sizes.append(self.sizes[-1] + len(text.encode()) + len(",") + self.framing)
        self.framing = 0
        if "cache_control" in block:
            self.marks.append(len(self.digests) - 1)

    @property
    def signature(self):
        return self.digests[-1]


def digest(*values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def event_stream(*events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


class Vendor(ScriptedServer):
    def __init__(self):
        super().__init__()
        self.refusals = []
        self.bills = []  # of the requests that were not refused
        self.capabilities = {"thinking": {"types": {"adaptive": {"supported": True}}}}
        self._cache = set()

    def table(self, provider, name="control", model="scripted", **fields):
        head = "[control]" if name == "control" else f"[models.{name}]"
        fields = {"provider": provider, "url": self.ollama_url, "model": model} | fields
        return "\n".join([head, *(f"{k} = {json.dumps(v)}" for k, v in fields.items()), ""])

    def _answer(self, request):
        provider = PROVIDERS.get(request.path)
        if provider is None and "anthropic-version" in request.headers:
            self.all_requests.append(request)
            return Raw([self._page(parse_qs(urlsplit(request.path).query))], content_type=JSON)
        if provider is None:
            return super()._answer(request)
        self.all_requests.append(request)
        self.requests.append(request)
        try:
            prefixes = READERS[provider](request)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            said = {"type": "invalid_request_error", "message": str(refusal)}
            return error(400, {"type": "error", "error": said})
        step = as_step(self._next_step(request.json["model"]), request)
        if isinstance(step, Raw):
            return step
        self.bills.append(bill := self._bill(provider, request, prefixes))
        if provider not in WRITERS:
            step = Reply(**vars(step) | {"prompt_tokens": bill.prompt, "cached_tokens": bill.read})
            return self._as_wire(request, step)
        ids = [f"call_{next(self._call_numbers)}" for _ in step.calls]
        return WRITERS[provider](step, ids, prefixes, bill, request.json.get("stream"))

    def _page(self, query):
        ids = list(self.models)
        start = ids.index(query["after_id"][0]) + 1 if "after_id" in query else 0
        page = ids[start : start + int(query.get("limit", [PAGE])[0])]
        able = {"max_tokens": 128000, "capabilities": self.capabilities}
        data = [{"id": id, "max_input_tokens": self.models[id], **able} for id in page]
        return {"data": data, "has_more": page[-1] != ids[-1], "last_id": page[-1]}

    def _bill(self, provider, request, prefixes):
        """Anthropic caches up to each mark, and looks a little way back from it. The others cache
        every prefix."""
        last = len(prefixes.digests) - 1
        stored = sought = range(last + 1)
        if provider == "anthropic":
            stored = prefixes.marks + [last] * ("cache_control" in request.json)
            sought = [at for end in stored for at in range(max(end - LOOKBACK_BLOCKS, 0), end + 1)]
        space = request.json.get("prompt_cache_key")
        tokens = [size // 4 for size in prefixes.sizes]
        hits = (tokens[at] for at in sought if (space, prefixes.digests[at]) in self._cache)
        read = max(hits, default=0)
        stored = [at for at in stored if tokens[at] >= LEAST_CACHED_TOKENS]
        self._cache.update((space, prefixes.digests[at]) for at in stored)
        return Bill(
            len(request.body) // 4, read, max((tokens[at] - read for at in stored), default=0)
        )


def read_messages(request):
    body, waiting = request.json, []
    need(request.headers["anthropic-version"], "anthropic-version: header is required")
    need("x-api-key" not in request.headers or "Authorization" not in request.headers, "two keys")
    need(0 < body.get("max_tokens", 0) <= 128000, "max_tokens: Field required")
    need("seed" not in body, "seed: Extra inputs are not permitted")
    need(not ("thinking" in body and "temperature" in body), "`temperature` must be 1")
    need(request.body.count(b'"cache_control"') <= 4, "A maximum of 4 blocks with cache_control")
    roles = "".join(message["role"][0] for message in body["messages"])
    need(re.fullmatch("u(au)*", roles), f"messages: roles must alternate, and not be {roles}")
    prefixes = Prefixes(body["model"])
    for block in [*body.get("tools", []), *body.get("system", [])]:
        prefixes.add(block)
    for message in body["messages"]:
        kinds = [block["type"] for block in message["content"]]
        need(kinds and kinds[-1] != "thinking", "a message must have content, after any thinking")
        prefixes.framing = len('{"role":"","content":[]}' + message["role"])
        if message["role"] == "user":
            results = [block.get("tool_use_id") for block in message["content"][: len(waiting)]]
            is_paired = results == waiting and kinds.count("tool_result") == len(waiting)
            need(is_paired, "`tool_use` ids were found without `tool_result` blocks after")
            waiting = []
        for block in message["content"]:
            if block["type"] == "thinking":
                need(block["signature"] == digest(prefixes.signature, block["thinking"]), BOUND)
            elif block["type"] == "text":
                need(block["text"].strip(), "text content blocks must contain non-whitespace text")
            elif block["type"] == "tool_use":
                need(re.fullmatch(r"[\w-]{1,64}", block["id"]), "tool_use.id: does not match")
                need(isinstance(block["input"], dict), "tool_use.input: must be a dictionary")
                waiting.append(block["id"])
            prefixes.add(block)
    return prefixes


def read_responses(request):
    body, waiting = request.json, set()
    need(body.get("store") is False and "previous_response_id" not in body, "it would be stored")
    need(not {"seed", "stop", "messages"} & set(body), "Unknown parameter")
    need(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': below minimum")
    need(len(body.get("prompt_cache_key", "")) <= 64, "Invalid 'prompt_cache_key': too long")
    prefixes, items = Prefixes(body["model"]), body["input"]
    for tool in body.get("tools", []):
        need(tool.get("strict") is False, "the model would fill in every optional argument")
        prefixes.add(tool)
    prefixes.add({"instructions": body.get("instructions")})
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        own = item.get("id", "")
        if item["type"] == "reasoning":
            is_valid = item.get("encrypted_content") == digest(prefixes.signature, item["summary"])
            need(is_valid, f"The encrypted content for item {own} could not be verified.")
            is_followed = after.get("id", "").endswith("_after_" + own)
            need(is_followed, f"Item '{own}' was provided without its required following item.")
        elif "_after_" in own:
            is_preceded = own.endswith("_after_" + before.get("id", "nothing"))
            need(is_preceded, f"Item '{own}' was provided without its required 'reasoning' item.")
        if item["type"] == "function_call":
            need(isinstance(json.loads(item["arguments"]), dict), "arguments must be an object")
            waiting.add(item["call_id"])
        elif item["type"] == "function_call_output":
            need(item["call_id"] in waiting, "No tool call found for function call output")
            waiting.remove(item["call_id"])
        elif item.get("role") == "user":
            need(not waiting, "No tool output found for function call")
        prefixes.add(item)
    need(not waiting and items[-1].get("role") != "assistant", "No tool output found")
    return prefixes


def read_chat(request):
    body = request.json
    roles = " ".join(message["role"] for message in body["messages"])
    need(re.fullmatch("(system )?user( assistant( user|( tool)+))*", roles), "roles must alternate")
    need(not (fault := unpaired(request.messages)), fault)
    prefixes = Prefixes(body["model"])
    for block in [*body.get("tools", []), *body["messages"]]:
        prefixes.add(block)
    return prefixes


def in_order(step, ids):
    """A step's parts: each a kind, and a text or a call with its id."""
    parts = [("text", step.content)] if step.content else []
    parts += [("call", pair) for pair in zip(ids, step.calls, strict=True)]
    if step.thinking:
        if len(step.calls) > 1:
            parts.insert(-1, ("thinking", ""))  # a block may have only a signature
        parts.insert(0, ("thinking", step.thinking))
    return parts


def write_message(step, ids, prefixes, bill, stream):
    blocks, events = [], []
    for index, (kind, part) in enumerate(in_order(step, ids)):
        if kind == "thinking":
            signature = digest(prefixes.signature, part)
            block = {"type": "thinking", "thinking": part, "signature": signature}
            start = block | {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(part)]
            deltas.append({"type": "signature_delta", "signature": signature})
        elif kind == "text":
            block, start = {"type": "text", "text": part}, {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(part)]
        else:
            start = {"type": "tool_use", "id": part[0], "name": part[1].name, "input": {}}
            block = start | {"input": json.loads(part[1].arguments, strict=False)}
            written = ["", *pieces(part[1].arguments)]
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in written]
        prefixes.add(block)
        blocks.append(block)
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    usage = {
        "input_tokens": bill.prompt - bill.read - bill.written,
        "cache_read_input_tokens": bill.read,
        "cache_creation_input_tokens": bill.written,
        "output_tokens": step.output_tokens,
    }
    end = {"stop_reason": step.done or ("tool_use" if step.calls else "end_turn")}
    message = {"type": "message", "role": "assistant", "content": blocks, "usage": usage} | end
    if not stream:
        return Raw([message], content_type=JSON)
    opening = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    totals = {"input_tokens": None, "output_tokens": step.output_tokens}
    return Raw(
        event_stream(
            {"type": "message_start", "message": opening},
            {"type": "ping"},
            *events,
            {"type": "message_delta", "delta": end, "usage": totals},
            {"type": "message_stop"},
        )
    )


def write_response(step, ids, prefixes, bill, stream):
    items, events = [], [{"type": "response.created", "response": {"status": "in_progress"}}]
    for index, (kind, part) in enumerate(in_order(step, ids)):
        own = prefixes.signature[:8]
        if items and items[-1]["type"] == "reasoning":
            own += "_after_" + items[-1]["id"]
        if kind == "thinking":
            summary = [{"type": "summary_text", "text": part}] if part else []
            item = {"id": f"rs_{own}", "type": "reasoning", "summary": summary}
            item["encrypted_content"] = digest(prefixes.signature, summary)
            delta, text = "reasoning_summary_text", part
        elif kind == "text":
            content = [{"type": "output_text", "text": part, "annotations": []}]
            item = {"id": f"msg_{own}", "type": "message", "status": "completed"}
            phase = "commentary" if step.calls else "final_answer"
            item |= {"role": "assistant", "content": content, "phase": phase}
            delta, text = "output_text", part
        else:
            item = {"id": f"fc_{own}", "type": "function_call", "status": "completed"}
            item |= {"call_id": part[0], "name": part[1].name, "arguments": part[1].arguments}
            delta, text = "function_call_arguments", part[1].arguments
        prefixes.add(item)
        items.append(item)
        at, partial = {"output_index": index}, {"id": item["id"], "type": item["type"]}
        events.append({"type": "response.output_item.added", "item": partial} | at)
        events += [{"type": f"response.{delta}.delta", "delta": p} | at for p in pieces(text)]
        events.append({"type": "response.output_item.done", "item": item} | at)
    cache = {"cached_tokens": bill.read, "cache_write_tokens": bill.written}
    usage = {"input_tokens": bill.prompt, "input_tokens_details": cache}
    status = "incomplete" if step.done else "completed"
    response = {"object": "response", "status": status, "error": None, "output": items}
    response |= {"usage": usage | {"output_tokens": step.output_tokens}}
    response["incomplete_details"] = step.done and {"reason": step.done}
    if not stream:
        return Raw([response], content_type=JSON)
    return Raw(event_stream(*events, {"type": f"response.{status}", "response": response}))


READERS = {
    "anthropic": read_messages,
    "responses": read_responses,
    "openai": read_chat,
    "ollama": read_chat,
}
WRITERS = {"anthropic": write_message, "responses": write_response}
