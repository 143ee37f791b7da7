"""Programs that follow the manual of release 0.1.0 still run, or have an upgrade step.

The files beside this one are from that release: never edit them. The model is scripted.
"""

import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

from nodwyn.cli.main import parser_for
from nodwyn.daemon.methods.every import METHODS
from tests.strategies.test_tutorial import blocks, follow
from tests.support.daemon import daemon_process
from tests.support.scripted import call
from tests.terminal.test_manual import words_of

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
EXAMPLES = (HERE / "examples.md").read_text()
UPGRADING = (ROOT / "CHANGELOG.md").read_text().partition("### Upgrading")[2]

# The tests of that release's strategies that now fail, and the words of their upgrade steps.
BROKEN = {
    "the task goes on when the planner gives nothing": "asks once more",
    "/plan starts once the user approves": "`/plan` plans in the conversation",
    "a plan that is not approved leaves nothing behind": "`/plan` plans in the conversation",
}


def named(kind):
    lines = (line.partition(" ") for line in (HERE / "names.txt").read_text().splitlines())
    return [rest for first, _, rest in lines if first == kind]


def counts(signature):
    """How many arguments it needs, and how many it takes."""
    words = signature.replace(" . ", " [").replace(" ...", "")
    needed = words.partition("[")[0].split()
    return len(needed), math.inf if "..." in signature else len(words.split())


def test_each_scheme_name_is_documented_and_takes_what_it_did():
    signatures = re.findall(r"(?m)^\*\*`([^`]+)`\*\*", (ROOT / "docs/reference.md").read_text())
    today = {signature.strip("()").split()[0]: signature for signature in signatures}
    for was in named("scheme"):
        now = today[was.strip("()").split()[0]]
        assert counts(now)[0] <= counts(was)[0] and counts(now)[1] >= counts(was)[1], (was, now)


def test_each_flag_and_each_parameter_of_a_method_is_still_taken():
    for command, *flags in map(str.split, named("command")):
        assert {*flags} <= words_of(parser_for(command)), command
    for method, *params in map(str.split, named("method")):
        assert {*params} <= {*METHODS[method].params.__struct_fields__}, method


def test_its_tutorial_runs(cli, configure, server, project):
    text = (HERE / "tutorial.md").read_text()
    # What is written for people may be reworded, and /help lists more.
    text = re.sub(r"(?m)^(The name of the first model|/[a-z]+  ).*\n", "", text)
    assert "`/help`" in UPGRADING
    follow(text, cli, configure, server, project)


def test_its_strategies_pass_their_own_tests(cli):
    verdicts = [*map(json.loads, cli("test", "--json", HERE / "strategies").stdout.splitlines())]
    assert len(verdicts) > 20
    assert {verdict["name"] for verdict in verdicts if "failure" in verdict} == BROKEN.keys()
    assert all(step in UPGRADING for step in BROKEN.values())


def test_the_readmes_strategy_escalates(cli, configure, server, project):
    configure()
    (project / "escalate.scm").write_text(*blocks("scheme", EXAMPLES))
    server.script(call("fs-read", path="gone"), call("fs-read", path="lost"), "Done.")
    done = cli("run", "--strategy", "escalate.scm", "go")
    assert done.stdout == "Done.\n" and "escalating" in done.stderr


def test_its_client_of_the_daemon_prints_the_answer(configure, server, project):
    configure()
    server.script("An answer.")
    with daemon_process() as daemon:
        command = [sys.executable, "-c", *blocks("python", EXAMPLES), daemon.socket]
        assert subprocess.check_output(command, cwd=project, text=True) == "An answer.\n"


def test_its_pipelines_print_what_they_did(configure, project):
    configure()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    shown = re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks("console", EXAMPLES)))
    assert len(shown) == 3
    for command, output in shown:
        printed = subprocess.check_output(
            ["bash", "-c", command], cwd=project, env=os.environ | {"PATH": path}, text=True
        )
        assert printed == output
