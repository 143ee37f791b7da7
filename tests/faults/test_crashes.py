import resource
import subprocess
import sys
import threading

import pytest
import trio

from nodwyn.log import events as ev
from nodwyn.log.store import log_path, read_log
from tests.support import crashing
from tests.support.harness import assert_each_call_has_one_result, of
from tests.support.needs import need
from tests.support.scripted import call, reply


async def test_a_kill_at_any_event_loses_nothing_and_runs_nothing_twice(
    home, server, configure, project, tmp_path
):
    crashing.set_up(home, server, configure)
    whole = await crashing.play(project)
    assert {"sub-agent", "compaction"} <= {event.agent for event in of(whole, ev.ContextNarrow)}
    assert len((project / "ran").read_text().split()) == 4

    deaths = [f"seq:{event.seq}" for event in whole.events[2:-1]]
    await trio.to_thread.run_sync(crashing.kill_runs, tmp_path, deaths)
    cut_short = [
        await crashing.assert_recovers(home, server, crashing.project_for(tmp_path, death))
        for death in deaths
    ]
    # The helpers' commands run at once, so their changes may be logged as one. Such a run is
    # shorter, and is over before the very last of these deaths.
    assert all(cut_short[:-2])


@pytest.mark.parametrize("room", range(0, 5200, 400))
async def test_a_full_disk_ends_the_turn_and_the_session_goes_on_once_there_is_room(
    agent, server, home, project, room
):
    server.script(call("fs-write", path="made.txt", content="x" * 900), "y" * 900)
    session, heard = (
        await agent.open("(define (agent-turn r) (guard (e (#t r)) (run-rounds #f)))"),
        [],
    )
    session.listen(heard.append)
    session.send("go")
    log = log_path(home.sessions_dir, session.id)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (log.stat().st_size + room, limits[1]))
    try:
        await session.idle()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    (end,) = of(heard, ev.TurnEnd)
    assert (end.outcome, end.error_kind) == ("error", "log")
    assert len(server.requests) <= len(of(read_log(log), ev.LlmReq))
    assert not (project / "made.txt").exists() or of(read_log(log), ev.ToolStart)
    server.always("fine")
    assert (await session.run_turn("again")).outcome == "done"
    assert read_log(log) == session.events
    assert_each_call_has_one_result(session.events)


def test_a_read_only_data_folder_is_named_before_anything_is_sent(home, server, configure, project):
    configure()
    jail = [need("bwrap"), "--dev-bind", "/", "/", "--ro-bind", home.data_dir, home.data_dir]
    done = subprocess.run(
        [*jail, sys.executable, "-m", "nodwyn", "run", "go"],
        cwd=project,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "Read-only file system" in done.stderr
    assert "Traceback" not in done.stderr
    assert not server.requests


def test_of_two_processes_resuming_at_once_one_works_and_one_is_told_why_not(
    cli, server, configure, home
):
    configure()
    hold, results = threading.Event(), []
    server.script("first", reply("second", hold=hold))
    cli("run", "one")

    def resume():
        results.append(cli("run", "--resume", "last", "two"))
        hold.set()

    racers = [threading.Thread(target=resume) for _ in range(2)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    refused, finished = results
    assert (refused.returncode, finished.stdout) == (1, "second\n")
    assert "is open in" in refused.stderr
    (log,) = home.sessions_dir.glob("*.jsonl")
    assert [message.text for message in of(read_log(log), ev.UserMsg)] == ["one", "two"]
