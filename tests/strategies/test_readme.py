"""The README's strategies run, and do what it says."""

import re
import shlex
from pathlib import Path

import pytest

from nodwyn.scripting.sources import shipped_strategies
from tests.support.scripted import call

README = (Path(__file__).parents[2] / "README.md").read_text()


@pytest.fixture
def escalate(models, project):
    models(cheap={"labels": ["worker"]}, big={"labels": ["strong"]})
    (source,) = re.findall(r"(?ms)^```scheme\n(.*?)^```$", README)
    (project / "escalate.scm").write_text(source)


@pytest.mark.parametrize(
    ("paths", "asked"),
    [
        (["gone", "escalate.scm", "lost"], ["cheap"] * 4),
        (["gone", "lost"], ["cheap", "cheap", "big"]),
    ],
    ids=["the cheap model copes", "it gets stuck"],
)
def test_the_strong_model_takes_over_only_when_the_cheap_one_is_stuck(
    cli, server, escalate, paths, asked
):
    server.script(*(call("fs-read", path=path) for path in paths), "Done.")
    done = cli("run", "--strategy", "escalate.scm", "go")
    assert done.stdout == "Done.\n"
    assert [request.json["model"] for request in server.requests] == asked
    assert ("escalating" in done.stderr) == ("big" in asked)


def test_it_can_be_tried_on_recorded_sessions_without_a_request(cli, server, escalate):
    server.script("Done.")
    cli("run", "go")
    commands = re.findall(r"(?m)^nodwyn ((?:check|rerun) .*escalate.scm)", README)
    check, rerun = (cli(*shlex.split(command)) for command in commands)
    assert check.returncode == 0
    assert "+model: cheap" in rerun.stdout and len(server.requests) == 1
    assert re.search(r"escalate\.scm:\d+", rerun.stdout)


def test_it_names_the_strategies_that_ship():
    (line,) = re.findall(r"\[Shipped strategies\].*", README)
    assert sorted(re.findall(r"`([^`]+)`", line)) == sorted(shipped_strategies())
