"""The options of one request, and what becomes of a request that a server refuses in part."""

import json

import pytest

from nodwyn.log import events as ev
from nodwyn.protocol_table import PROTOCOLS
from tests.support.harness import of
from tests.support.scripted import call, error, raw_call, reply

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
ALL = f"""(temperature . 0.5) (seed . 3) (stop "a" "b") (max-output . 500)
          (tool-choice . "fs-read") (schema . {json.dumps(json.dumps(SCHEMA))})"""
FORMAT = {"name": "reply", "schema": SCHEMA, "strict": False}
SENT = {
    "ollama": {
        "options": {"num_ctx": 9000, "num_predict": 500, "temperature": 0.5, "seed": 3}
        | {"stop": ["a", "b"]},
        "format": SCHEMA,
    },
    "openai": {
        "temperature": 0.5,
        "seed": 3,
        "stop": ["a", "b"],
        "max_tokens": 500,
        "tool_choice": {"type": "function", "function": {"name": "fs-read"}},
        "response_format": {"type": "json_schema", "json_schema": FORMAT},
    },
    "anthropic": {
        "temperature": 0.5,
        "stop_sequences": ["a", "b"],
        "max_tokens": 500,
        "tool_choice": {"type": "tool", "name": "fs-read"},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    },
    "responses": {
        "temperature": 0.5,
        "max_output_tokens": 500,
        "tool_choice": {"type": "function", "name": "fs-read"},
        "text": {"format": {"type": "json_schema", **FORMAT}},
    },
}
IGNORED = {"ollama": "tool-choice", "openai": "", "anthropic": "seed", "responses": "seed stop"}


def asking(options):
    return f'(string-join (assoc-ref (model-turn "control" \'({options})) \'ignored) " ")'


def notes(session):
    return " ".join(note.text for note in of(session, ev.Note))


@pytest.mark.parametrize("provider", PROTOCOLS)
async def test_each_option_is_sent_or_said_to_be_ignored(agent, use, vendor, provider):
    vendor.capabilities = {}
    use(provider, num_ctx=9000)
    vendor.script("Hello.", call("fs-read", path="a"))
    session, end = await agent.turn(f"(model-turn) {asking(ALL)}")
    plain, with_options = (request.json for request in vendor.requests)
    assert {key: with_options[key] for key in SENT[provider]} == SENT[provider]
    assert all(plain.get(key) != value for key, value in SENT[provider].items())
    assert (end.answer or "") == IGNORED[provider]
    assert all(f"{option} is ignored" in notes(session) for option in IGNORED[provider].split())


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ('(tool-choice . "fs-reed")', "did you mean fs-read"),
        ('(tools . #f) (tool-choice . "required")', "offers no tool"),
        ('(schema . "{")', "JSON Schema"),
        ('(schema . "[]")', "JSON Schema"),
        ("(max-output . 0)", "max-output"),
        ("(temperature . -1)", "temperature"),
        ("(temperature . +nan.0)", "temperature"),
        ('(stop "")', "stop"),
    ],
)
async def test_a_bad_option_is_named_and_nothing_is_sent(agent, server, options, said):
    _, end = await agent.turn(asking(options))
    assert said in end.error and server.requests == []


async def test_a_tool_choice_that_the_server_passes_over_is_reported(agent, server):
    server.script("No call.")
    session, end = await agent.turn(asking('(tool-choice . "required")'))
    assert end.answer == "tool-choice" and "did not keep to it" in notes(session)


async def test_a_refused_option_stays_out_while_the_others_vary(agent, server):
    server.always(
        lambda r: error(400, "bad temperature") if r.json.get("temperature") == 9 else "ok"
    )
    options = ["(temperature . 9) (seed . 1)", "(temperature . 1)", "(temperature . 9) (seed . 2)"]
    _, end = await agent.turn(" ".join(map(asking, options)))
    assert [request.json.get("temperature") for request in server.requests] == [9, None, 1, None]
    assert end.answer == "temperature"


