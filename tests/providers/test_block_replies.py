"""Replies of Anthropic Messages and OpenAI Responses that stray from the usual."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.json import decode as read
from msgspec.json import encode

from nodwyn.log.events import Call
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.protocols.protocol import Settings
from nodwyn.models.protocols.table import protocol_for
from tests.support.scripted import sse
from tests.support.vendor import event_stream
from tests.support.wire import assert_same_however_split, decode, failures, outcome

START = {"type": "message_start", "message": {"usage": {"input_tokens": 3}}}
USE = {"type": "tool_use", "id": "t", "name": "fs-write", "input": {}}
THOUGHT = {"type": "thinking", "thinking": "", "signature": "s"}
CREATED = {"type": "response.created"}
SAID = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}


def block(start, *deltas, index=0):
    opening = {"type": "content_block_start", "index": index, "content_block": start}
    return [opening, *({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)]


def stop(reason):
    return [{"type": "message_delta", "delta": {"stop_reason": reason}}, {"type": "message_stop"}]


def ended(status, *output, **fields):
    return {"type": f"response.{status}", "response": {"output": output, **fields}}


def test_a_message_is_the_same_however_it_is_split():
    text = block({"type": "text", "text": ""}, {"text": "é \ud83d"}, {"text": "\ude42"}, index=1)
    events = [
        START,
        *block(THOUGHT),
        {"type": "new"},
        *text,
        *block(USE, index=2),
        *stop("tool_use"),
    ]
    body = "".join(event_stream(*events)).encode()
    reply = decode([body], "anthropic")
    assert (reply.content, reply.calls) == ("é 🙂", [Call("t", "fs-write", "{}")])
    assert reply.blocks[0].wire == THOUGHT
    assert_same_however_split(body, "anthropic")


@pytest.mark.parametrize("written", ["", '{"path": "a", "content": "ha', '{"path": "a"}'])
def test_a_call_that_the_cap_cut_cannot_be_run(written):
    events = START, *block(USE, {"partial_json": written}), *stop("max_tokens")
    cut = {"type": "function_call", "call_id": "c", "name": "a", "arguments": written.rstrip("}")}
    for reply in (
        decode(event_stream(*events), "anthropic"),
        decode(event_stream(ended("incomplete", cut)), "responses"),
    ):
        assert reply.done == "length"
        with pytest.raises(ValueError):
            json.loads(reply.calls[0].args)


def test_what_a_server_would_refuse_in_a_request_is_not_kept():
    blocks = [{"type": "text", "text": " \n"}, {"type": "text", "text": "Hi"}, THOUGHT]
    whole = {"type": "message", "content": blocks, "stop_reason": "max_tokens"}
    assert [b.wire for b in decode([json.dumps(whole)], "anthropic").blocks] == blocks[1:2]
    cut = ended("incomplete", SAID, {"type": "reasoning", "summary": []})
    assert [b.wire for b in decode(event_stream(cut), "responses").blocks] == [SAID]


def error_event(kind):
    return {"type": "error", "error": {"type": kind, "message": "No."}}


@pytest.mark.parametrize(
    ("provider", "events", "kind", "retryable"),
    [
        ("anthropic", [START, *block({"type": "text", "text": "Hi"})], "server", True),
        ("anthropic", [START, error_event("overloaded_error")], "server", True),
        ("anthropic", [START, error_event("billing_error")], "quota", False),
        ("anthropic", [START, *stop("schema_enforcement_failed")], "slip", True),
        (
            "responses",
            [CREATED, {"type": "response.output_item.done", "item": SAID}],
            "server",
            True,
        ),
        (
            "responses",
            [CREATED, {"type": "error", "code": "rate_limit_exceeded"}],
            "rate-limit",
            True,
        ),
        ("responses", [ended("failed", error={"code": "server_error"})], "server", True),
        ("responses", [ended("failed", error={"code": "bio_policy"})], "filtered", False),
        ("responses", [ended("failed", error={"code": "invalid_image"})], "request", False),
        (
            "responses",
            [ended("failed", error={"code": "context_length_exceeded"})],
            "overflow",
            False,
        ),
    ],
)
def test_a_stream_that_fails_or_stops_is_no_reply(provider, events, kind, retryable):
    assert outcome(event_stream(*events), provider)[:2] == (kind, retryable)


@pytest.mark.parametrize("provider", ["anthropic", "responses"])
def test_an_answer_in_another_protocol_points_to_the_address(provider):
    kind, retryable, said = outcome([json.dumps({"choices": []})], provider)
    assert (kind, retryable) == ("request", False) and "Check the url" in said


def test_a_local_server_that_calls_a_capped_reply_completed_is_seen_through():
    protocol = protocol_for("responses")
    decoder = protocol.decoder(protocol.shape(Settings("http://h", "m", max_output=20)), failures())
    decoder.feed(event_stream(ended("completed", SAID, usage={"output_tokens": 20}))[0].encode())
    assert decoder.finish().done == "length"


def test_text_that_no_item_holds_is_not_lost():
    events = {"type": "response.output_text.delta", "delta": "Hi"}, ended("completed")
    assert decode(event_stream(*events), "responses") == Reply("stop", "Hi")


TYPES = """message message_start message_delta message_stop content_block_start content_block_delta
    response.output_item.done response.output_text.delta response.completed response.incomplete
    text thinking tool_use reasoning function_call max_tokens { \ud83d"""
FIELDS = """type index delta content_block message content text thinking partial_json input usage
    item stop_reason input_tokens response output summary arguments name status"""
WORDS, KEYS = st.sampled_from(TYPES.split()), st.sampled_from(FIELDS.split())
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, 0, -1, 10**30, 0.5]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
EVENTS = st.builds(lambda kind, rest: rest | {"type": kind}, WORDS, st.dictionaries(KEYS, VALUES))


@given(st.lists(EVENTS, max_size=4), st.sampled_from(["anthropic", "responses"]))
def test_odd_events_give_a_storable_reply_or_an_error(events, provider):
    result = outcome(sse(*events, *stop("end_turn"), ended("completed")), provider)
    assert read(encode(result), type=type(result)) == result


@pytest.mark.parametrize("number", ["Infinity", "NaN", "1e999"])
def test_a_number_that_json_cannot_hold_is_what_the_log_will_give_back(number):
    item = f'{{"type": "novel", "arguments": {number}}}'
    body = f'{{"status": "completed", "output": [{json.dumps(SAID)}, {item}]}}'
    reply = decode([body.encode()], "responses")
    assert reply == read(encode(reply), type=Reply)
