import fcntl
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from nodwyn.egress.redact import Redactor
from nodwyn.tools.sandbox import bubblewrap
from nodwyn.tools.shell import output
from tests.support.needs import lacking, need
from tests.tools.conftest import names_in, until

# Holds a lock on the file "held" for as long as it lives, which shows across any namespace.
HOLD = "flock held sh -c 'echo started; touch started; sleep 600'"


@pytest.fixture(params=["sandboxed", "bare"])
async def shell(request, tools):
    if request.param == "sandboxed" and (why := await bubblewrap.probe()):
        lacking(why)
    tools.unattended(yes=True, no_sandbox=request.param == "bare")
    return tools


async def until_released(root):
    def is_free():
        with (root / "held").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    await until(is_free)


async def test_output_and_status_come_back_in_order(shell):
    outcome = await shell.sh(r"pwd; printf '\033[1mé\377\033[0m\r\n' >&2; echo c; exit 3")
    assert (outcome.text, outcome.status) == (f"{shell.root}\né\ufffd\nc\n[exit 3]", "error")
    assert (await shell.sh("true")).text == "[exit 0]"
    assert (await shell.sh("kill -9 $$")).text.endswith("[exit 137]")


async def test_a_child_that_holds_the_pipe_does_not_hold_the_result(shell):
    outcome = await shell.sh(f"{HOLD} & until [ -e started ]; do sleep 0.01; done")
    ended = "[What & started was ended. For a server, set background instead.]"
    assert outcome.text == f"started\n{ended}\n[exit 0]"
    await until_released(shell.root)
    waits = "setsid sh -c 'while [ ! -e done ]; do sleep 0.05; done' & echo hi"
    assert (await shell.sh(waits)).text == f"hi\n{ended}\n[exit 0]"
    shell.put("done", "")
    for command in ["true & wait", "true && : 'a & b' 2>&1", ": <<E\na & b\nE"]:
        assert (await shell.sh(command)).text == "[exit 0]"


async def test_a_timeout_ends_the_group_and_keeps_the_output(shell, mock_clock):
    mock_clock.rate = 1

    async def skip_ahead():
        await until((shell.root / "started").exists)
        mock_clock.jump(121)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(skip_ahead)
        outcome = await shell.sh(f"trap '' TERM; echo early; {HOLD} | cat >/dev/null")
    assert outcome.text.startswith("early\n")
    assert "[timed out after 120 s" in outcome.text
    await until_released(shell.root)


async def test_cancelling_ends_the_command(shell):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(shell.sh, HOLD)
        await until((shell.root / "started").exists)
        nursery.cancel_scope.cancel()
    await until_released(shell.root)


async def test_a_command_ends_when_nodwyn_is_killed(shell, tmp_path):
    code = f"""
import json, trio, pathlib
from nodwyn.config.paths import Paths
from tests.tools.conftest import Bench
async def main():
    async with trio.open_nursery() as nursery:
        tools = Bench(pathlib.Path({str(shell.root)!r}), Paths.find(), nursery)
        tools.unattended(yes=True, no_sandbox={shell.approvals.no_sandbox})
        await tools.sh({HOLD!r})
trio.run(main)"""
    env = {**os.environ, "TMPDIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", code], env=env) as process:
        try:
            await until((shell.root / "started").exists)
        finally:
            process.kill()
    await until_released(shell.root)


async def test_nothing_waits_for_a_keyboard(shell):
    need("git")
    assert (await shell.sh("cat")).status == "ok"
    assert (await shell.sh("read x </dev/tty")).status == "error"
    commit = "git init -q; touch a; git add a; git -c user.name=a -c user.email=a@b commit"
    assert "empty commit message" in (await shell.sh(commit)).text


async def test_long_output_keeps_both_ends_and_the_rest_can_be_read(shell):
    outcome = await shell.sh("seq 50000", max_bytes=2000)
    assert outcome.text.startswith("1\n2\n")
    assert outcome.text.endswith("49999\n50000\n[exit 0]")
    last, path, offset = re.search(
        r"(\d+)\n\[.*fs-read (\S+) with offset=(\d+)", outcome.text
    ).groups()
    rest = await shell("fs-read", path=path, offset=int(offset))
    assert rest.text.startswith(f"{int(last) + 1}:{int(last) + 1}\n")
    assert (await shell("fs-write", path=path, content="")).status == "error"
    await shell.box.aclose()
    assert not os.path.lexists(path)


async def test_a_background_command_is_read_stopped_and_ends_with_the_session(shell):
    started = await shell.sh(HOLD, background=True)
    path, stop = re.search(r"fs-read (\S+) .*`(kill %\d+)`", started.text).groups()
    with trio.fail_after(30):
        while (await shell("fs-read", path=path)).text != "started\n":
            await trio.sleep(0.02)
    assert shell.box.has_background
    assert (await shell.sh(stop)).status == "ok"
    assert not shell.box.has_background
    await until_released(shell.root)
    assert (await shell("fs-read", path=path)).text.endswith("[stopped]\n")
    assert (await shell.sh(stop)).status == "error"
    (shell.root / "started").unlink(missing_ok=True)
    await shell.sh(HOLD, background=True)
    await until((shell.root / "started").exists)
    await shell.box.aclose()
    await until_released(shell.root)
    assert not (shell.root / ".nodwyn").exists()


