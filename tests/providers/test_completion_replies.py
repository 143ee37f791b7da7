import itertools
import json

import pytest

from nodwyn.errors import ModelError
from nodwyn.log.events import Call, Usage
from nodwyn.models.protocols import decoder, framing
from tests.support.scripted import delta, sse
from tests.support.wire import assert_same_however_split, decode

X, Y = '{"path":"x"}', '{"path":"y"}'
SIGNED = {"google": {"thought_signature": "c2ln"}}


def piece(arguments=None, name=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def streamed(*events, finish="stop"):
    return decode(sse(*events, delta(finish), "[DONE]"))


def failure(chunks):
    with pytest.raises(ModelError) as caught:
        decode(chunks)
    return caught.value


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("space", ["", " "])
def test_every_legal_framing_gives_the_same_text_wherever_it_is_split(end, space):
    text = "a\u2028b\u2029c\x85 日本 🙂"
    event = json.dumps(delta(content=text), ensure_ascii=False)
    lines = ["\ufeff: OPENROUTER PROCESSING", "", "event: ping", "data: ping", "", "id: 1"]
    lines += [f"data:{space}{event[:11]}", f"data:{space}{event[11:]}", "", f"data:{space}[DONE]"]
    body = end.join(lines).encode()
    assert decode([body]).content == text
    assert_same_however_split(body)


TWO_CALLS = {
    "in pieces": [
        *(piece("", "read", index=0, id="a"), piece(X[:5], index=0), piece(X[5:], index=0)),
        *(piece("", "read", index=1, id="b"), piece(Y, index=1)),
    ],
    "interleaved": [
        *(piece(X[:5], "read", index=0, id="a"), piece(Y[:5], "read", index=1, id="b")),
        *(piece(X[5:], index=0), piece(Y[5:], index=1)),
    ],
    "interleaved by id": [
        *(piece(X[:5], "read", id="a"), piece(Y[:5], "read", id="b")),
        *(piece(X[5:], id="a"), piece(Y[5:], id="b")),
    ],
    "one index": [piece(X, "read", index=0, id="a"), piece(Y, "read", index=0, id="b")],
    "no index": [piece(X, "read", id="a"), piece(Y, "read", id="b")],
    "no id": [piece(X, "read", index=0), piece(Y, "read", index=0)],
    "neither, in pieces": [piece("", "read"), piece(X), piece("", "read"), piece(Y)],
    "one id": [piece(X, "read", index=0, id="a"), piece(Y, "read", index=1, id="a")],
    "one id and index": [piece(X, "read", index=0, id="a"), piece(Y, "read", index=0, id="a")],
    "blank id and name later": [
        *(piece(X[:5], "read", index=0, id="a"), piece(X[5:], "", index=0, id="")),
        piece(Y, "read", index=1, id="b"),
    ],
    "id and name on every piece": [
        *(piece(part, "read", index=0, id="a") for part in (X[:5], X[5:], "")),
        piece(Y, "read", index=1, id="b"),
    ],
    "a fresh id on every piece": [
        *(piece(X[:5], "read", index=0, id="a"), piece(X[5:], index=0, id="a2")),
        piece(Y, "read", index=1, id="b"),
    ],
    "arguments as objects": [piece({"path": p}, "read", index=n) for n, p in enumerate("xy")],
}


@pytest.mark.parametrize("events", TWO_CALLS.values(), ids=TWO_CALLS)
def test_parallel_calls_stay_apart(events):
    reply = streamed(*events)
    assert [(call.name, call.args) for call in reply.calls] == [("read", X), ("read", Y)]
    assert reply.done == "tool_calls"


def test_braces_inside_arguments_do_not_begin_a_call():
    parts = ['{"code":"if (a) {}', '{}"}']
    reply = streamed(*(piece(part, "write", index=0) for part in parts))
    assert [call.args for call in reply.calls] == ["".join(parts)]


def test_a_signature_that_comes_alone_stays_with_its_call():
    for alone in (delta(tool_calls=[{"extra_content": SIGNED}]), delta(extra_content=SIGNED)):
        assert streamed(piece(X, "read", id="a"), alone).calls == [Call("a", "read", X, SIGNED)]


def test_a_call_without_arguments_has_none_unless_it_was_cut_off():
    assert streamed(piece("", "list", id="a")).calls[0].args == "{}"
    cut = streamed(piece('{"path":', "read", id="a"), piece("", "list", id="b"), finish="length")
    assert (cut.done, [call.args for call in cut.calls]) == ("length", ['{"path":', "{"])


def test_the_calls_decide_how_a_reply_ended():
    assert streamed(delta(content="hi"), finish="tool_calls").done == "stop"
    assert streamed(finish="content_filter").done == decoder.FILTERED


def test_a_stream_needs_a_finish_reason_or_done():
    start = sse(delta(content="Hel"))
    assert decode(start + sse("[DONE]")).content == "Hel"
    assert decode(start + sse(delta("stop"))).content == "Hel"
    assert decode([*start, *sse(delta("stop")), 'data: {"choices":[],"usa']).content == "Hel"
    for cut in (start, [*start, 'data: {"choi'], [], [": keep-alive\n\n"], ['{"choices":[{']):
        assert failure(cut).retryable and "before the reply's end" in str(failure(cut))


def test_nothing_after_done_is_read():
    assert decode(sse(delta(content="a"), "[DONE]", delta(content="b"), "junk")).content == "a"


def test_null_fields_are_no_fields():
    nulls = delta(role=None, content=None, tool_calls=None, reasoning=None, refusal=None)
    reply = streamed({"choices": None}, nulls | {"usage": None, "error": None}, delta(content="a"))
    assert (reply.content, reply.calls, reply.usage) == ("a", [], Usage())


def test_a_whole_reply_is_read_whatever_was_asked_for():
    calls = [{"function": {"name": "list", "arguments": ""}}] * 2
    message = {"content": None, "reasoning": "hm", "tool_calls": calls}
    body = "\n\n" + json.dumps({"choices": [{"message": message}]}, indent=2)
    reply = decode([body])
    assert (reply.calls, reply.thinking) == ([Call("", "list", "{}")] * 2, "hm")
    assert_same_however_split(body.encode())


def test_a_refusal_is_shown_as_the_reply():
    assert streamed(delta(refusal="I can't.")).content == "I can't."


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"reasoning_content": "hm"}, "reasoning_content"),
        ({"reasoning": "hm"}, "reasoning"),
        ({"reasoning_content": "hm", "reasoning": "hm"}, "reasoning_content"),
        ({"content": [{"type": "thinking", "thinking": [{"text": "hm"}]}]}, "content"),
    ],
)
def test_reasoning_is_kept_once_with_the_name_that_it_came_under(fields, name):
    reply = streamed(delta(**fields), delta(content=[{"type": "text", "text": "ok"}]))
    assert (reply.thinking, reply.thinking_field, reply.content) == ("hm", name, "ok")


