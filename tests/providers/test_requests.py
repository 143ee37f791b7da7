import json

import msgspec
import pytest
from msgspec.structs import replace

from nodwyn.errors import NodwynError
from nodwyn.log.events import Block, Call, Shape, ToolSpec
from nodwyn.models.protocols.protocol import Settings
from nodwyn.models.protocols.schemas import flattened
from nodwyn.models.protocols.table import protocol_for
from nodwyn.protocol_table import PROTOCOLS
from nodwyn.window.messages import AssistantMessage, Image, Result, UserMessage
from tests.support.scripted import delta, sse
from tests.support.wire import decode, failures

TOOL = ToolSpec("read", "Read.", {"type": "object", "properties": {"n": {"minimum": 1}}})
CALLING = AssistantMessage("", [Call("a", "read", '{"n": 1}')], "hm", "reasoning_content")
HISTORY = [
    UserMessage('é "x"\n', [Image("image/png", b"PNG")]),
    CALLING,
    UserMessage("", results=[Result("a", "read", "text")]),
    AssistantMessage("ok"),
]


def shape_of(provider="openai", url="http://h", **settings):
    return protocol_for(provider).shape(Settings(url, "m", **settings))


def body(shape, messages, system="Be brief.", tools=(TOOL,)):
    return protocol_for(shape.provider).body(shape, system, list(tools), messages)


def sent(shape, message):
    return json.loads(body(shape, [message]))["messages"][-1]


def test_an_error_keeps_the_servers_words_apart_from_the_advice():
    error = failures().refusal(400, {}, b'{"error": "it requires more system memory"}')
    assert "num_ctx" in str(error) and error.complaint == "it requires more system memory."


def adjusted(shape, complaint, status=400):
    error = failures().refusal(status, {}, json.dumps({"error": complaint}).encode())
    return protocol_for(shape.provider).adjust(shape, error)


# Logs hold the hashes of such bytes. If one of these tests fails, old sessions stop replaying.
def test_the_stored_format_of_chat_completions():
    quirks = ("blank-reasoning", "blank-signature")
    shape = Shape("openai", "http://h", "m", 1, {"stream": True, "temperature": 0.0}, quirks)
    assert body(shape, HISTORY).decode() == (
        '{"model":"m","stream":true,"temperature":0.0,"tools":[{"type":"function","function":'
        '{"name":"read","description":"Read.","parameters":{"type":"object","properties":'
        '{"n":{"minimum":1}}}}}],"messages":[{"role":"system","content":"Be brief."},'
        '{"role":"user","content":[{"type":"text","text":"é \\"x\\"\\n"},{"type":"image_url",'
        '"image_url":{"url":"data:image/png;base64,UE5H"}}]},{"role":"assistant","content":null,'
        '"reasoning_content":"hm","tool_calls":[{"id":"a","type":"function","function":'
        '{"name":"read","arguments":"{\\"n\\": 1}"},"extra_content":{"google":'
        '{"thought_signature":"skip_thought_signature_validator"}}}]},{"role":"tool",'
        '"tool_call_id":"a","content":"text"},{"role":"assistant","content":"ok",'
        '"reasoning_content":" "}]}'
    )


def test_the_stored_format_of_ollama():
    shape = Shape("ollama", "http://h", "m", 1, {"truncate": False, "options": {"num_ctx": 512}})
    assert body(shape, HISTORY).decode() == (
        '{"model":"m","truncate":false,"options":{"num_ctx":512},"tools":[{"type":"function",'
        '"function":{"name":"read","description":"Read.","parameters":{"type":"object",'
        '"properties":{"n":{"description":"(minimum 1)"}}}}}],"messages":[{"role":"system",'
        '"content":"Be brief."},{"role":"user","content":"é \\"x\\"\\n","images":["UE5H"]},'
        '{"role":"assistant","content":"","thinking":"hm","tool_calls":[{"id":"a","function":'
        '{"index":0,"name":"read","arguments":{"n": 1}}}]},{"role":"tool","content":"text",'
        '"tool_name":"read","tool_call_id":"a"},{"role":"assistant","content":"ok"}]}'
    )


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_shape_writes_the_same_bytes_after_a_trip_through_the_log(provider):
    shape = shape_of(provider, num_ctx=9, temperature=1.0, seed=0, keep_alive=0.5, effort="low")
    logged = msgspec.json.decode(msgspec.json.encode(shape), type=Shape)
    assert body(logged, HISTORY) == body(shape, HISTORY)


