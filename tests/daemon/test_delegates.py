"""Helpers, labels, and what the next task starts from. Every model here is scripted."""

import pytest

from nodwyn.errors import Refused, UsageError
from nodwyn.log import events as ev
from tests.support.scripted import call

pytestmark = pytest.mark.usefixtures("models")


def last_result(task):
    return task.logged(ev.ToolResult)[-1].text


async def test_a_task_has_no_helpers_unless_it_opens_with_some(open_task, server):
    task = await open_task()
    assert task.opened["delegates"] == []
    with pytest.raises(Refused, match="opened without helpers"):
        await task.call("session.delegates.set", delegates=["strong"])
    await task.say("hello")
    assert "delegate" not in server.requests[0].tool_names
    assert task.logged(ev.SessionDelegates) == []


async def test_a_resume_keeps_the_helpers_that_the_config_still_has(open_task, home):
    task = await open_task(delegates=["strong", "small"])
    assert task.logged(ev.SessionDelegates)[0].names == ["small", "strong"]
    assert (await task.reopen())["delegates"] == ["small", "strong"]
    home.config_file.write_text(home.config_file.read_text().replace("models.small", "models.wee"))
    assert (await task.reopen())["delegates"] == ["strong"]
    assert await task.eval("(delegate-models)") == '("strong")'
    assert (await task.reopen(delegates=[]))["delegates"] == []


async def test_a_task_with_helpers_can_change_the_set(open_task, server, other):
    task = await open_task(delegates=["strong"])
    with pytest.raises(UsageError, match="did you mean small"):
        await task.call("session.delegates.set", delegates=["smal"])
    assert (await task.call("session.delegates.set", delegates=["small"]))["delegates"] == ["small"]
    server.script(*(call("delegate", task="help", model=name) for name in ("strong", "small")))
    await task.say("hand it on")
    assert [request.json["model"] for request in other.requests] == ["little"]


async def test_the_default_model_helps_another_by_its_named_entry(open_task, models, server, other):
    models(f'[models.usual]\nprovider = "openai"\nurl = "{server.url}"\nmodel = "scripted"\n')
    task = await open_task(name="strong", delegates=["usual"])
    other.script(call("delegate", task="look it up", model="usual"))
    await task.say("hand it on")
    assert server.requests[0].messages[-1]["content"] == "look it up"
    assert "from the default" in last_result(task)


async def test_an_edited_label_reaches_an_open_task_and_leaves_its_prefix(
    open_task, client, server
):
    task = await open_task(delegates=["small"])
    await task.say("one")
    assert await task.eval('(model-names "quick")') == "()"
    await client.call("settings.model.write", name="small", labels=["quick"])
    assert await task.eval('(model-names "quick")') == '("small")'
    assert await task.eval('(assoc-ref (model-info "small") \'labels)') == '("quick")'

    server.script(call("delegate", task=""))
    await task.say("who can help?")
    assert "quick" in last_result(task) and "Quick and cheap" in last_result(task)
    assert server.requests[1].body.startswith(server.requests[0].body.removesuffix(b"]}"))


async def test_the_last_choices_are_the_next_tasks_but_not_a_bare_opens(open_task, client, project):
    assert (await client.call("newtask.last"))["delegates"] == []
    await open_task(name="strong", effort="high", judge="small", delegates=["small"])
    bare = await open_task()
    await open_task(name="small", remember=False)
    assert (bare.opened["model"]["name"], bare.opened["delegates"]) == ("control", [])
    assert await client.call("newtask.last") == {
        "repo": str(project),
        "name": "strong",
        "server": None,
        "model": None,
        "effort": "high",
        "judge": "small",
        "delegates": ["small"],
        "strategy": [],
        "projects": [str(project)],
    }

    await open_task(remember=True)
    last = await client.call("newtask.last")
    assert (last["name"], last["judge"], last["delegates"]) == (None, None, [])


async def test_the_last_choices_leave_out_what_the_config_has_lost(open_task, client, configure):
    await open_task(server="far", model="big", judge="small", delegates=["small"])
    assert (await client.call("newtask.last"))["model"] == "big"
    configure()
    last = await client.call("newtask.last")
    assert (last["server"], last["model"], last["judge"], last["delegates"]) == (*[None] * 3, [])


async def test_a_damaged_record_of_the_last_choices_is_no_obstacle(open_task, client, home):
    (home.data_dir / "newtask.json").write_bytes(b"\xff{")
    assert (await client.call("newtask.last"))["name"] is None
    await open_task(name="small")
    assert (await client.call("newtask.last"))["name"] == "small"
