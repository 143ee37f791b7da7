"""A real 3B model fixes real bugs with `--strategy small`, judged by tests that it never sees.

NODWYN_LIVE_TASKS may name a file of further tasks. Each `[[task]]` has `name`, `repo`, `prompt`,
`until`, `hidden` (a folder that is copied over the result) and `check`.
"""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.live import smollm3

pytestmark = pytest.mark.timeout(4 * 3600)

SECONDS = int(os.environ.get("NODWYN_LIVE_SECONDS", 120))  # for each task
SHARE_TO_FIX = 1 / 6
TASK_FILES = [str(Path(__file__).with_name("bugs") / "tasks.toml")]
TASK_FILES += filter(None, [os.environ.get("NODWYN_LIVE_TASKS")])


@pytest.fixture(scope="module")
def url():
    with smollm3.serving() as address:
        yield address


@pytest.fixture
def attempt(home, cli, project, url):
    """The `home` fixture replays and reruns each of these sessions."""
    home.config_file.write_text(f"{smollm3.config(url)}[limits]\nwall = {SECONDS}\n")

    def passes(task, folder):
        shutil.rmtree(project)
        shutil.copytree(folder / task["repo"], project, copy_function=shutil.copyfile)
        project.chmod(0o700)
        done = cli("run", "--yes", "--strategy", "small", "--until", task["until"], task["prompt"])
        for file in (folder / task["hidden"]).iterdir():
            shutil.copyfile(file, project / file.name)
        check = ["timeout", "60", "sh", "-c", task["check"]]
        passed = subprocess.run(check, cwd=project, capture_output=True).returncode == 0
        print(f"{done.stderr}{task['name']}: {'passed' if passed else 'failed'}", flush=True)
        return passed

    return passes


@pytest.mark.parametrize("file", TASK_FILES)
def test_a_small_model_fixes_bugs(attempt, file):
    tasks = tomllib.loads(Path(file).read_text())["task"]
    fixed = [task["name"] for task in tasks if attempt(task, Path(file).parent)]
    print(f"fixed {len(fixed)} of {len(tasks)}: {', '.join(fixed)}")
    assert len(fixed) >= SHARE_TO_FIX * len(tasks)
