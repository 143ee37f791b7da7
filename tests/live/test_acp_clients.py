"""Real clients of the Agent Client Protocol drive `nodwyn acp`. The model is scripted.

Every frame in both directions is checked against the published schema. That, acpx and Node are
installed into the folder of servers.py.
"""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import threading
import time

import pytest

from tests.live import servers
from tests.support.scripted import call, reply

pytestmark = pytest.mark.timeout(900)
PACKAGES = ("acpx@0.19.1", "@agentclientprotocol/sdk@2.14.0")
MODULES = servers.FOLDER / "acp" / "node_modules"


@pytest.fixture(scope="module")
def node_path():
    path = f"{servers.program('node', 'node').parent}{os.pathsep}{os.environ['PATH']}"
    if not (MODULES / "acpx").exists():
        install = ["npm", "install", "--prefix", MODULES.parent, *PACKAGES]
        subprocess.run(install, env=os.environ | {"PATH": path}, check=True)
    return path


@pytest.fixture
def agent_command(node_path, tmp_path, project, configure, server):
    """`nodwyn acp`, with a record of the frames of each start, which are checked afterwards."""
    configure(price_input=1)
    (project / "a.py").write_text("x = 1\n")
    edit = reply("Editing.", [call("fs-edit", path="a.py", old="1", new="2")], "Easy.")
    held = reply("A long answer, cut.", pause=threading.Event())
    server.script(edit, call("shell-exec", command="touch ran"), "Done.", held, "Still here.")
    (script := tmp_path / "agent.sh").write_text(
        f"tee {tmp_path}/$$.in | {shlex.quote(sys.executable)} -m nodwyn acp --mode ask "
        f"| tee {tmp_path}/$$.out\n"
    )
    yield ["sh", str(script)]
    assert (project / "a.py").read_text() == "x = 2\n" and (project / "ran").exists()
    assert "Done." in server.requests[-1].body.decode()
    checked = [check(sent, sent.with_suffix(".out")) for sent in tmp_path.glob("*.in")]
    print(sum(checked), "frames are valid")
    assert len(checked) > 1


def check(sent, received):
    from jsonschema import Draft202012Validator

    schema = MODULES / "@agentclientprotocol/sdk/schema/v1/schema.json"
    types = json.loads(schema.read_text())["$defs"]
    sides = [[*map(json.loads, file.read_text().splitlines())] for file in (sent, received)]
    for frames, others in (sides, sides[::-1]):
        asked = {frame["id"]: frame["method"] for frame in others if {"id", "method"} <= set(frame)}
        for frame in frames:
            is_answer = "method" not in frame
            method = asked[frame["id"]] if is_answer else frame["method"]
            (name,) = (
                name
                for name, kind in types.items()
                if kind.get("x-method") == method and name.endswith("Response") == is_answer
            )
            name, part = ("Error", "error") if "error" in frame else (name, "result")
            validator = Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": types})
            validator.validate(frame[part if is_answer else "params"])
    return sum(map(len, sides))


def test_acpx(agent_command, node_path, project, server, tmp_path):
    def acpx(*args):
        flags = ["--agent", shlex.join(agent_command), "--approve-all", "--format", "json"]
        command = [MODULES / ".bin" / "acpx", *flags, "--ttl", "1", *args]
        env = os.environ | {"PATH": node_path, "HOME": str(tmp_path)}
        return subprocess.Popen(command, cwd=project, env=env, stdout=subprocess.PIPE, text=True)

    def output(process):
        printed, _ = process.communicate(timeout=120)
        assert process.returncode == 0, printed
        return printed

    def until_its_agent_has_gone():
        while json.loads(output(acpx("status")))["status"] in ("running", "alive"):
            time.sleep(0.5)

    output(acpx("sessions", "new"))
    printed = output(acpx("prompt", "fix it"))
    assert '"type":"diff"' in printed and "session/request_permission" in printed
    until_its_agent_has_gone()
    running = acpx("prompt", "go on")
    server.wait_for_requests(4)
    output(acpx("cancel"))
    assert '"stopReason":"cancelled"' in output(running)
    until_its_agent_has_gone()
    assert "Still he" in output(acpx("prompt", "and?"))
    until_its_agent_has_gone()


def test_the_python_sdk(agent_command, project):
    import acp
    from acp.schema import AllowedOutcome, RequestPermissionResponse, TextContentBlock

    class Client:
        def __init__(self):
            self.updates, self.asked = [], 0

        async def session_update(self, session_id, update, **_):
            self.updates.append(update)

        async def request_permission(self, options, **_):
            self.asked += 1
            chosen = AllowedOutcome(outcome="selected", option_id=options[0].option_id)
            return RequestPermissionResponse(outcome=chosen)

        def said(self):
            chunks = (u for u in self.updates if u.session_update == "agent_message_chunk")
            return "".join(chunk.content.text for chunk in chunks)

    async def drive():
        async with acp.spawn_agent_process(
            first := Client(), *agent_command, env=os.environ
        ) as run:
            agent = run[0]
            await agent.initialize(protocol_version=1)
            id = (await agent.new_session(cwd=str(project), mcp_servers=[])).session_id
            done = await agent.prompt(
                session_id=id, prompt=[TextContentBlock(type="text", text="fix it")]
            )
            assert (done.stop_reason, first.asked) == ("end_turn", 1)
            await agent.set_session_mode(session_id=id, mode_id="plan")
            await agent.set_config_option(session_id=id, config_id="mode", value="auto")
            held = asyncio.create_task(
                agent.prompt(session_id=id, prompt=[TextContentBlock(type="text", text="on")])
            )
            while "A long" not in first.said():
                await asyncio.sleep(0.05)
            await agent.cancel(session_id=id)
            assert (await held).stop_reason == "cancelled"
            await agent.close_session(session_id=id)
        async with acp.spawn_agent_process(
            again := Client(), *agent_command, env=os.environ
        ) as run:
            agent = run[0]
            await agent.initialize(protocol_version=1)
            assert [one.session_id for one in (await agent.list_sessions()).sessions] == [id]
            await agent.load_session(cwd=str(project), session_id=id, mcp_servers=[])
            await agent.prompt(session_id=id, prompt=[TextContentBlock(type="text", text="and?")])
            assert again.said() == "Editing.Done.Still here."

    asyncio.run(drive())
