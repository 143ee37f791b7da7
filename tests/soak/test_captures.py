"""Decode recorded exchanges with real servers, from the folder that NODWYN_CAPTURES names.

An exchange is NAME.request.json (`method`, `path`, `body`), NAME.headers (status line first) and
NAME.body. What each should decode to is worked out here, by the plainest reading of the body.
"""

import json
import os
from pathlib import Path

import pytest

from nodwyn.models.protocols.listings import read_list
from nodwyn.models.protocols.table import protocol_for
from tests.support.wire import Answers, assert_same_however_split, decode, failures, outcome

PROVIDERS = {"/api/chat": "ollama", "/v1/chat/completions": "openai"}
FOLDER = os.environ.get("NODWYN_CAPTURES")


def captures(*paths, status=range(200, 201)):
    found = []
    for file in sorted(Path(FOLDER).glob("*.body")) if FOLDER else ():
        path = json.loads(file.with_suffix(".request.json").read_bytes())["path"]
        code = int(file.with_suffix(".headers").read_text().split()[1])
        if path in paths and code in status:
            found.append(pytest.param(path, code, file.read_bytes(), id=file.stem))
    return pytest.mark.parametrize(("path", "status", "body"), found)


@captures(*PROVIDERS)
def test_a_reply_is_decoded_rightly_at_every_split(path, status, body):
    provider = PROVIDERS[path]
    assert_same_however_split(body, provider)
    lines = [line.removeprefix(b"data: ") for line in body.split(b"\n")]
    payloads = [json.loads(line) for line in lines if line.startswith(b"{")]
    last = payloads[-1]
    if "error" in last or last.get("done") is False:
        _, retryable, message = outcome([body], provider)
        assert retryable and last.get("error", "") in message
        return
    parts = [part for payload in payloads for part in payload.get("choices", [payload])]
    messages = [part.get("delta", part.get("message")) for part in parts]
    functions = [call["function"] for each in messages for call in each.get("tool_calls", [])]
    reply = decode([body], provider)
    assert reply.content == "".join(each.get("content") or "" for each in messages)
    assert [call.name for call in reply.calls] == [f["name"] for f in functions if "name" in f]
    if provider == "ollama":
        assert [json.loads(c.args) for c in reply.calls] == [f["arguments"] for f in functions]
        assert reply.usage.output_tokens == last.get("eval_count", 0)
    else:
        assert "".join(c.args for c in reply.calls) == "".join(f["arguments"] for f in functions)
        assert reply.usage.output_tokens == last.get("usage", {}).get("completion_tokens", 0)


@captures(*PROVIDERS, status=range(400, 600))
def test_an_error_is_quoted_and_classified(path, status, body):
    error = failures(PROVIDERS[path]).refusal(status, {}, body)
    said = json.loads(body)["error"]
    assert (said if isinstance(said, str) else said["message"]) in str(error)
    assert (error.kind == "overflow") == (b"exceeds the" in body)
    assert error.retryable == (status == 503)


@captures("/v1/models", "/api/tags", "/api/show")
async def test_a_description_of_models_is_read(path, status, body):
    answers = Answers(json.loads(body))
    if path == "/api/show":
        assert (await protocol_for("ollama").describe(answers, "http://h", "m")).entry.num_ctx
    else:
        listing = await read_list(answers, "http://h")
        assert bool(listing.models[0].num_ctx) == (listing.maker == "llama.cpp")
