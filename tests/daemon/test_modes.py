"""Modes and questions through whole turns, over the socket. The model is scripted."""

import threading

import pytest
import trio

from nodwyn.errors import Refused
from nodwyn.log import events as ev
from nodwyn.tools.sandbox.bubblewrap import probe
from tests.support.daemon import device, eventually
from tests.support.needs import lacking
from tests.support.scripted import call, reply

pytestmark = pytest.mark.usefixtures("models")


def said(request):
    return "\n".join(message.get("content") or "" for message in request.messages)


async def test_a_declined_push_carries_the_reason_to_the_model(open_task, server):
    task = await open_task()
    server.script(call("shell-exec", command="git push"))
    await task.call("session.send", text="ship it")
    question = await task.next(ev.Confirm)
    await task.call("session.answer", confirm=question.seq, answer="no", reason="open a PR")
    await task.next(ev.TurnEnd)
    assert question.detail == "git push" and not task.logged(ev.ToolStart)
    assert "declined this, and said: open a PR" in said(server.requests[-1])


async def test_a_push_is_asked_about_once_in_ask_mode(open_task, server):
    if why := await probe():
        lacking(f"bubblewrap: {why}")
    task = await open_task(mode="ask")
    server.script(call("shell-exec", command="false && git push"))
    await task.call("session.send", text="ship it")
    await task.call("session.answer", confirm=(await task.next(ev.Confirm)).seq, answer="yes")
    await task.next(ev.TurnEnd)
    assert len(task.logged(ev.Confirm)) == 1 and task.logged(ev.ToolResult)[0].exit == 1


async def test_a_turn_can_be_stopped_at_a_hooks_question(open_task, server):
    task = await open_task()
    server.script(call("shell-exec", command="npm publish"))
    await task.call("session.send", text="ship it")
    await task.next(ev.Confirm)
    await task.call("session.abort")
    assert (await task.next(ev.TurnEnd)).outcome == "stopped"
    await task.say("never mind")


async def test_plan_mode_applies_in_mid_turn_and_outlasts_a_resume(open_task, server, project):
    task, release = await open_task(), threading.Event()
    write = call("fs-write", path="a.txt", content="x")
    server.script(reply(calls=[write], hold=release))
    await task.call("session.send", text="write it")
    await eventually(lambda: server.requests)
    assert (await task.call("session.mode.set", mode="plan"))["mode"] == "plan"
    release.set()
    await task.next(ev.TurnEnd)
    assert not (project / "a.txt").exists() and "plan mode" in said(server.requests[-1])

    assert (await task.reopen())["mode"] == "plan"
    await task.say("think")
    assert "[Plan mode: the project is read-only" in said(server.requests[-1])
    await task.call("session.mode.set", mode="auto")
    server.script(write)
    await task.say("now do it")
    await task.say("thanks")
    assert (project / "a.txt").exists()
    assert said(server.requests[-1]).count("Plan mode has ended") == 1


async def test_a_device_may_tighten_the_mode_but_not_loosen_it_or_see_grants(open_task, hub):
    task = await open_task()
    async with device(hub, "invite") as guest:
        await guest.call("session.mode.set", id=task.id, mode="ask")
        with pytest.raises(Refused, match="may not loosen"):
            await guest.call("session.mode.set", id=task.id, mode="auto")
        with pytest.raises(Refused, match="may not call"):
            await guest.call("permissions.list")
    async with device(hub, "passkey") as owner:
        assert (await owner.call("session.mode.set", id=task.id, mode="auto"))["mode"] == "auto"


async def test_a_plan_that_a_device_may_not_accept_goes_on_waiting(open_task, hub):
    task = await open_task(mode="plan")
    async with device(hub, "invite") as guest, trio.open_nursery() as nursery:
        nursery.start_soon(lambda: task.call("session.eval", source='(ask-about-plan "do it")'))
        seq = (await task.next(ev.Confirm)).seq
        with pytest.raises(Refused, match="may not loosen the mode from plan to auto"):
            await guest.call("session.answer", id=task.id, confirm=seq, answer="yes")
        await task.call("session.answer", confirm=seq, answer="yes")
    assert (await task.call("session.info"))["mode"] == "auto"
