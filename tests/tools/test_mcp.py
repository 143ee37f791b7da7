import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from nodwyn.egress.redact import MARKER
from tests.support.scripted import call
from tests.tools.conftest import until

UNRULY = str(Path(__file__).with_name("mcp_server.py"))
KEY = "a-planted-key-0123456789"


def stdio(name, *args, command=sys.executable, extra=""):
    return f"[mcp.{name}]\ncommand = {json.dumps(command)}\nargs = {json.dumps(args)}\n{extra}\n"


async def start(tools, config):
    tools.paths.config_file.write_text(config)
    return await tools.box.start(tools.checks.append)


async def test_a_public_server_is_called_through_the_approvals(tools):
    assert await start(tools, stdio("time", "-m", "mcp_server_time", "--local-timezone=UTC")) == []
    assert [s.name for s in tools.box.specs[5:]] == ["time__convert_time", "time__get_current_time"]
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    tools.answer = "no"
    assert (await tools("time__convert_time", **noon)).status == "declined"
    tools.answer = "always"
    for _ in range(2):
        assert "T21:00:00+09:00" in (await tools("time__convert_time", **noon)).text
    assert len(tools.asked) == 2
    assert "Asia/Tokyo" in tools.asked[0].detail
    assert (await tools("time__convert_time", time="noon")).status == "error"
    assert "Bad arguments" in (await tools.box.run("time__convert_time", "[", tools.use())).text
    tools.unattended()
    assert (await tools("time__get_current_time", timezone="UTC")).status == "declined"
    tools.unattended(yes=True)
    assert (await tools("time__get_current_time", timezone="UTC")).status == "ok"


async def test_a_server_that_dies_gives_an_error_and_is_started_again(open_tools, monkeypatch):
    monkeypatch.setenv("NODWYN_KEY_X", KEY)
    tools = open_tools()
    await start(tools, stdio("u", UNRULY, extra='env = { HERE = "${project}" }'))
    assert all(re.fullmatch(r"[\w-]{1,64}", spec.name) for spec in tools.box.specs)
    died = await tools("u__die")
    assert died.status == "error"
    assert "out of cheese" in died.text
    pid, folder, env = ast.literal_eval((await tools("u__surroundings")).text)
    assert env["HERE"] == str(tools.root) != folder
    assert "NODWYN_KEY_X" not in env
    long = await tools("u__echo", text=f"{KEY} ", times=5000)
    assert MARKER in long.text
    assert "planted" not in long.text
    assert "left out" in long.text
    await tools.box.aclose()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


async def test_a_call_that_hangs_times_out_and_the_next_one_works(tools, mock_clock):
    mock_clock.rate = 1
    await start(tools, stdio("u", UNRULY))

    async def skip_ahead():
        while not tools.syncs:
            await trio.sleep(0.01)
        await trio.sleep(0.1)
        mock_clock.jump(61)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(skip_ahead)
        hung = await tools("u__hang")
    assert hung.status == "error"
    assert "no answer within 60 s" in hung.text
    assert (await tools("u__echo", text="back")).text == "back"


async def test_servers_that_cannot_start_are_named_and_cost_nothing_else(tools):
    notices = await start(
        tools,
        stdio("absent", command="/no/such/program")
        + stdio("crash", "-c", "echo bad token >&2; exit 1", command="sh")
        + stdio("mute", "-c", "echo not json; cat >/dev/null", command="sh", extra="timeout = 0.5"),
    )
    assert [notice.split(":")[0].split()[-1] for notice in notices] == ["absent", "crash", "mute"]
    assert "/no/such/program" in notices[0]
    assert "bad token" in notices[1]
    assert "did not start within 0.5 s" in notices[2]
    assert len(tools.box.specs) == 5
    assert (await tools("fs-write", path="a", content="b")).status == "ok"


async def test_a_start_that_was_stopped_does_not_start_a_server_twice(tools, tmp_path):
    starts, go = tmp_path / "starts", tmp_path / "go"
    script = f"echo >> {starts}; until [ -e {go} ]; do sleep 0.02; done; exec {sys.executable} $0"
    config = stdio("u", "-c", script, UNRULY, command="sh")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(start, tools, config)
        await until(starts.exists)
        nursery.cancel_scope.cancel()
    go.touch()
    assert await start(tools, config) == []
    assert starts.read_text() == "\n"


@pytest.fixture
def port():
    env = {**os.environ, "WANTED_KEY": KEY}
    command = [sys.executable, UNRULY, "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as process:
        yield int(process.stdout.readline())
        process.kill()


async def test_an_http_server_gets_its_key_only_while_it_is_bound(open_tools, port, monkeypatch):
    monkeypatch.setenv("NODWYN_KEY_DOCS", KEY)
    keyless = f'[mcp.docs]\nurl = "http://127.0.0.1:{port}/mcp"\n'
    assert "HTTP 401" in (await start(open_tools(), keyless))[0]
    config = keyless + 'credential = "docs"\n'
    unbound = open_tools()
    assert "bind" in (await start(unbound, config))[0]
    assert unbound.checks
    assert not any(check.allowed for check in unbound.checks)

    tools = open_tools()
    binding = (
        f'[[bind]]\nclass = "docs"\ndest = "127.0.0.1:{port}"\nmethods = ["POST"]\n'
        'positions = ["header:Authorization:Bearer"]\n'
    )
    tools.paths.bindings_file.write_text(binding)
    assert await start(tools, config) == []
    assert (await tools("docs__echo", text=f"é {KEY}")).text == f"é {MARKER}"
    assert {(check.allowed, check.credential) for check in tools.checks} == {(True, "docs")}
    tools.paths.bindings_file.write_text("")
    assert "bind" in (await tools("docs__echo", text="a")).text
    assert not tools.checks[-1].allowed
    tools.paths.bindings_file.write_text(binding)
    assert (await tools("docs__echo", text="a")).text == "a"
    assert (await tools("docs__die")).status == "error"
    assert "cannot reach" in (await tools("docs__echo", text="a")).text


def test_the_sdk_is_not_imported_without_a_server():
    code = "import sys, nodwyn.tools.toolbox; print({'mcp', 'PIL', 'chardet'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_run_offers_a_servers_tools_and_sends_their_results(cli, configure, server):
    configure(stdio("time", "-m", "mcp_server_time", "--local-timezone=UTC"))
    server.script(call("time__get_current_time", timezone="Asia/Tokyo"), "done")
    finished = cli("run", "--yes", "What time is it?")
    assert (finished.returncode, finished.stdout) == (0, "done\n")
    assert "time__convert_time" in server.requests[0].tool_names
    assert "+09:00" in server.requests[1].messages[-1]["content"]


async def test_a_missing_program_is_named_with_its_cure(tools):
    (notice,) = await start(tools, stdio("absent", command="no-such-program"))
    assert "no-such-program" in notice and "whole path" in notice and "Errno" not in notice


def test_doctor_finds_a_servers_program_in_the_project(cli, configure, project):
    configure(stdio("own", command="${project}/serve"))
    assert "not found" in cli("doctor").stdout
    (project / "serve").touch(0o755)
    assert "not found" not in cli("doctor").stdout