@pytest.mark.parametrize(
    ("modes", "effort", "thinking", "sent_effort"),
    [
        (["adaptive"], None, {"type": "adaptive", "display": "summarized"}, None),
        (["adaptive"], "xhigh", {"type": "adaptive", "display": "summarized"}, "xhigh"),
        (["adaptive"], "none", {"type": "adaptive", "display": "summarized"}, "low"),
        (["adaptive", "disabled"], "none", {"type": "disabled"}, None),
        (["enabled"], None, None, None),
        (["enabled"], "medium", {"type": "enabled", "budget_tokens": 8192}, None),
        ([], "high", None, None),
    ],
)
async def test_anthropics_list_says_how_a_model_thinks(
    agent, use, vendor, modes, effort, thinking, sent_effort
):
    types = {mode: {"supported": mode in modes} for mode in ("adaptive", "enabled", "disabled")}
    vendor.capabilities = {"thinking": {"types": types}}
    vendor.models = {f"older-{n}": 1 for n in range(45)} | {"scripted-20261001": 10**6}
    use("anthropic", **{"effort": effort} if effort else {})
    vendor.script("ok")
    session, _ = await agent.turn('(model-turn) ""')
    body = vendor.requests[0].json
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (
        thinking,
        sent_effort,
    )
    assert (of(session, ev.LlmReq)[0].num_ctx, body["max_tokens"]) == (10**6, 64000)


@pytest.mark.parametrize(
    ("provider", "complaint", "changed"),
    [
        ("anthropic", "max_tokens: 50000 > 8192, which is the maximum", {"max_tokens": 8192}),
        (
            "anthropic",
            "adaptive thinking is not supported on this model",
            {"thinking": {"type": "enabled", "budget_tokens": 16384}, "output_config": None},
        ),
        ("anthropic", "cache_control: Extra inputs are not permitted", {"cache_control": None}),
        (
            "responses",
            "Your organization must be verified to generate reasoning summaries.",
            {"reasoning": {"effort": "high"}},
        ),
        (
            "responses",
            "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
            {"reasoning": {"summary": "auto"}},
        ),
    ],
)
async def test_what_a_vendor_refuses_is_changed(agent, use, vendor, provider, complaint, changed):
    use(provider, effort="high")
    vendor.script(error(400, complaint), "ok")
    _, end = await agent.turn('(model-turn) ""')
    assert end.error is None
    assert {key: vendor.requests[1].json.get(key) for key in changed} == changed


NEEDS_RESPONSES = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


@pytest.mark.parametrize(
    ("effort", "takes_none", "outcome"),
    [(None, True, "done"), (None, False, "error"), ("high", True, "error")],
)
async def test_a_model_that_wants_responses_names_the_line_to_change(
    agent, configure, server, effort, takes_none, outcome
):
    def answer(request):
        if request.json.get("reasoning_effort") != "none":
            return error(400, NEEDS_RESPONSES)
        return "ok" if takes_none else error(400, "'reasoning_effort' does not support 'none'")

    configure(effort=effort)
    server.always(answer)
    session, end = await agent.turn('(model-turn) ""')
    assert end.outcome == outcome and 'provider = "responses"' in (end.error or notes(session))


async def test_a_low_balance_caps_the_reply(agent, server):
    low = "requires more credits, or fewer max_tokens. You requested 65536, but can only afford {}."
    server.script(error(402, low.format(30000)), "ok", error(402, low.format(12)))
    _, end = await agent.turn('(model-turn) (model-turn) ""')
    assert [request.json.get("max_tokens") for request in server.requests] == [None, 15000, 15000]
    assert end.error_kind == "quota" and "max_output" in end.error


async def test_an_error_carries_its_status_and_wait(agent, server):
    server.script(error(429, "slow down", {"Retry-After": 7}))
    asked = '(model-turn "control" \'((retry . #f)))'
    session, end = await agent.turn(
        f'(guard (e (#t (concat (error-status e) " " (exact (error-retry-after e))))) {asked})'
    )
    (logged,) = of(session, ev.LlmError)
    assert (end.answer, logged.status, logged.retry_after) == ("429 7", 429, 7)


