"""Every benchmark, in turn. The peers are installed into NODWYN_PEERS, or .build/peers."""

import os
import subprocess
import sys
from pathlib import Path

from scratch import NODWYN

HERE = Path(__file__).resolve().parent

peers = Path(os.environ.get("NODWYN_PEERS", HERE.parent / ".build" / "peers"))
if not (peers / "codex").exists():
    subprocess.run([HERE / "install_peers.sh", peers], check=True)
for script, *args in (
    ["features.py"],
    ["interfaces.py"],
    ["prices.py"],
    ["checkpoints.py"],
    ["attempts.py"],
    ["daemon.py"],
    ["chat.py"],
    ["console.py"],
    ["first_request.py", peers],
    ["targets.py", peers],
    ["compare.py", peers, "--nodwyn", NODWYN],
):
    print(f"\n## {script}\n", flush=True)
    subprocess.run([sys.executable, HERE / script, *args], check=True)