def test_pieces_of_a_reasoning_block_are_joined_and_blocks_are_not():
    text = {"type": "reasoning.text", "index": 0}
    sealed = [{"type": "reasoning.encrypted", "index": 0, "id": id, "data": id} for id in "pq"]
    pieces = [text | {"text": "a", "signature": None}, text | {"text": "b"}]
    pieces += [text | {"signature": "S"}, *sealed]
    reply = streamed(*(delta(reasoning_details=[part]) for part in pieces))
    assert reply.opaque == {"reasoning_details": [text | {"text": "ab", "signature": "S"}, *sealed]}


def test_encrypted_blocks_stay_apart_though_they_share_an_index_and_have_no_id():
    sealed = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "pq"]
    reply = streamed(*(delta(reasoning_details=[block]) for block in sealed))
    assert reply.opaque == {"reasoning_details": sealed}


def test_halves_of_an_emoji_are_joined_and_a_lone_half_is_replaced():
    halves = [delta(content=half) for half in ("\ud83d", "\ude00", "\ud83d")]
    reply = streamed(*halves, piece('{"a":"\udc00"}', "\ud800", extra_content={"\ud800": 1}))
    assert reply.content == "😀\ufffd"
    assert reply.calls == [Call("", "\ufffd", '{"a":"\ufffd"}', {"\ufffd": 1})]


def test_bytes_that_are_not_utf8_are_replaced():
    body = b'data: {"choices":[{"delta":{"content":"a\xffb"},"finish_reason":"stop"}]}\n\n'
    assert decode([body]).content == "a\ufffdb"


COUNTS = {"prompt_tokens": 100, "completion_tokens": 7}
OWN_KEY = {"cost": 0.25, "cost_details": {"upstream_inference_cost": 2}}


@pytest.mark.parametrize(
    ("last", "usage"),
    [
        ({"usage": COUNTS | {"prompt_tokens_details": {"cached_tokens": 60}}}, Usage(100, 7, 60)),
        ({"usage": COUNTS | {"prompt_cache_hit_tokens": 64}}, Usage(100, 7, 64)),
        ({"x_groq": {"usage": COUNTS}}, Usage(100, 7)),
        ({"usage": COUNTS | {"total_tokens": 150}}, Usage(100, 50)),
        ({"usage": {"total_tokens": 150}}, Usage()),
        ({"usage": COUNTS | {"cost": 0}}, Usage(100, 7, 0, 0.0)),
        ({"usage": COUNTS | OWN_KEY}, Usage(100, 7, 0, 0.25)),
        ({"usage": COUNTS | OWN_KEY | {"is_byok": True}}, Usage(100, 7, 0, 2.25)),
        ({"usage": {"prompt_tokens": -1, "completion_tokens": "7", "cost": float("nan")}}, Usage()),
    ],
)
def test_usage_and_cost_are_read_after_the_finish_reason(last, usage):
    assert decode(sse(delta("stop"), {"choices": [], **last}, "[DONE]")).usage == usage