def test_equal_settings_write_equal_bytes():
    assert body(shape_of(temperature=0), HISTORY) == body(shape_of(temperature=0.0), HISTORY)


def test_a_log_from_a_later_encoder_is_refused_rather_than_misread():
    with pytest.raises(NodwynError, match="upgrade"):
        body(replace(shape_of(), encoder=2), HISTORY)


def test_only_what_was_asked_for_is_sent():
    request = json.loads(body(shape_of(stream=False), [UserMessage("hi")], "", ()))
    assert request == {
        "model": "m",
        "stream": False,
        "messages": [sent(shape_of(), UserMessage("hi"))],
    }
    assert shape_of().params == {"stream": True, "stream_options": {"include_usage": True}}


@pytest.mark.parametrize(
    ("url", "keys"),
    [
        ("http://localhost:8080", "stream_options max_tokens seed reasoning_effort"),
        ("https://api.openai.com/v1", "stream_options max_completion_tokens seed reasoning_effort"),
        ("https://api.mistral.ai/v1", "max_tokens random_seed reasoning_effort"),
        ("https://openrouter.ai/api/v1", "stream_options max_tokens seed reasoning"),
    ],
)
def test_each_host_gets_its_own_names_for_things(url, keys):
    shape = shape_of(url=url, max_output=9, seed=0, effort="low")
    assert list(shape.params) == ["stream", *keys.split()]


def test_anthropic_models_on_openrouter_are_asked_to_cache_the_prompt():
    shape = protocol_for("openai").shape(Settings("https://openrouter.ai", "anthropic/claude"))
    assert shape.url == "https://openrouter.ai/api/v1/chat/completions"
    assert shape.params["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("provider", "urls", "endpoint"),
    [
        ("openai", "| |/|/v1|/v1/|/v1/chat/completions/", "/v1/chat/completions"),
        ("openai", "|/api/v4|/api/v4/", "/api/v4/chat/completions"),
        ("openai", "|/chat/completions", "/chat/completions"),
        ("ollama", "| |/|/v1|/v1/|/api|/api/chat/", "/api/chat"),
        ("ollama", "|/ollama|/ollama/v1", "/ollama/api/chat"),
    ],
)
def test_an_address_works_however_it_is_written(provider, urls, endpoint):
    for path in urls.split("|")[1:]:
        assert shape_of(provider, f"http://h:1{path.strip()}").url == f"http://h:1{endpoint}"


def test_ollama_is_always_told_its_context_and_not_to_cut():
    shape = shape_of("ollama", num_ctx=256, keep_alive=-1)
    assert shape.params == {
        "stream": True,
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": 256},
        "keep_alive": -1,
    }
    assert adjusted(shape, "unknown field truncate, shift, options, num_ctx") is None


@pytest.mark.parametrize(("effort", "think"), [("none", False), ("minimal", "low"), ("max", "max")])
def test_an_effort_becomes_a_think_value_that_ollama_takes(effort, think):
    shape = shape_of("ollama", effort=effort)
    assert shape.params["think"] == think
    assert "think" not in adjusted(shape, '"m" does not support thinking')[0].params


def test_reasoning_returns_as_it_came():
    details = {"reasoning_details": [{"data": "x"}]}
    wire = sent(shape_of(), AssistantMessage("ok", [], "hm", "reasoning", details))
    assert wire == {"role": "assistant", "content": "ok", "reasoning": "hm", **details}
    parts = sent(shape_of(), AssistantMessage("ok", [], "hm", "content"))["content"]
    assert [part["type"] for part in parts] == ["thinking", "text"]


