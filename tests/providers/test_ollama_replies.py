import json

import pytest

from nodwyn.log.events import Call, Usage
from nodwyn.models.protocols.decoder import Reply
from tests.support.scripted import ndjson
from tests.support.wire import assert_same_however_split, decode, outcome

END = {"done": True, "done_reason": "stop", "prompt_eval_count": 30, "eval_count": 5}


def line(**message):
    return {"message": {"role": "assistant", "content": ""} | message, "done": False}


def calling(id, path):
    return line(tool_calls=[{"id": id, "function": {"name": "read", "arguments": {"path": path}}}])


def test_thinking_text_and_calls_are_gathered_wherever_the_stream_is_split():
    lines = [line(thinking="hm"), line(content="a\u2028é"), calling("a", "x"), calling(None, "é")]
    body = "\r\n".join(json.dumps(each, ensure_ascii=False) for each in [*lines, END]).encode()
    calls = [Call("a", "read", '{"path":"x"}'), Call("", "read", '{"path":"é"}')]
    expected = Reply("tool_calls", "a\u2028é", "hm", "thinking", {}, calls, Usage(30, 5))
    assert decode([body], "ollama") == expected
    assert_same_however_split(body, "ollama")


def test_a_whole_reply_may_lack_its_counts():
    body = json.dumps(line(content="hi") | {"done": True, "done_reason": "length"})
    assert decode([body], "ollama") == Reply("length", "hi")


def test_a_swallowed_call_leaves_a_reply_that_is_plainly_empty():
    assert decode(ndjson(line() | END), "ollama") == Reply("stop", usage=Usage(30, 5))


@pytest.mark.parametrize(
    ("last", "kind", "retryable"),
    [
        ({"error": "error parsing tool call: raw='ls', err=invalid character"}, "slip", True),
        ({"error": "an error was encountered while running the model: EOF"}, "server", True),
        ({"error": "the input length exceeds the context length"}, "overflow", False),
        (calling("a", "x"), "server", True),
    ],
)
def test_a_stream_without_done_is_no_reply(last, kind, retryable):
    assert outcome(ndjson(line(thinking="hm"), last), "ollama")[:2] == (kind, retryable)


@pytest.mark.parametrize("body", ['{"choices": []}\n', "<html>\n<title>Hi</title>\n", "data: {}\n"])
def test_another_kind_of_server_is_named_as_the_cause(body):
    _, retryable, message = outcome([body], "ollama")
    assert not retryable and 'provider = "openai"' in message
