import json
from contextlib import suppress

import msgspec
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from nodwyn.errors import ModelError
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.protocols.schemas import flattened
from nodwyn.models.protocols.table import protocol_for
from nodwyn.protocol_table import PROTOCOLS
from tests.support.scripted import delta, ndjson, sse
from tests.support.wire import Answers, decode, failures, outcome

TEXT = st.text('ab {}"\\\n\r\u2028é🙂', max_size=12)
ODD = st.sampled_from(["", "a", "{}", "{", "\ud83d", "\ude00", "error", "stop", "#", "429", "9s"])
SCALAR = ODD | st.sampled_from([None, True, False, 0, 1, -1, 400, 10**30, 0.5, float("inf")])
LOOSE = SCALAR | st.sampled_from([[], {}, [None], [[]], {"text": 1}, [{"text": "\ud800"}]])


def shaped(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def documents(*keys):
    def nest(inner):
        return st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(keys), inner)

    return st.recursive(SCALAR, nest, max_leaves=8)


CALL = shaped(
    index=st.integers(0, 1), id=ODD, function=shaped(name=ODD, arguments=LOOSE), extra_content=LOOSE
)
MESSAGE = shaped(
    content=ODD | st.lists(shaped(text=LOOSE, thinking=LOOSE), max_size=2),
    thinking=ODD,
    reasoning=LOOSE,
    reasoning_details=st.lists(shaped(text=LOOSE, signature=LOOSE, index=LOOSE), max_size=2),
    tool_calls=st.lists(CALL, max_size=2),
)
CHOICES = st.lists(shaped(delta=MESSAGE, message=MESSAGE, finish_reason=ODD), max_size=1)
USAGE = shaped(prompt_tokens=LOOSE, total_tokens=LOOSE, cost=LOOSE, prompt_tokens_details=LOOSE)
PAYLOADS = st.lists(shaped(choices=CHOICES, usage=USAGE, message=MESSAGE, eval_count=LOOSE))
CUTS = st.lists(st.integers(0, 600), max_size=6).map(sorted)


def split(body, cuts):
    return [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def assert_storable_or_an_error(chunks, provider):
    result = outcome(chunks, provider)
    if isinstance(result, Reply):
        msgspec.json.decode(msgspec.json.encode(result), type=Reply)
    else:
        assert result[2].startswith("models.test:8080") and result[2].encode()
    return result


@given(st.lists(TEXT), st.lists(st.dictionaries(TEXT, TEXT), max_size=3), st.integers(1, 9), CUTS)
def test_what_was_streamed_is_what_is_decoded(texts, arguments, size, cuts):
    events = [delta(content=text) for text in texts]
    written = [json.dumps(each) for each in arguments]
    for text in written:  # the hardest way: no ids, no indexes, and the name on every piece
        for start in range(0, len(text), size):
            function = {"name": "tool", "arguments": text[start : start + size]}
            events.append(delta(tool_calls=[{"function": function}]))
    body = "".join(sse(*(json.dumps(event, ensure_ascii=False) for event in events), "[DONE]"))
    reply = decode(split(body.encode(), cuts))
    assert (reply.content, [call.args for call in reply.calls]) == ("".join(texts), written)


@pytest.mark.parametrize("provider", ["openai", "ollama"])
@given(PAYLOADS, CUTS)
def test_odd_payloads_give_a_storable_reply_or_an_error(provider, payloads, cuts):
    chunks = sse(*payloads, "[DONE]") if provider == "openai" else ndjson(*payloads, {"done": True})
    body = "".join(chunks).encode()
    assert assert_storable_or_an_error([body], provider) == outcome(split(body, cuts), provider)


@pytest.mark.parametrize("provider", ["openai", "ollama"])
@given(st.lists(st.tuples(st.integers(0, 250), st.binary(max_size=3)), max_size=3), CUTS)
def test_damaged_bytes_give_a_storable_reply_or_an_error(provider, damage, cuts):
    message = {"content": "é", "tool_calls": [{"function": {"name": "a", "arguments": "{}"}}]}
    chunks = sse(delta(**message), delta("stop"), "[DONE]")
    if provider == "ollama":
        chunks = ndjson({"message": message}, {"message": message, "done": True})
    body = bytearray("".join(chunks).encode())
    for place, replacement in damage:
        body[place : place + 1] = replacement
    assert_storable_or_an_error(split(bytes(body), cuts), provider)


@given(documents("error", "message", "code", "loc", "details", "retryDelay", "param"), ODD)
def test_any_error_body_gives_a_printable_error(document, wait):
    error = failures().refusal(429, {"Retry-After": wait}, json.dumps(document).encode())
    assert str(error).isprintable() and (error.retry_after or 0) >= 0


LISTING_KEYS = (
    "data models id meta n_ctx owned_by model_info version has_more last_id pricing prompt"
)


@given(documents(*LISTING_KEYS.split()), st.sampled_from(list(PROTOCOLS)))
def test_any_listing_can_be_read(document, provider):
    with suppress(ModelError):
        described = trio.run(protocol_for(provider).describe, Answers(document), "http://h", "a")
        assert msgspec.json.encode(described) and not described.cutting


@given(documents("$ref", "allOf", "oneOf", "properties", "items", "required", "type", "const"))
def test_any_schema_can_be_flattened(schema):
    assert "$ref" not in flattened({"properties": {"p": schema}})["properties"]["p"]