def test_gemini_and_deepseek_get_stand_ins_for_another_models_calls():
    foreign = AssistantMessage("", [Call("a", "read", "{}")] * 2)
    gemini = shape_of(url="https://generativelanguage.googleapis.com")
    assert ["extra_content" in call for call in sent(gemini, foreign)["tool_calls"]] == [
        True,
        False,
    ]
    signed = AssistantMessage("", [Call("a", "read", "{}", {"own": 1})])
    assert sent(gemini, signed)["tool_calls"][0]["extra_content"] == {"own": 1}
    assert "reasoning_content" in sent(shape_of(url="https://api.deepseek.com"), foreign)
    assert list(sent(shape_of(), foreign)) == ["role", "content", "tool_calls"]


@pytest.mark.parametrize(
    ("complaint", "gone", "added"),
    [
        ("body.stream_options: Extra inputs are not permitted", ["stream_options"], {}),
        ("'temperature' does not support 0 with reasoning models", ["temperature"], {}),
        ("Unsupported parameter: 'max_tokens'", ["max_tokens"], {"max_completion_tokens": 9}),
        ("max_tokens must be at most 8", ["max_tokens"], {}),
        ("To use function tools, set reasoning_effort to 'none'", [], {"reasoning_effort": "none"}),
        ("You must be verified to stream this model", ["stream_options"], {"stream": False}),
    ],
)
def test_a_refused_key_is_changed_and_the_user_is_told(complaint, gone, added):
    shape = shape_of(max_output=9, temperature=0, seed=1)
    after, sentence = adjusted(shape, complaint)
    assert after.params == {k: v for k, v in shape.params.items() if k not in gone} | added
    assert sentence.startswith("m ")


def test_a_complaint_about_reasoning_changes_how_messages_are_written():
    refused, _ = adjusted(shape_of(), "property 'reasoning_content' is unsupported")
    assert "reasoning_content" not in sent(refused, CALLING)
    wanted, _ = adjusted(shape_of(), "The `reasoning_content` must be passed back to the API.")
    assert "reasoning_content" in sent(wanted, AssistantMessage("ok"))


def test_other_failures_adjust_nothing():
    shape = shape_of(max_output=9, seed=1)
    assert adjusted(shape, "the upstream seeds are bad") is None
    assert adjusted(shape, "seed", status=500) is None
    assert adjusted(shape, "max_tokens exceeds the context window") is None


def test_adjusting_ends_even_if_the_server_complains_of_everything():
    shape, tries = shape_of(max_output=9, temperature=0, seed=1, effort="low"), 0
    everything = "unknown: tools none thought_signature reasoning_content max_completion_tokens "
    complaint = everything + " ".join(shape.params)
    while adjustment := adjusted(shape, complaint):
        shape, tries = adjustment[0], tries + 1
        assert tries < 20
    assert shape.params == {"stream": False}


def test_ollama_is_sent_schemas_that_it_can_show():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    properties = {
        "n": {"type": "integer", "description": "Lines", "default": 5, "minimum": 1},
        "tree": {"type": "array", "items": {"allOf": [{"$ref": "#/$defs/Node"}]}},
        "mode": {"oneOf": [{"const": "a"}, {"type": "null"}]},
    }
    assert flattened({"$defs": {"Node": node}, "properties": properties})["properties"] == {
        "n": {"type": "integer", "description": "Lines (default 5, minimum 1)"},
        "tree": {"type": "array", "items": node | {"properties": {"next": {"type": "object"}}}},
        "mode": {"anyOf": [{"enum": ["a"]}, {"type": "null"}]},
    }


def test_references_that_multiply_stay_small():
    levels = {f"{n}": {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 9} for n in range(30)}
    assert len(json.dumps(flattened({"$defs": levels, "$ref": "#/$defs/0"}))) < 20_000


BLOCKS = {
    "anthropic": [
        Block("reasoning", {"type": "thinking", "thinking": "hm", "signature": "s"}),
        Block("call", {"type": "tool_use", "id": None, "name": None, "input": None}),
    ],
    "responses": [
        Block("reasoning", {"id": "rs", "type": "reasoning", "summary": []}),
        Block("call", {"id": "fc", "type": "function_call", "call_id": None}),
    ],
}


