"""Reasoning goes back as it came until history is edited, against the strict scripted vendor."""

import json

import pytest

from nodwyn.log import events as ev
from nodwyn.protocol_table import PROTOCOLS
from tests.support import long_session
from tests.support.harness import of
from tests.support.scripted import call, delta, error, raw, reply, sse

bound = pytest.mark.parametrize("provider", ["anthropic", "responses"])
READ = reply("Looking.", [call("fs-read", path="a"), call("fs-read", path="b")], "Two files.")
DONE = reply("Done.", thinking="Enough.")
ROUND = "(run-calls (assoc-ref (model-turn) 'tool-calls))"


@pytest.fixture(autouse=True)
def files(project):
    for name in "ab":
        (project / name).write_text(f"the text of {name}\n" * 20)


def signatures(request):
    body = request.json
    blocks = body.get("input") or [b for m in body["messages"] for b in m["content"]]
    return [s for b in blocks if (s := b.get("signature") or b.get("encrypted_content"))]


def counts(vendor):
    assert vendor.refusals == []
    return [len(signatures(request)) for request in vendor.requests]


def cuts(session):
    return [note for note in of(session, ev.Note) if "reasoning_from" in note.data]


@bound
@pytest.mark.parametrize("stream", [True, False])
async def test_a_reply_goes_back_in_order_and_the_body_only_grows(
    agent, use, vendor, provider, stream
):
    use(provider, stream=stream)
    vendor.script(READ, DONE, DONE)
    session = await agent.open()
    await session.run_turn("go")
    session = await agent.resume(session)
    await session.run_turn("more")
    assert counts(vendor) == [0, 2, 3] and not cuts(session)
    first = of(session, ev.LlmResp)[0]
    assert [b.kind for b in first.blocks] == ["reasoning", "text", "call", "reasoning", "call"]
    assert (first.content, first.thinking) == ("Looking.", "Two files.")
    bodies = [request.body for request in vendor.requests]
    assert bodies[1].startswith(bodies[0][:-2]) and bodies[2].startswith(bodies[1][:-2])


@bound
@pytest.mark.parametrize(
    ("edit", "options", "expected"),
    [
        ("#f", '\'((tools "fs-read"))', [0, 2, 0, 0]),
        ("#f", "'((fit . 1))", [0, 2, 0, 0]),
        ('(elide-results \'("call_1"))', "'()", [0, 2, 0, 1]),
        # No reasoning has been written after these results yet.
        ('(elide-results \'("call_3"))', "'()", [0, 2, 4, 5]),
        ("#f", '\'((max-output . 9000) (effort . "low"))', [0, 2, 4, 5]),
    ],
)
async def test_only_an_edit_of_history_costs_the_reasoning_and_then_for_good(
    agent, use, vendor, provider, edit, options, expected
):
    use(provider)
    vendor.script(READ, READ, DONE, DONE)
    body = f'{ROUND} {ROUND} {edit} (model-turn "control" {options}) (model-turn) ""'
    session, end = await agent.turn(body)
    assert end.error is None and counts(vendor) == expected
    assert bool(cuts(session)) == (0 in expected[1:])


@bound
async def test_a_changed_prompt_costs_the_reasoning_once(agent, use, vendor, project, provider):
    use(provider)
    vendor.script(READ, DONE, DONE, DONE)
    session = await agent.open()
    for instructions in ("one", "two", "two"):
        (project / "AGENTS.md").write_text(instructions)
        session = await agent.resume(session)
        await session.run_turn("go")
    assert counts(vendor) == [0, 2, 0, 1] and len(cuts(session)) == 1
    assert b"Looking." in vendor.requests[-1].body


@bound
async def test_an_edit_in_an_inherited_context_leaves_the_conversation_alone(
    agent, use, vendor, provider
):
    use(provider)
    vendor.script(READ, DONE, DONE, DONE)
    aside = """(narrow-context #f #f '((inherit . #t) (folds . #t)))
               (model-turn "control" '{}) (fold-context)"""
    await agent.turn(
        f'{ROUND} {aside.format("()")} {aside.format("((tools . #f))")} (model-turn) ""'
    )
    assert counts(vendor) == [0, 2, 0, 2]


@bound
async def test_a_revised_reply_goes_back_as_it_was_revised(agent, use, vendor, provider):
    use(provider)
    vendor.script(READ, DONE, DONE)
    revise = '(model-turn) (revise-reply \'((content . "Revised.")))'
    await agent.turn(f'{ROUND} {revise} (model-turn) ""')
    assert counts(vendor) == [0, 2, 2]
    assert b"Revised." in vendor.requests[-1].body and b"Done." not in vendor.requests[-1].body


