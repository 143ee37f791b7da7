"""The daemon's clients join a session that a terminal holds. The model is scripted."""

import contextlib
import subprocess
import sys
import threading

import msgspec
import pytest
import trio

from nodwyn.daemon import greeting, terminals
from nodwyn.daemon.client import connect
from nodwyn.daemon.devices import Devices
from nodwyn.daemon.server import serving
from nodwyn.errors import Refused, UsageError
from nodwyn.log import events as ev
from tests.support.daemon import Task, device
from tests.support.harness import until
from tests.support.scripted import call, reply


@pytest.fixture
async def joined(home, project, configure, server):
    """A chat's session, and a daemon that was started after it."""
    configure()
    async with contextlib.AsyncExitStack() as stack:
        terminal = await stack.enter_async_context(connect(home))
        chat = await Task.open(terminal, home, project, mode="ask")
        server.script("hello")
        await chat.say("from the keyboard")
        hub = await stack.enter_async_context(serving(home))
        phone = Task(await stack.enter_async_context(device(hub, "invite")), home, chat.opened)
        await phone.call("session.subscribe")
        await phone.next(ev.TurnEnd)
        yield chat, phone, hub


async def test_a_phone_follows_steers_and_answers_a_chat(joined, server, project):
    chat, phone, hub = joined
    server.script(call("shell-exec", command="touch made"), "all done")
    await phone.call("session.send", text="from the phone")
    assert (await chat.next(ev.UserMsg)).by == "invite"
    question = await phone.next(ev.Confirm)
    await until(lambda: hub.mirrors[chat.id].row.waiting)
    (row,) = await phone.client.call("session.list")
    assert (row["open"], row["busy"], row["waiting"], row["terminal"]) == (True, True, 1, "chat")
    await phone.call("session.send", text="and tidy up", mode="steer")
    await phone.call("session.answer", confirm=question.seq, answer="yes")
    await phone.next(ev.TurnEnd)
    assert (project / "made").exists() and "and tidy up" in server.requests[-1].body.decode()
    assert "".join(item.text for item in phone.seen if isinstance(item, ev.Live)) == "all done"
    assert [item for item in phone.seen if isinstance(item, ev.Event)] == chat.logged()
    assert hub.sessions == {}


async def test_a_device_may_do_no_more_in_a_terminal_than_in_the_daemon(joined):
    _, phone, _ = joined
    for method, params in ("session.eval", {"source": "1"}), ("session.mode.set", {"mode": "auto"}):
        with pytest.raises(Refused) as refusal:
            await phone.call(method, **params)
        assert refusal.value.kind == "forbidden"


async def test_a_revoked_devices_queued_message_is_dropped_in_the_terminal(joined, server, home):
    chat, _, hub = joined
    phone = Devices(home).add("Lost", "token")
    server.script(reply("slow", hold=(go_on := threading.Event())))
    await chat.call("session.send", text="work")
    params = msgspec.defstruct("Send", ["id", "text"])(chat.id, "queued by a phone")
    await hub.terminals.forward("session.send", params, "invite", phone.id)
    await trio.run_process([sys.executable, "-m", "nodwyn", "devices", "revoke", "Lost"])
    go_on.set()
    await chat.next(ev.TurnEnd)
    assert len(chat.logged(ev.UserDropped)) == 1 and len(chat.logged(ev.UserMsg)) == 2


async def test_the_session_goes_on_in_the_daemon_once_the_terminal_lets_go(joined, server):
    chat, phone, hub = joined
    await chat.call("session.close")
    await until(lambda: not hub.mirrors)
    server.script("still here")
    await phone.say("and now?")
    assert [item.seq for item in phone.seen if isinstance(item, ev.Event)] == [
        event.seq for event in chat.logged()
    ]


async def test_a_run_is_followed_live_and_can_be_stopped_but_not_steered(
    client, home, project, configure, server
):
    configure()
    server.script(reply("a reply that never ends", pause=threading.Event()))
    command = [sys.executable, "-m", "nodwyn", "run", "work"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL) as run:
        try:
            await until(lambda: server.requests)
            (row,) = await client.call("session.list")
            assert (row["terminal"], row["busy"]) == ("run", True)
            task = Task(client, home, row)
            await task.call("session.subscribe")
            with pytest.raises(UsageError, match="no image"):
                await task.call("session.image", digest="0")
            with pytest.raises(Refused, match="follow it or stop it"):
                await task.call("session.send", text="steer")
            await task.call("session.abort")
            assert (await task.next(ev.TurnEnd)).outcome == "stopped"
            await trio.to_thread.run_sync(run.wait, 30)
        finally:
            run.kill()
    assert list((home.runtime_dir / "open").iterdir()) == []


async def test_a_terminal_that_is_silent_or_dead_leaves_the_log_readable(
    open_task, home, configure, server, monkeypatch
):
    for module in (greeting, terminals):
        monkeypatch.setattr(module, "TERMINAL_PATIENCE_SECONDS", 0.05)
    configure()
    server.script("hello", "again")
    task = await open_task()
    await task.say("hi")
    await task.call("session.close")
    (home.runtime_dir / "open").mkdir()
    with trio.socket.socket(trio.socket.AF_UNIX) as suspended:
        await suspended.bind(str(home.runtime_dir / "open" / task.id))
        suspended.listen()
        assert (await task.call("session.info"))["title"] == "hi"
        assert not (await task.client.call("session.list"))[0]["open"]
    await task.say("after a kill")


@pytest.mark.irreproducible
async def test_a_newer_terminals_log_does_not_end_the_daemon(home, project, configure, server):
    configure()
    server.script("hello")
    async with connect(home) as terminal:
        chat = await Task.open(terminal, home, project)
        await chat.say("hi")
        line = b'{"kind":"from.the.future","seq":%d}\n' % (len(chat.logged()) + 1)
        with chat.file.open("ab") as log:
            log.write(line)
        async with serving(home), connect(home) as client:
            assert [row["id"] for row in await client.call("session.list")] == [chat.id]


async def test_revoking_with_no_daemon_reaches_a_terminal(home, project, configure, server):
    configure()
    server.script(reply("slow", hold=threading.Event()))
    phone = Devices(home).add("Lost", "token")
    async with connect(home) as terminal:
        chat = await Task.open(terminal, home, project)
        await chat.call("session.send", text="work")
        params = msgspec.defstruct("Send", ["id", "text"])(chat.id, "queued by a phone")
        async with serving(home) as hub:
            await hub.terminals.forward("session.send", params, "invite", phone.id)
        async with connect(home) as client:
            await client.call("devices.revoke", device="Lost")
        assert chat.logged(ev.UserDropped)
