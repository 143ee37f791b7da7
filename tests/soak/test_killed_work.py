"""Kill `nodwyn run` or `nodwyn acp` at work, with the sandbox, the gate and checkpoints all on.

The model is the strict scripted stand-in for a vendor, and the host is the test's own.
"""

import itertools
import json
import random
import re
import subprocess
import sys
import time

import pytest

from nodwyn.log import events as ev
from nodwyn.log.store import read_log
from nodwyn.protocol_table import PROTOCOLS
from tests.checkpoints.rig import state
from tests.sandbox.conftest import listener, sandboxed, user_home  # noqa: F401
from tests.support.editor import Editor
from tests.support.harness import assert_each_call_has_one_result, of
from tests.support.scripted import call, reply
from tests.support.vendor import Vendor

KILLS = 3  # in one session


def endless_work(url, choose):
    numbers = itertools.count()

    def step(request):
        n = next(numbers)
        calls = [
            call("shell-exec", command=f"curl -s {url}{n} > got{n}; echo {n} >> kept.txt"),
            call("shell-exec", command=f"mkdir -p d/{n}; mv got* d/{n}; rm -f doomed.txt"),
            call("fs-write", path=f"new/{n}.txt", content="new\n"),
            call("fs-edit", path="kept.txt", old="start", new=f"start {n}"),
        ]
        return reply("Working.", [calls[0], *choose.sample(calls[1:], 2)], f"Step {n}.")

    return step


def start_run(project, session):
    resume = ["--resume", session] if session else []
    command = [sys.executable, "-m", "nodwyn", "run", *resume, "Work."]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(command, cwd=project, **quiet)


def start_editor(project, session):
    """It reads no frame after the session opens, as an editor that has hung."""
    editor = Editor(project)
    editor.call("initialize", protocolVersion=1)
    opened = editor.open("session/resume", sessionId=session) if session else editor.open()
    assert "code" not in opened, opened
    editor.ask("Work.")
    return editor.process


@pytest.mark.parametrize("provider", PROTOCOLS)
@pytest.mark.parametrize("seed", range(25))
def test_nothing_is_lost_sent_unlogged_or_done_twice(seed, provider, home, project, cli, listener):  # noqa: F811
    choose, session = random.Random(f"{seed} {provider}"), None
    (project / "kept.txt").write_text("start\n")
    (project / "doomed.txt").write_text("precious\n")
    before = state(project)
    with Vendor() as vendor:
        hosts = f'[sandbox]\nhosts = ["localhost:{listener.port}"]'
        home.config_file.write_text(vendor.table(provider, num_ctx=32768) + hosts)
        vendor.always(endless_work(listener.url, choose))
        for _ in range(KILLS):
            wanted = len(vendor.requests) + choose.randint(1, 3)
            with choose.choice([start_run, start_editor])(project, session) as process:
                try:
                    deadline = time.monotonic() + 60
                    while len(vendor.requests) < wanted:
                        assert process.poll() is None and time.monotonic() < deadline
                        time.sleep(0.005)
                    time.sleep(choose.uniform(0, 0.15))
                finally:
                    process.kill()
            (log,) = home.sessions_dir.glob("*.jsonl")
            session = log.stem
            # A child that it had only just forked shares the log's lock for a moment.
            subprocess.run(["flock", "--wait", "30", log, "true"], check=True)
        # The next command that may write clears the placeholders that a killed one left.
        vendor.script(call("shell-exec", command="env true"), "Stopping.")
        assert cli("run", "--resume", session, "Stop.").stdout == "Stopping.\n"
        assert vendor.refusals == []

    events = read_log(log)
    assert_each_call_has_one_result(events)
    assert [end.outcome for end in of(events, ev.TurnEnd)] == ["crashed"] * KILLS + ["done"]
    served = [re.match(r"GET /(\d+)", request)[1] for request in listener.requests]
    started = {event.call for event in of(events, ev.ToolStart)}
    made = [c for answer in of(events, ev.LlmResp) for c in answer.calls if c.id in started]
    logged = re.findall(r"> got(\d+)", json.dumps([c.args for c in made]))
    checks = [c for c in of(events, ev.EgressCheck) if c.host.endswith(f":{listener.port}")]
    assert len(set(served)) == len(served) <= len(checks) and set(served) <= set(logged)

    for _ in range(KILLS + 1):
        undone = cli("undo")
        assert undone.returncode == 0, undone.stdout + undone.stderr
    assert state(project) == before
    print(f"{len(made)} calls, {len(served)} of them served")
