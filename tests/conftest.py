import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

collect_ignore = ["live", "soak"]  # run by naming them: make test-live, make soak


@pytest.fixture
def home(monkeypatch):
    from nodwyn.config.paths import Paths

    # Not under tmp_path: a Unix socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="nodwyn-") as folder:
        monkeypatch.setenv("NODWYN_HOME", folder)
        for name in list(os.environ):
            if name.startswith("NODWYN_KEY_") or name == "DBUS_SESSION_BUS_ADDRESS":
                monkeypatch.delenv(name)
        yield Paths.under(Path(folder))


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def server():
    from tests.support.scripted import ScriptedServer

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
def cli(home, project):
    def run(*args, stdin=""):
        command = [sys.executable, "-m", "nodwyn", *map(str, args)]
        return subprocess.run(command, cwd=project, input=stdin, capture_output=True, text=True)

    return run
