import os
import shutil
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples" / "demo"


def demo(folder=DEMO, **env):
    command = [sys.executable, folder / "demo.py"]
    env = os.environ | {"PYTHONPATH": str(DEMO.parents[1])} | env
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_the_demo_routes_escalates_fixes_and_replays(home):
    done = demo()
    assert done.returncode == 0, done.stdout + done.stderr
    for shown in ("SCRIPTED", "to cheap", "from cheap to strong", "tests pass", "8 of 8 requests"):
        assert shown in done.stdout
    assert not home.sessions_dir.exists()


def test_the_demo_works_where_bubblewrap_does_not(home, tmp_path):
    (tmp_path / "bwrap").symlink_to(shutil.which("false"))
    done = demo(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "--no-sandbox" in done.stdout


def test_the_demo_fails_if_the_code_is_not_fixed(home, tmp_path):
    copy = shutil.copytree(DEMO, tmp_path / "examples" / "demo")
    code = copy / "sample" / "bill.py"
    code.write_text(code.read_text().replace("share", "part"))
    done = demo(copy)
    assert done.returncode == 1 and "The demo failed" in done.stderr