@bound
async def test_a_refused_signature_is_cured_once_and_stays_cured(agent, use, vendor, provider):
    use(provider)
    refusal = error(400, {"error": {"message": "No.", "code": "invalid_encrypted_content"}})
    vendor.script(READ, refusal, DONE, DONE, refusal, refusal)
    session = await agent.open()
    assert (await session.run_turn("go")).outcome == "done"
    session = await agent.resume(session)
    assert (await session.run_turn("more")).outcome == "done"
    assert (await session.run_turn("and more")).error_kind == "signature"
    assert counts(vendor) == [0, 2, 0, 1, 2, 0]


@pytest.mark.parametrize(("format", "kept"), [("anthropic-claude-v1", 0), ("google-gemini-v1", 1)])
async def test_a_gateways_reasoning_is_left_out_only_where_it_is_bound(agent, server, format, kept):
    details = [{"type": "reasoning.text", "text": "t", "signature": "s", "format": format}]
    server.script(raw(sse(delta("stop", content="One.", reasoning_details=details))), "Two.")
    await agent.turn('(model-turn) (model-turn "control" \'((tools . #f))) ""')
    assert server.requests[1].body.count(b"reasoning_details") == kept


async def test_a_signature_that_a_gateway_finds_corrupted_is_left_out(agent, server):
    details = [{"type": "reasoning.encrypted", "data": "x", "format": "google-gemini-v1"}]
    upstream = json.dumps({"error": {"message": "Corrupted thought signature."}})
    server.script(
        raw(sse(delta("stop", content="One.", reasoning_details=details))),
        error(
            400, {"error": {"message": "Provider returned error", "metadata": {"raw": upstream}}}
        ),
        "Two.",
    )
    _, end = await agent.turn('(model-turn) (model-turn) ""')
    assert end.error is None and b"reasoning_details" not in server.requests[2].body


async def test_the_redactor_leaves_signed_thinking_alone(agent, use, vendor):
    use("anthropic")
    shaped_like_a_key = "sk-ant-api03-" + "x1Y" * 30
    vendor.script(reply("One.", thinking=f"Keys look like {shaped_like_a_key}"), DONE)
    session, _ = await agent.turn('(model-turn) (model-turn) ""')
    assert counts(vendor) == [0, 1]
    assert shaped_like_a_key not in of(session, ev.LlmResp)[0].thinking


async def test_many_calls_in_one_round_still_hit_anthropics_cache(agent, use, vendor):
    use("anthropic")
    vendor.script(READ, reply("", [call("fs-read", path="a")] * 15, "Many."), READ, DONE)
    await agent.turn(f'{ROUND} {ROUND} {ROUND} (model-turn) ""', "go " * 1000)
    bills = vendor.bills
    assert [bill.read for bill in bills[1:]] == [b.read + b.written for b in bills[:-1]]


@pytest.mark.parametrize("provider", PROTOCOLS)
async def test_a_long_session_is_never_refused(agent, use, vendor, provider):
    use(provider, num_ctx=16000)
    await long_session.run(agent, vendor, rounds=40, lines=30)


async def test_a_conversation_moves_between_all_protocols(agent, use, vendor):
    others = "".join(vendor.table(name, name, num_ctx=16000) for name in PROTOCOLS)
    use("anthropic", others, num_ctx=16000)
    order = ["anthropic", "responses", "openai", "anthropic", "ollama", "responses"]
    await long_session.run(agent, vendor, rounds=60, lines=20, names=order)


async def test_it_can_move_between_a_call_and_the_next_request(agent, use, vendor):
    use("anthropic", "".join(vendor.table(name, name) for name in PROTOCOLS))
    vendor.always(READ)
    pairs = [name for one in PROTOCOLS for other in PROTOCOLS for name in (one, other)]
    rounds = " ".join(ROUND.replace("(model-turn)", f'(model-turn "{name}")') for name in pairs)
    _, end = await agent.turn(f'{rounds} ""')
    assert end.error is None and vendor.refusals == []
    assert vendor.requests[-1].body.count(b"the text of a") == 20 * (len(pairs) - 1)


async def test_the_request_for_a_note_repeats_the_history_though_the_context_is_unknown(
    agent, use, vendor, project
):
    vendor.models["scripted"] = None
    use("anthropic")
    (project / "a").write_text(long_session.source(0, 300))
    read = reply("", [call("fs-read", path="a")] * 2, "Again.")
    vendor.always(lambda r: long_session.NOTE if long_session.wants_note(r) else read)
    session = await agent.open(
        f'(define (agent-turn _) (do ((n 0 (+ n 1))) ((= n 9) "") (maybe-compact) {ROUND}))'
    )
    assert (await session.run_turn("go")).error is None
    at = [long_session.wants_note(request) for request in vendor.requests].index(True)
    assert vendor.requests[at].body.startswith(vendor.requests[at - 1].body[:-2])