BROKE = {"code": 502, "message": "it broke"}


@pytest.mark.parametrize(
    "body",
    [
        [json.dumps({"error": BROKE})],
        [json.dumps([{"error": BROKE}])],
        [json.dumps({"object": "error", **BROKE})],
        sse(delta(content="a"), {"error": BROKE}),
        sse(delta(content="a"), {"choices": [{"finish_reason": "error", "error": BROKE}]}),
        sse(delta(content="a"), {"x_groq": {"error": "it broke"}}),
        [*sse(delta(content="a")), f"event: error\ndata: {json.dumps(BROKE)}\n\n"],
        [*sse(delta(content="a")), f"error: {json.dumps(BROKE)}\n\n"],
        [*sse(delta(content="a")), json.dumps({"error": BROKE})],
    ],
)
def test_an_error_inside_a_success_is_an_error_with_the_servers_words(body):
    error = failure(body)
    assert (error.kind, error.retryable) == ("server", True)
    assert "it broke" in str(error)
    assert_same_however_split("".join(body).encode())


def test_an_inner_code_decides_whether_to_try_again():
    assert not failure(sse({"error": {"code": 400, "message": "no"}})).retryable
    assert failure(sse({"error": {"code": "429", "message": "no"}})).kind == "rate-limit"
    assert failure([json.dumps({"object": "error", "code": 402, "message": "no"})]).kind == "quota"
    assert failure(sse(delta("error"), "[DONE]")).retryable
    assert failure(sse(delta("MALFORMED_FUNCTION_CALL"))).kind == "slip"


@pytest.mark.parametrize(
    ("body", "quoted"),
    [
        ("<!doctype html><title>Sign in</title>\n", "a web page (Sign in)"),
        ("Ollama is running", "Ollama is running"),
        ('{"status": "ok"}', '"status"'),
        ('{"choices": 7}', '"choices"'),
        ("\x1b[2Jhello", r"\x1b[2Jhello"),
    ],
)
def test_something_that_is_no_model_server_points_to_the_url(body, quoted):
    error = failure([body])
    assert not error.retryable
    assert quoted in str(error) and "Check the url" in str(error)


def test_an_endless_page_is_refused_at_its_start():
    assert "a web page" in str(failure(itertools.repeat("<p>Hello</p>\n")))


def test_garbage_in_the_middle_of_a_stream_is_not_skipped():
    error = failure(sse(delta(content="a"), "{oops", delta("stop")))
    assert error.retryable and "{oops" in str(error)


@pytest.mark.parametrize("depth", [100, 100_000])
def test_absurd_nesting_is_an_error(depth):
    event = json.dumps(piece(X, "read", extra_content="@"))
    assert failure(sse(event.replace('"@"', "[" * depth + "]" * depth), "[DONE]"))


@pytest.mark.parametrize(
    ("start", "again", "said"),
    [
        ("", sse(delta(content="la " * 100))[0], "characters"),
        ("", sse(piece("{}", "read"))[0], "tool calls"),
        ("", ": " + "x" * 1000 + "\n\n", "bytes,"),
        ("data: ", "x" * 1000, "in one piece"),
        ("", "data: x\n" * 100, "in one piece"),
        ("{", " " * 1000, "in one piece"),
    ],
    ids=["text", "calls", "comments", "one line", "one event", "one object"],
)
def test_a_reply_without_end_is_dropped(monkeypatch, start, again, said):
    monkeypatch.setattr(decoder, "MAX_REPLY_CHARS", 10_000)
    monkeypatch.setattr(decoder, "MAX_BODY_BYTES", 1_000_000)
    monkeypatch.setattr(framing, "MAX_PAYLOAD_BYTES", 100_000)
    error = failure([start, *[again] * 2000])
    assert said in str(error) and not error.retryable


def test_ollamas_compatible_endpoint_earns_a_warning():
    reply = decode(sse(delta("stop") | {"system_fingerprint": "fp_ollama"}))
    assert 'provider = "ollama"' in reply.warning
    assert streamed().warning is None


@pytest.mark.parametrize(
    ("counts", "read", "written"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 90}}, 5, 90),
        ({"num_cached_tokens": 98}, 98, 0),
    ],
)
def test_what_was_read_from_the_cache_and_written_to_it_is_counted(counts, read, written):
    usage = decode(sse(delta("stop"), {"usage": {"prompt_tokens": 100} | counts})).usage
    assert (usage.cached_tokens, usage.cache_write_tokens) == (read, written)


def test_an_empty_delta_does_not_hide_a_whole_reply():
    choice = {"message": {"content": "Hi"}, "delta": {"content": ""}, "finish_reason": "stop"}
    assert decode([json.dumps({"choices": [choice]})]).content == "Hi"