def block_history(provider):
    failed = Result("a", "read", "no", [Image("image/png", b"PNG")], failed=True)
    return [
        UserMessage("é"),
        replace(CALLING, blocks=BLOCKS.get(provider, [])),
        UserMessage("more", results=[failed]),
        replace(CALLING, blocks=BLOCKS.get(provider, [])[1:], lost_reasoning=True),
        UserMessage("", results=[Result("a", "read", "text")]),
        AssistantMessage("ok"),
    ]


def test_the_stored_format_of_anthropic_messages():
    shape = Shape("anthropic", "http://h", "m", 1, {"cache_control": {"type": "ephemeral"}})
    assert body(shape, block_history("anthropic")).decode() == (
        '{"model":"m","cache_control":{"type":"ephemeral"},"tools":[{"name":"read","description":'
        '"Read.","input_schema":{"type":"object","properties":{"n":{"minimum":1}}}}],"system":'
        '[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],"messages":['
        '{"role":"user","content":[{"type":"text","text":"é"}]},{"role":"assistant","content":['
        '{"type":"thinking","thinking":"hm","signature":"s"},{"type":"tool_use","id":"a","name":'
        '"read","input":{"n": 1}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":'
        '"a","content":[{"type":"text","text":"no"},{"type":"image","source":{"type":"base64",'
        '"media_type":"image/png","data":"UE5H"}}],"is_error":true},{"type":"text","text":"more"}]}'
        ',{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"read","input":'
        '{"n": 1}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":'
        '"text"}]},{"role":"assistant","content":[{"type":"text","text":"ok"}]}]}'
    )


def test_the_stored_format_of_responses():
    shape = Shape("responses", "http://h", "m", 1, {"store": False})
    assert body(shape, block_history("responses")).decode() == (
        '{"model":"m","store":false,"tools":[{"type":"function","name":"read","description":'
        '"Read.","parameters":{"type":"object","properties":{"n":{"minimum":1}}},"strict":false}],'
        '"instructions":"Be brief.","input":[{"type":"message","role":"user","content":[{"type":'
        '"input_text","text":"é"}]},{"id":"rs","type":"reasoning","summary":[]},{"id":"fc","type":'
        '"function_call","call_id":"a","name":"read","arguments":"{\\"n\\": 1}"},{"type":'
        '"function_call_output","call_id":"a","output":[{"type":"input_text","text":"no"},{"type":'
        '"input_image","image_url":"data:image/png;base64,UE5H","detail":"auto"}]},{"type":'
        '"message","role":"user","content":[{"type":"input_text","text":"more"}]},{"type":'
        '"function_call","call_id":"a","name":"read","arguments":"{\\"n\\": 1}"},{"type":'
        '"function_call_output","call_id":"a","output":"text"},{"type":"message","role":'
        '"assistant","content":"ok"}]}'
    )


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_request_is_shown_alike_on_every_protocol(provider):
    shown = protocol_for(provider).show(body(shape_of(provider), block_history(provider)))
    assert [tool.name for tool in shown.tools] == ["read"] and shown.options["model"] == "m"
    said = [(message.role, message.text) for message in shown.messages]
    assert said[:2] == [("system", "Be brief."), ("user", "é")]
    assert said[-2:] == [("tool", "text"), ("assistant", "ok")]
    calls = [(name, json.loads(args)) for m in shown.messages for name, args in m.calls]
    assert calls == [("read", {"n": 1})] * 2
    assert "[image" in str(said) and "UE5H" not in str(shown)


def test_mistrals_signature_and_glms_thinking_stay_in_the_history():
    part = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}], "signature": "s"}
    reply = decode(sse(delta(content=[part]), delta("stop", content="ok")))
    message = AssistantMessage("ok", [], reply.thinking, reply.thinking_field, blocks=reply.blocks)
    assert sent(shape_of(), message)["content"][0] == part
    assert shape_of(url="https://api.z.ai").params["thinking"]["clear_thinking"] is False


def test_an_open_object_that_may_be_null_is_not_sent_as_strict():
    schema = {"type": "object", "additionalProperties": False, "required": ["a"]}
    schema["properties"] = {"a": {"type": ["object", "null"]}}
    assert not shape_of(schema=schema).params["response_format"]["json_schema"]["strict"]
