import re
import subprocess
import sys
from pathlib import Path

from nodwyn.daemon.manual import page
from nodwyn.daemon.methods.every import METHODS
from tests.support.daemon import daemon_process

DOCS = Path(__file__).parents[2] / "docs"


def test_the_protocol_page_is_current():
    fix = "run: python -m nodwyn.daemon.manual > docs/protocol.md"
    assert (DOCS / "protocol.md").read_text() == page(), fix


def test_every_method_says_what_it_does():
    assert [name for name, method in METHODS.items() if not method.doc] == []


def test_the_example_client_prints_the_answer(configure, server, project):
    configure()
    server.script("A scripted answer.")
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "daemon.md").read_text(), re.DOTALL)
    with daemon_process() as daemon:
        command = [sys.executable, "-c", example, daemon.socket]
        ran = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("A scripted answer.\n", "")
