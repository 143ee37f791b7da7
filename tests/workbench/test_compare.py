"""`nodwyn compare`, with a scripted model and the real sandbox."""

import json
import signal
import subprocess
import sys
import threading

import pytest

from nodwyn.errors import UsageError
from nodwyn.workbench.compare.results import Result
from nodwyn.workbench.compare.scores import differences, score, sign_test, wilson_interval
from nodwyn.workbench.compare.tasks import read_tasks
from tests.support.scripted import call, error, reply

TASK = """
[[task]]
name = "{0}"
repo = "repo"
prompt = "Do {0}."
hidden = "hidden"
check = "sh check.sh"
"""
FIXER = """(define (agent-turn request)
             (call-tool "fs-edit" '((path . "a.txt") (old . "wrong") (new . "right <b>")))
             (run-rounds "control"))"""


@pytest.fixture
def tasks(project, configure):
    configure()
    for name, text in {
        "repo/a.txt": "wrong\n",
        "repo/check.sh": "true\n",
        "hidden/check.sh": "grep right a.txt # THE-HIDDEN-TEST\n",
        "fixer.scm": FIXER,
    }.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)

    def write(*names, more=""):
        (project / "tasks.toml").write_text("".join(TASK.format(name) + more for name in names))

    return write


@pytest.fixture
def compare(cli):
    def run(*args, status=0):
        done = cli("compare", "tasks.toml", *args, "--json")
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    return run


def verdicts(report):
    return [(one["task"], one["strategy"], one["verdict"]) for one in report["attempts"]]


def test_each_strategy_is_scored_by_the_hidden_check(tasks, compare, server, project, home):
    tasks("one", "<two>")
    (project / "repo/a.txt").chmod(0o444)  # only the original is read-only
    server.always(reply("Done <script>.", cost=0.5))
    report = compare("default", "fixer.scm", "--jobs", "2", "--html", "page.html")
    scores = [(s["name"], s["passed"], s["attempts"], s["cost"]) for s in report["strategies"]]
    assert scores == [("default", 0, 2, 1.0), ("fixer.scm", 2, 2, 1.0)]
    assert [one["passed"] for one in report["attempts"]] == [False, True, False, True]
    assert (project / "repo/a.txt").read_text() == "wrong\n"
    logs = {log.stem for log in home.sessions_dir.glob("*.jsonl")}
    assert logs == {one["session"] for one in report["attempts"]}
    assert not [*home.data_dir.glob("comparisons/*"), *home.data_dir.glob("checkpoints/*")]
    page = (project / "page.html").read_text()
    for part in ("<svg", "within the noise", "<ins>+right &lt;b&gt;", "Done &lt;script&gt;."):
        assert part in page
    assert "<two>" not in page and "http" not in page.replace("http-equiv", "")


def test_an_attempt_cannot_see_the_hidden_files_or_write_through_a_link(
    tasks, compare, server, project, configure
):
    configure(f'[sandbox]\nread = ["{project}"]')
    tasks("one", more='setup = "echo made > made.txt"')
    hidden, victim = project / "hidden/check.sh", project / "victim"
    victim.write_text("mine")
    command = f"cat made.txt {hidden} {victim}; ln -sf {victim} check.sh"
    server.script(call("shell-exec", command=command), call("fs-read", path=str(hidden)), "Done.")
    assert verdicts(compare("default", "--yes")) == [("one", "default", "failed")]
    sent = server.requests[-1].body.decode()
    assert "made\\n" in sent and "mine" in sent and "THE-HIDDEN-TEST" not in sent
    assert victim.read_text() == "mine"


