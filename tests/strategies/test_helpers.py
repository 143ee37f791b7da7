"""Sub-agents and delegates, through real tools and a scripted server."""

import threading

import pytest

from nodwyn.log import events as ev
from tests.support.harness import assert_each_call_has_one_result, of, texts, until
from tests.support.scripted import call, error, reply


def delegations(*tasks):
    return reply(calls=[call("delegate", task=task) for task in tasks])


def results(request):
    return [text for role, text in texts(request) if role == "tool"]


async def test_a_sub_agent_asks_its_model_wrap_up_included(agent, server, models):
    models(small={})
    server.script(call("fs-search", glob="*"), "So far, nothing.", model="small")
    options = '\'((model . "small") (rounds . 1))'
    session, end = await agent.turn(f'(sub-agent "S" "T" \'("fs-search") "scout" {options})')
    assert session.answer_of(end) == "So far, nothing."
    asked = [(request.json["model"], request.tool_names) for request in server.requests]
    assert asked == [("small", ["fs-search"]), ("small", ["fs-search"])]


async def test_after_a_sub_agents_error_its_caller_goes_on_in_its_own_context(agent, server):
    server.script(error(401, "bad key"), "Done.")
    await agent.turn("""
        (guard (e ((eq? (error-kind e) 'auth) (add-message (error-object-message e)) (model-turn)))
          (sub-agent "S" "THE ERRAND" '()))""")
    body = server.requests[1].body.decode()
    assert "bad key" in body and "THE ERRAND" not in body


async def test_the_delegate_tool_exists_only_with_delegates_and_names_none(agent, server, models):
    models(cheap={"labels": ["fast"]})
    server.always("Hello.")
    for delegates in (None, ["cheap"]):
        await (await agent.open(delegates=delegates)).run_turn("hi")
    without, with_some = server.requests
    assert with_some.tool_names == [*without.tool_names, "delegate"]
    assert b"cheap" not in with_some.body and b"fast" not in with_some.body


async def test_an_edited_label_shows_mid_task_and_keeps_the_prefix(agent, server, models):
    models(cheap={"labels": ["fast"], "num_ctx": 8192, "description": "Good at tests"}, other={})
    server.script(delegations(""), "Ok.", delegations(""), "Ok.")
    session = await agent.open(delegates=["cheap"])
    await session.run_turn("who?")
    models(cheap={"labels": ["slow", "code"], "num_ctx": 8192}, other={})
    await session.run_turn("and now?")
    assert [listing.splitlines()[1:] for listing in results(server.requests[-1])] == [
        ["- cheap: context 8192; labels: fast; Good at tests"],
        ["- cheap: context 8192; labels: slow, code"],
    ]
    assert server.requests[-1].body.startswith(server.requests[0].body[:-2])


async def test_only_the_models_exposed_now_can_be_delegated_to(agent, server, models, sent):
    models(cheap={}, other={})
    both = reply(calls=[call("delegate", task="T", model=name) for name in ("cheap", "other")])
    server.script(both, "Ok.", both, "Ok.", both, "Ok.")
    server.always("Helped.", model="cheap")
    server.always("Helped.", model="other")
    session = await agent.open(delegates=["cheap"])
    for exposed in (["cheap"], ["other"], []):
        session.set_delegates(exposed)
        await session.run_turn("go")
    helped = [result == "Helped." for result in results(server.requests[-1])]
    assert helped == [True, False, False, True, False, False]
    assert (len(sent("cheap")), len(sent("other"))) == (1, 1)


async def test_the_default_model_can_help_a_task_on_another(agent, server, models):
    models(usual={"model": "scripted"}, other={})
    server.script(delegations("T"), "Ok.", model="other")
    server.script("Helped.", model="scripted")
    session = await agent.open(choice=ev.Choice("other"), delegates=["usual"])
    await session.run_turn("go")
    assert results(server.requests[-1]) == ["Helped."]


