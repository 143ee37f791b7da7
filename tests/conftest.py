import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import hypothesis
import pytest
import trio

from nodwyn.config.paths import Paths
from tests.support.harness import assert_reproducible, open_agent
from tests.support.scripted import ScriptedServer

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

collect_ignore = ["live", "soak"]  # run by naming them: make test-live, make soak


@pytest.fixture
def home(monkeypatch, request):
    """A NODWYN_HOME. Each session left in it must replay, and rerun as the same."""
    # Not under tmp_path: a Unix socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="nodwyn-") as folder:
        monkeypatch.setenv("NODWYN_HOME", folder)
        monkeypatch.setenv("NODWYN_USER_HOME", folder)  # not the developer's skills
        for name in list(os.environ):  # a failed command names this machine's withheld variables
            if re.search("KEY(?!RING)|TOKEN|SECRET|PASS|CREDENTIAL|DBUS_SESSION_BUS_ADDRESS", name):
                monkeypatch.delenv(name)
        yield (paths := Paths.under(Path(folder)))
        if not request.node.get_closest_marker("irreproducible"):
            for log in paths.sessions_dir.glob("*.jsonl"):
                trio.run(assert_reproducible, paths, log)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture
def configure(home, server):
    """Write a config whose [control] is the scripted server. A field of None is left out."""

    def write(extra="", **fields):
        control = {"provider": "openai", "url": server.url, "model": "scripted", "num_ctx": 32768}
        control |= fields
        lines = [f"{key} = {json.dumps(v)}" for key, v in control.items() if v is not None]
        home.config_file.write_text("\n".join(["[control]", *lines, extra]))

    return write


@pytest.fixture
async def agent(home, project, configure):
    configure()
    async with open_agent(home, project) as opened:
        yield opened


@pytest.fixture
def cli(home, project):
    def run(*args, stdin=""):
        command = [sys.executable, "-m", "nodwyn", *map(str, args)]
        return subprocess.run(command, cwd=project, input=stdin, capture_output=True, text=True)

    return run