def test_a_servers_failure_is_not_scored_and_is_made_again(tasks, compare, server):
    tasks("one", "two")
    server.script("Done.", error(401))
    report = compare("default")
    assert verdicts(report) == [("one", "default", "failed"), ("two", "default", "server")]
    assert [report["strategies"][0][key] for key in ("scored", "server_failures")] == [1, 1]
    server.script("Done.")
    assert [verdict for *_, verdict in verdicts(compare("default"))] == ["failed", "failed"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_goes_on_without_repeating(tasks, compare, server, project, stop, status):
    tasks("one", "two")
    server.script("Done.", reply("Never.", hold=threading.Event()), "Done.")
    command = [sys.executable, "-m", "nodwyn", "compare", "tasks.toml", "fixer.scm"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL) as first:
        server.wait_for_requests(2)
        first.send_signal(stop)
    assert first.returncode == status
    assert compare("fixer.scm")["strategies"][0]["passed"] == 2
    assert len(server.requests) == 3


def test_one_budget_covers_the_run_and_its_sequel(tasks, compare, server):
    tasks("one", "two", "three")
    server.always(reply("Done.", cost=1))
    assert len(compare("default", "--max-cost", "2", status=1)["attempts"]) == 2
    assert len(compare("default", "--max-cost", "2", status=1)["attempts"]) == 2
    assert len(server.requests) == 2


def test_a_task_can_run_out_of_time_or_fail_its_setup(tasks, cli, server, project):
    slow = TASK.format("slow").replace("sh check.sh", "sleep 99") + "wall = 0.3\ncheck_wall = 0.3"
    (project / "tasks.toml").write_text(slow + TASK.format("unset") + 'setup = "echo oops; false"')
    server.script(reply("Never.", hold=threading.Event()))
    done = cli("compare", "tasks.toml", "default")
    assert "[1/2] slow · default: failed" in done.stderr and "left" in done.stderr
    assert "0/1" in done.stdout and "could not be set up: 1 attempt. unset: " in done.stdout


def test_a_strategy_that_does_not_load_stops_the_run_before_it_begins(tasks, cli, server, project):
    tasks("one")
    (project / "bad.scm").write_text("(car 1)")
    done = cli("compare", "tasks.toml", "default", "bad.scm")
    assert done.returncode != 0 and "bad.scm:1" in done.stderr and not server.requests


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"begin each task with \[\[task\]\]"),
        ("[[tasks]]", "remove tasks"),
        ("[[task]", "is not valid TOML"),
        (TASK * 2, "2 tasks are named"),
        (TASK + "untill = 'x'", r"task 1: no key untill \(did you mean until"),
        (TASK + "wall = '5'", "task 1: write a number without quotes.*`wall`"),
        (TASK.replace('"sh check.sh"', '" "'), "check is empty"),
        (TASK.replace("prompt", "#"), "it needs `prompt`"),
        (TASK.replace('"repo"', '"absent"'), "its repo, .*absent, is not a folder"),
        (TASK.replace('"hidden"', '"."'), "hidden holds the repo"),
    ],
)
def test_a_bad_task_file_is_refused_by_its_cause(tasks, project, text, message):
    (project / "tasks.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_tasks(project / "tasks.toml")


def test_the_statistics_agree_with_scipys():
    assert wilson_interval(0.5, 18) == pytest.approx((0.29031, 0.70969), abs=1e-5)
    assert wilson_interval(0, 12) == pytest.approx((0, 0.24249), abs=1e-5)
    assert [sign_test(*split) for split in [(6, 0), (2, 7), (0, 0)]] == [0.03125, 0.1796875, 1]


def test_repeats_do_not_count_as_more_tasks():
    def results(tasks, repeats):
        return [
            Result(task=str(task), strategy=name, repeat=n, passed=passed, verdict=verdict)
            for task in range(tasks)
            for n in range(repeats)
            for name, passed, verdict in [("a", False, "failed"), ("b", True, "passed")]
        ]

    assert score("b", results(2, 50)).interval == score("b", results(2, 1)).interval
    assert not differences(["a", "b"], results(2, 50))[0].significant
    (pair,) = differences(["a", "b"], results(6, 1))
    assert (pair.ahead, pair.wins, pair.significant) == ("b", 6, True)


def test_attempts_are_listed_only_when_asked_for_and_open_by_id(tasks, compare, cli, server):
    tasks("one")
    server.always("Done.")
    ids = [one["session"] for one in compare("default", "fixer.scm", "--repeat", "2")["attempts"]]
    assert cli("run", "my own").returncode == 0
    assert [one["title"] for one in json.loads(cli("sessions", "--all", "--json").stdout)] == [
        "my own"
    ]
    rows = {row.split()[0]: row for row in cli("sessions", "--attempts").stdout.splitlines()[1:]}
    assert set(rows) == set(ids)
    assert sorted(row.split()[-3:] for row in rows.values()) == [
        ["one", strategy, repeat] for strategy in ("default", "fixer.scm") for repeat in "12"
    ]
    for command in ("replay", "rerun", "log"):
        done = cli(command, ids[0])
        assert done.returncode == 0, done.stderr
    assert "attempt 1 of default at one" in done.stdout

    refusal = cli("run", "--resume", ids[0], "go on").stderr
    assert f"nodwyn log {ids[0]}" in refusal and "--moved-here" not in refusal
    copy = cli("fork", ids[0]).stdout.strip()
    assert cli("run", "--resume", copy, "--moved-here", "go on").returncode == 0
    assert copy in cli("sessions").stdout