async def test_a_helper_has_every_tool_but_delegate(agent, server, models, project):
    models(cheap={})
    server.script(delegations("write a"), "Ok.")
    server.script(call("fs-write", path="a", content="one"), "Written.", model="cheap")
    await (await agent.open(delegates=["cheap"])).run_turn("PRIVATE")
    first, helper, *_, last = server.requests
    assert sorted(helper.tool_names) == sorted(set(first.tool_names) - {"delegate"})
    assert b"PRIVATE" not in helper.body
    assert (results(last), (project / "a").read_text()) == (["Written."], "one")


@pytest.mark.parametrize(
    "failure",
    [
        error(429, {"error": {"type": "insufficient_quota", "message": "the reason"}}),
        error(401, "the reason"),
        error(400, "the reason"),
    ],
    ids=["quota", "key", "refusal"],
)
async def test_a_failed_helper_answers_with_its_error(agent, server, models, failure):
    models(cheap={})
    server.script(delegations("T"), "I did it myself.")
    server.always(failure, model="cheap")
    session = await agent.open(delegates=["cheap"])
    assert session.answer_of(await session.run_turn("go")) == "I did it myself."
    assert "the reason" in results(server.requests[-1])[0]


async def test_eight_helpers_run_at_once_and_answer_in_call_order(agent, server, models):
    models(cheap={})
    tasks = [f"task {number}" for number in range(8)]
    gates = {task: threading.Event() for task in tasks}
    server.script(delegations(*tasks), "Ok.")

    def when_let_through(request):
        task = request.messages[-1]["content"]
        return reply(f"did {task}", hold=gates[task])

    server.always(when_let_through, model="cheap")
    session = await agent.open(delegates=["cheap"])
    session.send("go")
    await until(lambda: len(server.requests) == 9)
    for done, task in enumerate(reversed(tasks), 1):
        gates[task].set()
        await until(lambda done=done: len(of(session, ev.ToolResult)) == done)
    await session.idle()
    assert results(server.requests[-1]) == [f"did {task}" for task in tasks]


async def test_a_stop_ends_every_helper_and_hides_their_work(agent, server, models):
    models(cheap={})
    never = threading.Event()
    server.script(delegations("a", "b", "c"), "Yes.")
    server.always(reply("Late.", hold=never), model="cheap")
    session = await agent.open(delegates=["cheap"])
    session.send("go")
    await until(lambda: len(server.requests) == 4)
    session.abort()
    await session.idle()
    never.set()
    assert session.answer_of(await session.run_turn("there?")) == "Yes."
    told = [result.partition(":")[0] for result in results(server.requests[-1])]
    assert told == ["stopped part of the way"] * 3
    assert_each_call_has_one_result(session)


async def test_a_helper_cannot_overwrite_what_another_changed(agent, server, models, project):
    models(cheap={})
    (project / "a").write_text("old")
    both_read, first_wrote = threading.Barrier(2), threading.Event()

    def read_then_write(request):
        task, answered = request.messages[1]["content"], len(results(request))
        if answered == 0:
            return call("fs-read", path="a")
        if answered == 1:
            both_read.wait(60)
            write = call("fs-write", path="a", content=task)
            return reply(calls=[write], hold=first_wrote if task == "second" else None)
        first_wrote.set()
        return results(request)[-1]

    server.script(delegations("first", "second"), "Ok.")
    server.always(read_then_write, model="cheap")
    await (await agent.open(delegates=["cheap"])).run_turn("go")
    assert (project / "a").read_text() == "first"
    assert "changed" in results(server.requests[-1])[1]


def test_run_exposes_the_delegates_that_its_flags_name(cli, server, models):
    models(cheap={}, other={}, private={})
    server.script(delegations(""), "Ok.")
    assert cli("run", "--delegate", "other", "--delegate", "cheap", "who?").stdout == "Ok.\n"
    (listing,) = results(server.requests[-1])
    assert [line.split(":")[0] for line in listing.splitlines()[1:]] == ["- cheap", "- other"]
