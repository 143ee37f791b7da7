"""An image in a tool's result reaches the model on each protocol, and no other host."""

from base64 import b64encode

import pytest

from nodwyn.log import events as ev
from nodwyn.protocol_table import PROTOCOLS
from tests.support.harness import of
from tests.support.scripted import call, reply
from tests.support.vendor import PNG, Vendor

DATA = b64encode(PNG)
LOOK = reply(calls=[call("fs-read", path="a.png"), call("fs-read", path=".")])
ROUND = "(run-calls (assoc-ref (model-turn) 'tool-calls))"


@pytest.fixture(autouse=True)
def picture(project, vendor):
    (project / "a.png").write_bytes(PNG)
    vendor.vision = {"scripted"}


@pytest.mark.parametrize("provider", PROTOCOLS)
async def test_it_is_sent_until_its_result_is_elided(agent, use, vendor, provider):
    use(provider, vision=True)
    vendor.script(LOOK, "A dot.", "Still a dot.", "Gone.")
    elide = '(elide-results \'("call_1"))'
    body = f'{ROUND} (model-turn) (model-turn) {elide} (model-turn) ""'
    session, end = await agent.turn(body, yes=True)
    assert end.error is None and vendor.refusals == []
    assert [request.body.count(DATA) for request in vendor.requests] == [0, 1, 1, 0]
    tokens = [request.tokens for request in of(session, ev.LlmReq)]
    assert tokens[2] - tokens[3] > 1000


@pytest.mark.parametrize("provider", PROTOCOLS)
async def test_it_is_withheld_from_another_host_and_from_a_blind_model(
    agent, use, vendor, provider
):
    with Vendor() as far:
        far.vision = {"scripted"}
        others = far.table(provider, "far", vision=True) + vendor.table(
            provider, "blind", vision=False
        )
        use("anthropic", others, vision=True)
        vendor.script(LOOK, "?")
        far.script("?")
        await agent.turn(f'{ROUND} (model-turn "far") (model-turn "blind") ""', yes=True)
    for request, why in ((far.requests[0], b"another host"), (vendor.requests[1], b"take images")):
        assert DATA not in request.body and why in request.body


async def test_an_attached_file_and_a_copy_of_it_stay_with_their_host(agent, use, vendor):
    carry_over = "(narrow-context #f #f `((messages ,@(message-records))))"
    strategy = f"""(define (agent-turn _)
        (model-turn "far") {carry_over} (model-turn "far") (model-turn) "")"""
    with Vendor() as far:
        use("openai", far.table("openai", "far"))
        vendor.always("ok"), far.always("ok")
        session = await agent.open(strategy)
        await session.attach("plan.txt", b"the secret plan", confirmed=True)
        assert (await session.run_turn("go")).error is None
    assert [b"secret plan" in r.body for r in far.requests + vendor.requests] == [
        False,
        False,
        True,
    ]
    assert any("plan.txt is withheld" in note.text for note in of(session, ev.Note))
