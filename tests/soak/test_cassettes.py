"""Decode real replies of Anthropic Messages and OpenAI Responses, cut at random places.

They are the test cassettes of https://github.com/pydantic/pydantic-ai (MIT), in a checkout that
NODWYN_CASSETTES names. What each should decode to is worked out here, by the plainest reading.
"""

import json
import os
import random
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from nodwyn.errors import ModelError
from nodwyn.models.protocols.decoder import FILTERED, OVERFLOWED
from nodwyn.models.protocols.protocol import Settings
from nodwyn.models.protocols.table import protocol_for
from nodwyn.window.messages import AssistantMessage
from tests.support.wire import decode, failures

FOLDER = os.environ.get("NODWYN_CASSETTES")
pytestmark = [
    pytest.mark.skipif(not FOLDER, reason="no NODWYN_CASSETTES"),
    pytest.mark.timeout(900),
]
ENDINGS = {
    "max_tokens": "length",
    "pause_turn": "length",
    "max_output_tokens": "length",
    "refusal": FILTERED,
    "content_filter": FILTERED,
    "model_context_window_exceeded": OVERFLOWED,
}


def recorded(path):
    """Each response to a POST there: the cassette's name, the status and the body."""
    import yaml

    class Loader(yaml.CSafeLoader):
        pass

    Loader.add_multi_constructor("tag:yaml.org,2002:python/", lambda *_: None)
    for file in sorted(Path(FOLDER).rglob("*.yaml")):
        if path.encode() not in (data := file.read_bytes()) or b"interactions:" not in data:
            continue
        for exchange in yaml.load(data, Loader)["interactions"]:
            request, response = exchange["request"], exchange["response"]
            if request["method"] == "POST" and urlsplit(request["uri"]).path.endswith(path):
                if "parsed_body" in response:
                    body = json.dumps(response["parsed_body"], ensure_ascii=False, default=str)
                else:
                    body = response["body"]["string"]
                body = body if isinstance(body, bytes) else body.encode()
                yield file.stem, response["status"]["code"], body


def events(body):
    lines = (line[5:].strip() for line in body.split(b"\n") if line.startswith(b"data:"))
    return [json.loads(line) for line in lines if line != b"[DONE]"]


def whole_message(body):
    if body.startswith(b"{"):
        return json.loads(body)
    message, inputs = events(body)[0]["message"], Counter()
    for event in events(body):
        if event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block, delta = message["content"][-1], event["delta"]
            for field in {"text", "thinking", "signature"} & set(delta):
                block[field] += delta[field]
            if delta.get("partial_json"):
                inputs[event["index"]] = (inputs[event["index"]] or "") + delta["partial_json"]
        elif event["type"] == "content_block_stop" and inputs[event["index"]]:
            message["content"][-1]["input"] = json.loads(inputs[event["index"]])
        elif event["type"] == "message_delta":
            message |= event["delta"] | {"usage": message["usage"] | without_nulls(event["usage"])}
    return message


def read_message(body):
    message = whole_message(body)
    usage = message["usage"]
    read, written = (usage.get(f"cache_{what}_input_tokens") or 0 for what in ("read", "creation"))
    blocks = [b for b in message["content"] if b["type"] != "text" or b["text"].strip()]
    return {
        "text": "".join(b["text"] for b in blocks if b["type"] == "text"),
        "thinking": "".join(b["thinking"] for b in blocks if b["type"] == "thinking"),
        "calls": [(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"],
        "usage": (usage["input_tokens"] + read + written, usage["output_tokens"], read, written),
        "ending": message["stop_reason"],
        "blocks": blocks,
    }


def read_response(body):
    if body.startswith(b"{"):
        response = json.loads(body)
    else:  # encrypted text differs between its copies, and that of output_item.done is to be kept
        response = events(body)[-1].get("response", {"status": "in_progress"})
        done = [e["item"] for e in events(body) if e["type"] == "response.output_item.done"]
        if len(done) >= len(response.get("output", [])):  # else some item was never announced
            response["output"] = done
    if response["status"] not in ("completed", "incomplete"):
        return None
    items, usage = response["output"], response["usage"] or {}
    cache = usage.get("input_tokens_details") or {}
    said = [part for item in items if item["type"] == "message" for part in item["content"]]
    reasoning = [item for item in items if item["type"] == "reasoning"]
    thoughts = [part for item in reasoning for part in item["summary"] or item.get("content") or []]
    calls = [item for item in items if item["type"] == "function_call"]
    counts = usage.get("input_tokens"), usage.get("output_tokens")
    counts += cache.get("cached_tokens"), cache.get("cache_write_tokens")
    return {
        "text": "".join(part.get("text") or part.get("refusal") or "" for part in said),
        "thinking": "".join(part["text"] for part in thoughts),
        "calls": [(c["call_id"], c["name"], json.loads(c["arguments"])) for c in calls],
        "usage": tuple(count or 0 for count in counts),
        "ending": (response.get("incomplete_details") or {}).get("reason"),
        "blocks": items,
    }


def without_nulls(block):
    return {key: value for key, value in block.items() if value is not None}


def sent_back(provider, reply):
    protocol = protocol_for(provider)
    shape = protocol.shape(Settings("http://h", "m"))
    message = AssistantMessage(reply.content, reply.calls, blocks=reply.blocks)
    body = json.loads(protocol.body(shape, "", [], [message]))
    return body["input"] if provider == "responses" else body["messages"][0]["content"]


def check(provider, reply, expected):
    for ours, theirs in ((reply.content, expected["text"]), (reply.thinking, expected["thinking"])):
        assert "".join(ours.split()) == "".join(theirs.split())  # but for what parts the blocks
    assert [(c.id, c.name, json.loads(c.args)) for c in reply.calls] == expected["calls"]
    usage = reply.usage
    cache = usage.cached_tokens, usage.cache_write_tokens
    assert (usage.prompt_tokens, usage.output_tokens, *cache) == expected["usage"]
    assert reply.done == ENDINGS.get(expected["ending"], "tool_calls" if reply.calls else "stop")
    blocks = list(map(without_nulls, expected["blocks"]))
    while blocks and blocks[-1]["type"] in ("thinking", "redacted_thinking", "reasoning"):
        blocks.pop()
    assert sent_back(provider, reply) == blocks


@pytest.mark.parametrize(
    ("provider", "path", "read"),
    [("anthropic", "/v1/messages", read_message), ("responses", "/responses", read_response)],
)
def test_each_recorded_reply_decodes_and_goes_back_as_it_came(provider, path, read):
    counts, choose = Counter(), random.Random(0)
    for name, status, body in recorded(path):
        print("reading", name)
        if status != 200:
            said = json.loads(body)["error"]["message"]
            assert " ".join(said.split())[:80] in str(failures(provider).refusal(status, {}, body))
            counts["errors"] += 1
            continue
        if (expected := read(body)) is None:  # a background response, which nodwyn never asks for
            with pytest.raises(ModelError):
                decode([body], provider)
            counts["unfinished"] += 1
            continue
        for _ in range(5):
            cuts = sorted(choose.randrange(len(body)) for _ in range(choose.choice((1, 9, 300))))
            chunks = [body[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            check(provider, reply := decode(chunks, provider), expected)
        counts["replies"] += 1
        counts["streamed"] += not body.startswith(b"{")
        counts["with calls"] += bool(reply.calls)
        counts["with reasoning"] += any(block.kind == "reasoning" for block in reply.blocks)
    print(provider, dict(counts))
    assert counts["replies"], f"{FOLDER} holds no cassette of {path}"
