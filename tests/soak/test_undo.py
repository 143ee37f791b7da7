"""10,000 seeded cases of undo and redo, six in ten with a kill or a full disk. Nothing is lost.

NODWYN_UNDO_CASES gives another number. With -s, each batch prints how often the trouble struck.
"""

import json
import os
import subprocess
import sys

import pytest

from tests.support.needs import need

CASES = int(os.environ.get("NODWYN_UNDO_CASES", 10_000))
BATCH = min(250, CASES)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("first", range(0, CASES, BATCH))
def test_nothing_is_lost_to_a_kill_or_a_full_disk(first, tmp_path, pytestconfig):
    small_disk = ["--dev-bind", "/", "/", "--size", str(8 * 2**20), "--tmpfs", tmp_path]
    own_processes = ["--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    cases = [sys.executable, "-m", "tests.soak.undo_cases", tmp_path, str(first), str(BATCH)]
    done = subprocess.run(
        [need("bwrap"), *small_disk, *own_processes, *cases],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    print(seen := json.loads(done.stdout))
    assert seen["cases"] == BATCH and all(seen.values())
