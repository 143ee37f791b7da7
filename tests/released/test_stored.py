"""What a user of release 0.1.0 has on disk. That release wrote `stored/`: never edit it.

Its log with every kind of event is in tests/log, its longer undo journals are in tests/checkpoints,
and its devices are in tests/console.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nodwyn.config.load import LiveConfig
from nodwyn.config.paths import Paths
from nodwyn.egress.keys import read_bindings
from tests.support.needs import need

STORED = Path(__file__).with_name("stored")
PORT, KEY = "49443", "the-key-of-the-local-server"


@pytest.fixture
def copy(tmp_path, server):
    shutil.copytree(STORED, folder := tmp_path / "stored")
    for file in folder.glob("home/*.toml"):
        file.write_text(file.read_text().replace(PORT, str(server.port)))
    return folder


@pytest.fixture
def nodwyn(copy):
    """Trust and undo go by the project's path, so the copy is mounted where it was written."""

    def run(*args):
        jail = [need("bwrap"), "--dev-bind", "/", "/", "--bind", copy, "/srv"]
        done = subprocess.run(
            [*jail, "--chdir", "/srv/project", sys.executable, "-m", "nodwyn", *args],
            env={
                "PATH": os.environ["PATH"],
                "HOME": "/srv/user",
                "NODWYN_HOME": "/srv/home",
                "NODWYN_KEY_LOCAL": KEY,
            },
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_its_config_and_bindings_mean_what_they_did(copy, server):
    config = LiveConfig(paths := Paths.under(copy / "home"))()
    strong, small = config.models["strong"], config.models["small-0.5"]
    assert (config.control.url, config.control.credential) == (server.url, "local")
    assert (strong.provider, strong.credential, strong.effort) == ("openai", "router", "low")
    assert (strong.price_input, strong.max_output, strong.stream) == (2.5, 8192, False)
    assert (small.provider, small.num_ctx, small.keep_alive) == ("ollama", 32768, "10m")
    assert (config.limits.cost, config.sandbox.network) == (5, False)
    bound = [(b.credential, b.dest, *b.methods, *b.positions) for b in read_bindings(paths)]
    assert bound == [
        ("local", f"127.0.0.1:{server.port}", "POST", "GET", "header:Authorization:Bearer"),
        ("search", "api.example.com", "GET", "header:X-Api-Key"),
    ]


def test_its_session_replays_reruns_resumes_and_is_undone(nodwyn, copy, server):
    settings = {file: file.read_bytes() for file in copy.glob("home/*.*")}
    (log,) = copy.glob("home/sessions/*.jsonl")
    logged, project = log.read_bytes(), copy / "project"
    assert "3 of 3 requests match" in nodwyn("replay", "last")
    assert "same (3 requests)" in nodwyn("rerun", "last")

    server.key = KEY
    server.script("Still here.")
    assert nodwyn("run", "--resume", "last", "--model", "control", "And now?") == "Still here.\n"
    system, first, *_ = server.requests[0].messages
    assert "This project is trusted." in system["content"]
    assert first["content"] == "Change the list."
    assert nodwyn("run", "--resume", "last", "/hi you") == "Hello, you\n"
    assert "4 of 4 requests match" in nodwyn("replay", "last")

    assert "-buy milk\n+buy tea\n" in nodwyn("diff")
    nodwyn("undo")
    assert (project / "notes.txt").read_text() == "buy milk\n" and not (project / "lists").exists()
    nodwyn("redo")
    assert (project / "lists/new.txt").read_text() == "made\n"
    assert log.read_bytes().startswith(logged)
    assert settings == {file: file.read_bytes() for file in settings}
