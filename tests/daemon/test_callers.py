"""Who may call what. Every model here is scripted."""

import pytest

from nodwyn.daemon.methods.every import METHODS
from nodwyn.errors import NodwynError, Refused, UsageError
from nodwyn.log import events as ev
from tests.support.daemon import Task, device
from tests.support.scripted import call

pytestmark = pytest.mark.usefixtures("models")

# A method is closed to devices until it is named here as well as in the table.
INVITED = {
    "code.colour",
    "commands.list",
    "commands.resolve",
    "hello",
    "labels",
    "newtask.last",
    "run.stop",
    "session.abort",
    "session.answer",
    "session.attach",
    "session.commands",
    "session.detach",
    "session.diff",
    "session.image",
    "session.info",
    "session.jobs",
    "session.jobs.end",
    "session.list",
    "session.loaded",
    "session.mentions.attach",
    "session.mentions.complete",
    "session.messages",
    "session.mode.set",
    "session.open",
    "session.rename",
    "session.request",
    "session.resume",
    "session.rewind",
    "session.send",
    "session.subscribe",
    "session.unqueue",
    "session.unsubscribe",
    "sessions.watch",
}
OPEN_TO = {
    "invite": INVITED,
    "passkey": INVITED
    | {"models.offered", "models.servers", "models.status", "session.model.set"}
    | {"session.undo", "session.redo", "session.restore", "session.delete"},
    "local": set(METHODS),
}
CHOICES = {"name": "strong", "server": "far", "model": "big", "effort": "high", "mode": "auto"}
POWERS = {
    "delegates": ["strong"],
    "judge": "strong",
    "strategy": "default",
    "add_dirs": ["/"],
    "environment": {"PATH": "/"},
    "mcp": [],
    "yes": True,
    "no_sandbox": True,
}


@pytest.mark.parametrize("via", OPEN_TO)
async def test_every_method_admits_exactly_the_callers_named_for_it(hub, via):
    admitted = set()
    async with device(hub, via) as client:
        for name in METHODS:
            # A caller is judged before its parameters are, so nothing here runs.
            with pytest.raises(NodwynError) as raised:
                await client.call(name, unknown=True)
            assert raised.value.kind in ("forbidden", "protocol")
            if raised.value.kind == "protocol":
                admitted.add(name)
        hello = await client.call("hello")
    assert admitted == OPEN_TO[via] == set(hello["methods"]) and hello["via"] == via


@pytest.mark.parametrize("method", ["session.open", "session.resume"])
@pytest.mark.parametrize(("via", "closed"), [("invite", CHOICES | POWERS), ("passkey", POWERS)])
async def test_a_device_cannot_choose_by_parameter_either(
    hub, open_task, project, method, via, closed
):
    task = await open_task(delegates=["small"])
    before = task.logged()
    target = {"repo": project} if method == "session.open" else {"id": task.id}
    async with device(hub, via) as client:
        for name, value in closed.items():
            with pytest.raises(Refused, match=f"may not give `{name}`"):
                await client.call(method, **target, **{name: value})
        told = set((await client.call("hello"))["closed_params"][method])
    assert told - {"repo", "moved_here"} == set(closed)
    fields = set(METHODS[method].params.__struct_fields__)
    assert fields - {"id", "repo", "deferred", "remember", "moved_here"} == {*CHOICES, *POWERS}
    assert task.logged() == before and list(hub.sessions) == [task.id]


async def test_an_invited_device_works_on_the_default_model_and_is_named_in_the_log(
    hub, home, open_task, project, server
):
    await open_task(name="strong", delegates=["small"])
    server.script(call("fs-write", path=".nodwyn/a.txt", content="from the phone"))
    async with device(hub, "invite") as client:
        task = await Task.open(client, home, project, remember=True)
        assert (task.opened["model"]["name"], task.opened["delegates"]) == ("control", [])
        await task.call("session.send", text="write it")
        await task.call("session.answer", confirm=(await task.next(ev.Confirm)).seq, answer="yes")
        await task.next(ev.TurnEnd)
        with pytest.raises(Refused, match="sign in with your passkey"):
            await task.call("session.model.set", effort="high")
    assert [event.by for event in task.logged(ev.UserMsg | ev.ConfirmAnswer)] == ["invite"] * 2
    assert (project / ".nodwyn/a.txt").read_text() == "from the phone"


async def test_a_passkey_device_chooses_the_model_and_is_named_in_the_log(
    hub, home, open_task, project
):
    await open_task()
    async with device(hub, "passkey") as client:
        task = await Task.open(client, home, project, name="strong", effort="low")
        await task.call("session.model.set", name="small")
    assert [event.by for event in task.logged(ev.SessionModel)] == ["passkey"] * 2


@pytest.mark.parametrize("via", ["invite", "passkey"])
async def test_a_device_opens_tasks_only_in_projects_already_used(hub, open_task, project, via):
    (project / "inner").mkdir()
    async with device(hub, via) as client:
        with pytest.raises(Refused, match="only in projects that already have one"):
            await client.call("session.open", repo=project)
        await open_task()
        for elsewhere in (project / "inner", project / "..", project / "absent"):
            with pytest.raises(Refused, match="only in projects that already have one"):
                await client.call("session.open", repo=elsewhere)
        assert (await client.call("session.open", repo=project))["repo"] == str(project)


async def test_a_device_is_offered_and_remembers_only_what_it_may_choose(
    hub, client, open_task, project
):
    async def last(asker):
        found = await asker.call("newtask.last")
        return found["name"], found["judge"], found["delegates"], found["strategy"]

    await open_task(name="strong", judge="small", delegates=["small"], strategy="todo")
    async with device(hub, "invite") as invited, device(hub, "passkey") as signed_in:
        assert await last(invited) == (None, None, [], [])
        await invited.call("session.open", repo=project, remember=True)
        assert await last(signed_in) == ("strong", None, [], [])
        await signed_in.call("session.open", repo=project, name="small")
    assert await last(client) == ("small", "small", ["small"], ["todo"])


async def test_a_device_cannot_say_who_it_is(hub):
    async with device(hub, "invite") as client:
        with pytest.raises(UsageError, match="unknown field `by`"):
            await client.call("session.send", id="a", text="b", by="local")
