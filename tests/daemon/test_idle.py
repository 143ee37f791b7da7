"""Which sessions a daemon closes by itself. Every model here is scripted."""

import threading

import pytest

from nodwyn.daemon import idle
from nodwyn.log import events as ev
from nodwyn.log.store import LogFile
from tests.support.daemon import eventually
from tests.support.scripted import call, reply

pytestmark = pytest.mark.usefixtures("models")


@pytest.fixture(autouse=True)
def looking_often(monkeypatch):
    monkeypatch.setattr(idle, "LOOK_SECONDS", 0.01)


async def test_an_idle_unwatched_session_is_closed_and_goes_on_as_it_was(
    open_task, hub, other, monkeypatch
):
    task = await open_task(name="strong", effort="high", delegates=["small"])
    await task.say("one")
    await task.call("session.unsubscribe")
    before = await task.call("session.info")
    await idle.close_idle(hub)
    assert list(hub.sessions) == [task.id]

    monkeypatch.setattr(idle, "MAX_IDLE_SECONDS", -1)
    await eventually(lambda: not hub.sessions)
    await task.call("session.close")  # waits for the closing that is under way
    monkeypatch.setattr(idle, "MAX_IDLE_SECONDS", 60)
    LogFile.reopen(task.file)[0].close()
    await task.call("session.subscribe", after=before["seq"])
    await task.say("two")
    after = await task.call("session.info")
    assert all(after[field] == before[field] for field in ("model", "delegates"))
    assert other.requests[1].body.startswith(other.requests[0].body.removesuffix(b"]}"))


async def test_a_session_stays_open_while_closing_it_would_lose_something(
    open_task, hub, server, monkeypatch
):
    server.script(reply("never", hold=threading.Event()))
    watched, working, defining, _ = [await open_task() for _ in range(4)]
    flagged = [await open_task(**{flag: True}) for flag in ("yes", "no_sandbox", "deferred")]
    await working.call("session.send", text="wait")
    await defining.eval("(define kept 1)")
    for session_id in set(hub.sessions) - {watched.id}:
        await watched.client.call("session.unsubscribe", id=session_id)
    monkeypatch.setattr(idle, "MAX_IDLE_SECONDS", -1)
    await idle.close_idle(hub)
    assert list(hub.sessions) == [task.id for task in (watched, working, defining, *flagged)]


async def test_a_background_command_keeps_its_session_open_until_it_ends(
    open_task, hub, server, project, monkeypatch
):
    command = "until test -e finish; do sleep 0.05; done"
    server.script(call("shell-exec", command=command, background=True))
    task = await open_task(mode="ask")
    await task.call("session.send", text="start it")
    await task.call("session.answer", confirm=(await task.next(ev.Confirm)).seq, answer="yes")
    await task.next(ev.TurnEnd)
    await task.call("session.unsubscribe")
    await hub.sessions[task.id].idle()
    monkeypatch.setattr(idle, "MAX_IDLE_SECONDS", -1)
    await idle.close_idle(hub)
    assert list(hub.sessions) == [task.id]
    (project / "finish").touch()
    await eventually(lambda: not hub.sessions)