async def test_commands_get_no_keys(shell, monkeypatch):
    secrets = {"NODWYN_KEY_A": "short", "OPENAI_API_KEY": "x", "ODD": "ghp_" + "a1" * 18}
    for name, value in {**secrets, "TOKENIZERS_PARALLELISM": "false"}.items():
        monkeypatch.setenv(name, value)
    names = (await shell.sh("compgen -e")).text.split()
    assert "TOKENIZERS_PARALLELISM" in names
    assert not set(secrets) & set(names)


async def test_the_users_own_check_runs_unasked(shell):
    shell.approvals.yes = False
    assert await shell.box.check("echo ok", shell.use()) == (True, "ok\n[exit 0]")
    assert await shell.box.check("exit 1", shell.use()) == (False, "[exit 1]")


async def test_a_declined_command_does_not_run(tools, bubblewrap):
    tools.approvals.set_mode("ask")
    tools.answer = "no"
    assert (await tools.sh("touch a")).status == "declined"
    tools.unattended()
    assert "--yes" in (await tools.sh("touch a")).text
    assert not names_in(tools.root)


async def test_only_a_person_lets_a_command_leave_the_sandbox(tools, bubblewrap, tmp_path):
    ask = tools.approvals.ask
    tools.unattended(yes=True)
    assert (await tools.sh("touch ../out", unsandboxed=True)).status == "declined"
    assert not (tmp_path / "out").exists()
    tools.approvals.ask = ask
    await tools.sh("touch ../out", unsandboxed=True)
    assert "outside the sandbox" in tools.asked[0].text
    assert (tmp_path / "out").exists()


@pytest.mark.parametrize("program", [None, "/bin/false"])
async def test_without_bubblewrap_yes_needs_no_sandbox_too(tools, monkeypatch, program):
    monkeypatch.setattr(bubblewrap, "find_program", lambda *_: program)
    assert (await tools.sh("true")).status == "ok"
    assert "not sandboxed: bubblewrap" in tools.asked[0].text
    tools.unattended(yes=True)
    declined = await tools.sh("true")
    assert declined.status == "declined"
    assert "nodwyn doctor" in declined.text
    assert "--no-sandbox" in declined.text
    tools.unattended(no_sandbox=True)
    assert (await tools.sh("true")).status == "declined"
    tools.unattended(yes=True, no_sandbox=True)
    assert (await tools.sh("true")).status == "ok"


async def test_a_progress_bar_leaves_its_last_frame(tools):
    bar = r"for i in $(seq 900); do printf '%s\r' $i; done"
    outcome = await tools.sh(rf"{bar}; echo; echo warning; {bar}; printf '   \r'; echo done; {bar}")
    assert outcome.text.split("\n")[:4] == ["900", "warning", "done", "900"]
    assert "only the last frame" in outcome.text
    assert outcome.trailer == 2


@given(st.lists(st.text("ab \r\n", max_size=6), max_size=8))
def test_output_is_the_same_wherever_it_is_split(pieces):
    def shown(chunks):
        kept = output.CommandOutput(Path("unused"), Redactor(), 1000)
        for chunk in chunks:
            kept.take(chunk.encode())
        kept.close("")
        return kept.summary("")

    assert shown(pieces) == shown(["".join(pieces)])


async def test_a_stopped_command_keeps_its_output_so_far(tools):
    scope, args = tools.use(), json.dumps({"command": f"printf so-; {HOLD}"})
    async with trio.open_nursery() as nursery:
        nursery.start_soon(tools.box.run, "shell-exec", args, scope)
        await until((tools.root / "started").exists)
        nursery.cancel_scope.cancel()
    assert scope.partial == "so-started"


async def test_a_command_that_ended_while_nodwyn_was_suspended_did_not_time_out(tools, mock_clock):
    mock_clock.rate = 1

    async def suspend():
        await until((tools.root / "started").exists)
        tools.put("go", "")
        time.sleep(0.5)
        mock_clock.jump(200)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(suspend)
        outcome = await tools.sh("touch started; until [ -e go ]; do sleep 0.01; done; echo done")
    assert outcome.text == "done\n[exit 0]"


async def test_a_timeout_in_milliseconds_is_remarked_on(tools):
    assert "timeout is in seconds" in (await tools.sh("true", timeout=120_000)).text


async def test_background_commands_are_listed_and_ended(tools):
    assert (await tools.sh("jobs")).text == "No background command is running."
    for command in ("printf ready; sleep 600", "sleep 601", "until [ -e go ]; do sleep .02; done"):
        started = await tools.sh(command, background=True)
    log = Path(started.text.split()[5]).with_name("1.log")
    await until(lambda: log.read_text() == "ready")
    tools.put("go", "")
    await until(log.with_name("3.log").read_text)
    listing = [line.split(" (output")[0][:22] for line in (await tools.sh("jobs")).text.split("\n")]
    assert listing == ["%1 [running] printf re", "%2 [running] sleep 601", "%3 [exit 0] until [ -e"]
    assert "on their own" in (await tools.sh("kill %1; true")).text
    assert (await tools.sh("kill -9 %1 %2")).text == "Ended %1, %2."
    assert not tools.box.has_background


async def test_old_output_makes_room_for_new(tools, monkeypatch):
    monkeypatch.setattr(output, "MAX_SESSION_OUTPUT_BYTES", output.MAX_KEPT_BYTES + 2**20)
    for _ in range(4):
        outcome = await tools.sh("head -c 1500000 /dev/zero | tr '\\0' x")
    assert names_in(Path(re.search(r"fs-read (\S+)", outcome.text)[1]).parent) == ["3.log", "4.log"]
