"""`nodwyn daemon` as a process: its socket, its lock, and how it ends."""

import os
import resource
import signal
import stat
import subprocess
import sys
import threading

import pytest
import trio

from nodwyn.daemon.client import connect
from nodwyn.errors import NodwynError
from nodwyn.log import events as ev
from tests.support.daemon import Task, daemon_process, eventually, request, wire_to
from tests.support.scripted import call, reply

FIRST_TURN = """
import sys, trio
from nodwyn.config.paths import Paths
from nodwyn.daemon.server import serving
from nodwyn.session.session import Options

def libraries():
    return {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names

async def main():
    async with serving(Paths.find()) as hub:
        session = await hub.create(Options(repo=sys.argv[1]))
        before = libraries()
        end = await session.run_turn("go")
        print(end.error or sorted(libraries() - before))

trio.run(main)
"""


async def test_the_socket_is_private_and_a_second_daemon_is_refused(home, cli):
    with daemon_process(umask=0) as first:
        assert stat.S_IMODE(home.socket.stat().st_mode) == 0o600
        second = cli("daemon")
        assert second.returncode == 1 and f"process {first.pid}" in second.stderr
        async with connect(home) as client:
            assert (await client.call("hello"))["pid"] == first.pid


async def test_a_peer_that_is_another_user_is_not_served(hub, home, monkeypatch):
    me = os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: me + 1)
    async with wire_to(home) as wire:
        assert await wire.receive() is None
    with pytest.raises(NodwynError, match="another user"):
        async with connect(home):
            pass


def test_a_first_turn_imports_no_library_while_other_sessions_wait(configure, server, project):
    configure()
    server.script(call("fs-write", path="a", content="b"), call("fs-search", glob="*"), "Done.")
    command = [sys.executable, "-c", FIRST_TURN, project]
    assert subprocess.check_output(command, text=True, timeout=60) == "[]\n"


def test_a_socket_path_that_is_too_long_is_explained(home, cli, monkeypatch):
    monkeypatch.setenv("NODWYN_HOME", str(home.data_dir / ("deep" * 30)))
    refused = cli("daemon")
    assert refused.returncode == 2 and "set NODWYN_HOME to a shorter path" in refused.stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
async def test_a_signal_ends_every_turn_cleanly(home, project, models, server, number, status):
    server.script(reply("never", hold=threading.Event()))
    with daemon_process(preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as daemon:
        async with connect(home) as client, wire_to(home) as wire:
            waiting, spinning = [await Task.open(client, home, project) for _ in range(2)]
            source = '(display "off") (let spin () (spin))'
            await wire.send(request(1, "session.eval", id=spinning.id, source=source))
            await spinning.next(ev.Output)
            await waiting.call("session.send", text="wait")
            await waiting.next(ev.LlmReq)
            home.init_file.write_text("(let spin () (spin))")
            await wire.send(request(2, "session.open", repo=str(project)))
            await wire.ask(request(3, "hello"))

            daemon.send_signal(number)
            assert (await waiting.next(ev.TurnEnd)).outcome == "stopped"
            assert await trio.to_thread.run_sync(daemon.wait, 60) == status
            with pytest.raises(NodwynError, match="connection to the daemon has ended"):
                await client.call("hello")
        assert daemon.stderr.read() == ""
    assert spinning.logged()[-1].outcome == "stopped" and not home.socket.exists()


async def test_after_a_kill_the_daemon_restarts_and_every_session_resumes(
    home, project, models, server
):
    command = "echo once >> ran; timeout 60 sh -c 'until [ -e over ]; do sleep 0.05; done'"
    server.script(call("shell-exec", command=command), call("shell-exec", command="touch a"))
    server.script(reply("never", hold=threading.Event()))
    with daemon_process() as daemon:
        async with connect(home) as client:
            in_tool = await Task.open(client, home, project)
            await in_tool.call("run.start", text="run", no_sandbox=True)
            await eventually((project / "ran").exists)
            in_confirm, in_request = [
                await Task.open(client, home, project, mode="ask") for _ in range(2)
            ]
            await in_confirm.call("session.send", text="write")
            await in_confirm.next(ev.Confirm)
            await in_request.call("session.send", text="wait")
            await in_request.call("session.model.set", name="strong")
            await eventually(lambda: len(server.requests) == 3)
            daemon.kill()
            daemon.wait()
            (project / "over").touch()

    assert home.socket.exists()
    async with connect(home) as client:
        assert not client.remote
    with daemon_process():
        async with connect(home) as client:
            assert client.remote
            for task in (in_tool, in_confirm, in_request):
                task.client = client
                details = await task.call("session.resume")
                assert (details["busy"], details["waiting"]) == (False, [])
                await task.call("session.subscribe", after=details["seq"])
                await task.say("go on")
                assert [end.outcome for end in task.logged(ev.TurnEnd)] == ["crashed", "done"]
                await task.replays()
    assert in_tool.logged(ev.ToolResult)[0].status == "unknown"
    assert (project / "ran").read_text() == "once\n" and not (project / "a").exists()
    assert in_request.logged(ev.LlmReq)[-1].shape.model == "big"


async def test_more_sessions_open_than_the_inherited_limit_has_descriptors(home, project):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with daemon_process(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, hard))):
        async with connect(home) as client:
            for _ in range(50):
                await client.call("session.open", repo=project)
            assert [row["open"] for row in await client.call("session.list")] == [True] * 50
