"""Coverage-guided fuzzing of the parsers, for NODWYN_FUZZ_SECONDS each (30 unless set)."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.soak.fuzz_targets import TARGETS

SECONDS = int(os.environ.get("NODWYN_FUZZ_SECONDS", "30"))


@pytest.mark.timeout(SECONDS + 300)
@pytest.mark.parametrize("target", TARGETS)
def test_no_input_gives_a_crash_a_hang_or_a_wrong_result(target, tmp_path, home):
    options = [f"-max_total_time={SECONDS}", "-timeout=30", f"-artifact_prefix={tmp_path}/"]
    done = subprocess.run(
        [sys.executable, "-m", "tests.soak.fuzzer", target, *options],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(home.config_file.parent)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-1500:]
    runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr)[-1]
    print(f"{target}: {runs} inputs in {SECONDS} s reached {edges} edges")
    assert int(runs) > SECONDS and int(edges) > 50