async def test_a_long_overload_is_outlasted(agent, use, vendor):
    use("anthropic")
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    vendor.script(*[error(529, overloaded, {"Retry-After": 0})] * 14, "ok")
    assert (await agent.turn('(model-turn) ""'))[1].error is None


@pytest.mark.parametrize(
    ("provider", "reason", "kind"),
    [
        ("openai", "content_filter", "filtered"),
        ("openai", "sensitive", "filtered"),
        ("openai", "model_context_window_exceeded", "overflow"),
        ("anthropic", "refusal", "filtered"),
        ("anthropic", "model_context_window_exceeded", "overflow"),
        ("responses", "content_filter", "filtered"),
    ],
)
async def test_a_reply_that_was_cut_is_paid_for_and_is_no_answer(
    agent, use, vendor, provider, reason, kind
):
    use(provider, price_output=1e6)
    vendor.script(reply("I changed the", [call("fs-write", path="a", content="")], done=reason))
    session, end = await agent.turn("(assoc-ref (model-turn) 'content)")
    assert end.error_kind == kind and not of(session, ev.LlmResp)
    assert of(session, ev.LlmError)[0].usage.cost == session.details().cost == 10


@pytest.mark.parametrize("provider", ["anthropic", "responses"])
@pytest.mark.parametrize(("prices", "write"), [({}, 2.5), ({"price_cache_write": 4}, 4)])
async def test_cache_writes_are_logged_and_priced(agent, use, vendor, provider, prices, write):
    use(provider, price_input=2, price_cached_input=0.1, price_output=10, **prices)
    vendor.always("ok")
    session, _ = await agent.turn('(model-turn) (model-turn) ""', "go " * 1000)
    usage, bill = of(session, ev.LlmResp)[1].usage, vendor.bills[1]
    assert bill.read and bill.written
    assert (usage.prompt_tokens, usage.cached_tokens, usage.cache_write_tokens) == (
        (bill.prompt, bill.read, bill.written)
    )
    plain = bill.prompt - bill.read - bill.written
    assert usage.cost * 1e6 == pytest.approx(
        plain * 2 + bill.read * 0.1 + bill.written * write + 100
    )


async def test_raw_tabs_and_newlines_in_arguments_mean_themselves(agent, server, project):
    arguments = '{\n\t"path": "Makefile",\n\t"content": "all:\n\techo \\"a\\"\n"\n}'
    server.script(raw_call("fs-write", arguments), "ok")
    await (await agent.open()).run_turn("go")
    assert (project / "Makefile").read_text() == 'all:\n\techo "a"\n'
    shown = server.requests[1].messages[-2]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(shown) == json.loads(arguments, strict=False)


async def test_a_files_content_may_come_as_a_json_value(agent, server, project):
    server.script(call("fs-write", path="package.json", content={"private": True}), "ok")
    await (await agent.open()).run_turn("go")
    assert json.loads((project / "package.json").read_text()) == {"private": True}


async def test_an_overflow_in_other_words_is_compacted_away(agent, server, project):
    (project / "a").write_text("some line\n" * 500)
    note = "The task is to read the file a. It has been read, and nothing is left to do."
    too_long = error(400, "max_tokens must be at least 1, got -412.")
    server.script(call("fs-read", path="a"), too_long, note, "Finished.")
    session = await agent.open()
    assert (await session.run_turn("go")).outcome == "done"
    assert note in server.requests[-1].messages[-1]["content"]


async def test_an_ollama_that_would_cut_a_prompt_is_sent_none_that_might_not_fit(
    agent, configure, server
):
    server.routes["/api/version"] = {"version": "0.12.5"}
    configure(provider="ollama", num_ctx=8192)
    server.always("ok")
    ends = [(await agent.turn('(model-turn) ""', "7" * size))[1] for size in (1000, 9000)]
    assert [end.error_kind for end in ends] == [None, "overflow"] and len(server.requests) == 1
