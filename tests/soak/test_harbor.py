"""The agent class under Harbor's own runner, with a scripted model.

It needs `harbor` on PATH, with nodwyn's dependencies beside it, and a package index for pip.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.scripted import call, error, reply

ROOT = Path(__file__).parents[2]
KEY = "a-planted-key-0123456789"
TASK = {
    "task.toml": "",
    "instruction.md": "/app/a.txt should say 'right' (not \"wrong\", nor $HOME).\n",
    "environment/app/a.txt": "wrong\n",
    "environment/Dockerfile": "FROM debian:12\nCOPY app /app\nWORKDIR /app\n",
    "tests/test.sh": "#!/bin/bash\ngrep -c right /app/a.txt > /logs/verifier/reward.txt\n",
}


@pytest.mark.timeout(900)
def test_harbor_installs_runs_and_scores_the_agent(server, tmp_path):
    harbor = need("harbor")
    need("bwrap")
    for name, text in TASK.items():
        (file := tmp_path / "task" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    (tmp_path / "mine.scm").write_text('(include "beside.scm")')
    (tmp_path / "beside.scm").write_text(
        """(define (agent-turn request)
             (call-tool "shell-exec" '((command . "cat a.txt")))
             (run-calls (reply-calls (model-turn)))
             (reply-text (model-turn)))"""
    )
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*build, "-w", tmp_path, ROOT], check=True)
    edit = call("fs-edit", path="a.txt", old="wrong", new="right")
    server.script(reply(calls=[edit], prompt_tokens=100), reply("Done.", prompt_tokens=200))
    server.script(error(401, "no such key"))
    command = [
        *(harbor, "run", "--path", tmp_path / "task", "--jobs-dir", tmp_path / "jobs", "--yes"),
        *("--n-attempts", "2", "--n-concurrent", "1", "--env", "local_environment:Local"),
        *("--agent", "nodwyn.workbench.harbor.agent:Nodwyn", "--model", "openai/scripted"),
        *("--base-url", server.url, "--ak", f"wheel={next(tmp_path.glob('*.whl'))}"),
        *("--ak", f"strategy={tmp_path / 'mine.scm'}", "--ak", "num_ctx=32768"),
    ]
    env = os.environ | {
        "PYTHONPATH": f"{ROOT}:{Path(__file__).with_name('harbor_parts')}",
        "OPENAI_API_KEY": KEY,
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    subprocess.run(command, env=env, cwd=tmp_path, check=True)

    trials = {
        file.parent: json.loads(file.read_text()) for file in tmp_path.glob("jobs/*/*/result.json")
    }
    solved, refused = sorted(trials, key=lambda trial: trials[trial]["started_at"])
    assert trials[solved]["exception_info"] is None
    assert trials[solved]["verifier_result"]["rewards"] == {"reward": 1}
    usage = trials[solved]["agent_result"]
    assert (usage["n_input_tokens"], usage["n_output_tokens"]) == (300, 20)
    assert trials[refused]["exception_info"]["exception_type"] == "AgentAuthenticationError"
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert server.requests[0].messages[-1]["content"].strip() == TASK["instruction.md"].strip()
    assert not any(
        KEY.encode() in f.read_bytes() for f in tmp_path.glob("jobs/**/*") if f.is_file()
    )
    validate = [Path(harbor).with_name("python"), "-m", "harbor.utils.trajectory_validator"]
    for trial in trials:
        subprocess.run([*validate, trial / "agent/trajectory.json"], env=env, check=True)
