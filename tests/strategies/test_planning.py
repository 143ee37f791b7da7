"""The plan gate, the judge and the strategies that change model. Teardown replays every request."""

from nodwyn.log import events as ev
from tests.support.harness import of, texts
from tests.support.scripted import call, error


def notes(session):
    return "\n".join(note.text for note in of(session, ev.Note))


async def test_the_planner_has_no_tools_and_its_context_folds_away(agent, server):
    server.script("1. Edit a.py.", "Done.")
    session = await agent.open(strategy="plan")
    await session.run_turn("fix it")
    planner, worker = server.requests
    assert not {"tools", "tool_choice"} & planner.json.keys()
    assert planner.messages[0] != worker.messages[0]
    assert [role for role, _ in texts(worker)] == ["system", "user"]
    assert texts(worker)[1][1].startswith("fix it") and texts(worker)[1][1].endswith(
        "1. Edit a.py."
    )
    assert len(of(session, ev.ContextFold)) == 1


async def test_a_judge_sends_a_plan_back_and_is_never_sent_the_conversation(
    agent, server, models, sent
):
    models(wise={})
    server.script("Plan.", "PRIVATE answer.", "Vague.", "Exact.", "Done.")
    server.script("SCORE: 9", "SCORE: 2. Add tests.", "SCORE: 8", model="wise")
    session = await agent.open(judge="wise")
    await session.run_turn("PRIVATE question")
    await session.run_turn("fix it")
    assert not any("PRIVATE" in body for body in sent("wise")[1:])
    *_, revision, work = sent("scripted")
    assert "Add tests." in revision
    assert "Exact." in work and "Vague." not in work


async def test_a_judge_that_refuses_is_reported_and_the_task_is_done(agent, server, models):
    models(wise={})
    server.script("Plan.", "Done.")
    server.script(error(401, "bad key"), model="wise")
    session = await agent.open(judge="wise")
    assert session.answer_of(await session.run_turn("fix it")) == "Done."
    assert "wise failed" in notes(session) and "bad key" in notes(session)


async def test_routing_hands_over_task_and_plan_then_escalates(agent, server, models, sent):
    ollama = {"provider": "ollama", "url": server.ollama_url}
    server.models["cheap"] = 32768
    models(cheap={"labels": ["worker"], **ollama}, big={"labels": ["strong"]})
    server.script("Old plan.", "The plan.")
    server.script("Old answer.", *(call("fs-read", path=name) for name in "abc"), model="cheap")
    server.script("Fixed.", model="big")
    session = await agent.open(strategy="route")
    await session.run_turn("Old task.")
    assert session.answer_of(await session.run_turn("The task.")) == "Fixed."

    asked = [request.json["model"] for request in server.requests[2:]]
    assert asked == ["scripted", "cheap", "cheap", "cheap", "big"]
    for body in [*sent("cheap")[1:], *sent("big")]:
        assert "The task." in body and "The plan." in body and "Old " not in body
    assert "Escalating from cheap to big: its tools failed" in notes(session)


async def test_fallback_does_not_wait_out_a_rate_limit(agent, server, models):
    models(spare={"labels": ["fallback"]})
    server.script(error(429, "slow down", {"Retry-After": "50"}))
    server.script("Done.", model="spare")
    session = await agent.open(strategy="fallback")
    assert session.answer_of(await session.run_turn("go")) == "Done."
    assert [failure.retry_in for failure in of(session, ev.LlmError)] == [None]
