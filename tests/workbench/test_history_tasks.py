"""`nodwyn tasks`, on a real repository, with real checks in the sandbox."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from nodwyn.workbench.compare.tasks import read_tasks
from nodwyn.workbench.history.commits import FIX, Fix, History, is_test
from tests.support.needs import need
from tests.support.scripted import call

CHECK = 'for t in {tests}; do sh "$t" || exit; done'


def git(folder, *arguments):
    command = [need("git"), "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def commit(folder, message, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def repository(project):
    git(project, "init", "-q", "-b", "main")
    commit(project, "Fix nothing yet", {"a": "wrong\n", "stale": "", "tests/old.sh": ""})
    commit(project, "Ship less", {".gitattributes": "tests export-ignore\n"})
    return project


def test_a_fix_becomes_a_task_that_compare_can_score(cli, repository, configure, server, tmp_path):
    need("bwrap")
    tests = {"tests/a's test.sh": "grep -q right a && test ! -e stale && test -e tests/old.sh"}
    message = 'Fix "a" \\ né\n\nIt was """wrong""""\n\nSigned-off-by: A <a@example.com>'
    fixed = commit(repository, message, {"a": "right\n", "stale": None, "NEWS.md": "!", **tests})
    commit(repository, "Fix style", {"b": "", "tests/test_b.sh": "true"})
    commit(repository, "Fix in vain", {"c": "", "tests/test_c.sh": "echo no cheese; false"})
    commit(repository, "Add a feature", {"d": "", "tests/test_d.sh": "test -e d"})
    done = cli("tasks", tmp_path / "set", "--check", CHECK)
    assert (done.returncode, done.stdout) == (0, f"{tmp_path}/set/tasks.toml\n"), done.stderr
    verdicts = re.findall(r"(?m)^\w{8} .*: (.*)", done.stderr)
    assert [verdict.split()[-3:] for verdict in verdicts] == [
        ["with", "the", "fix"],
        ["without", "the", "fix"],
        ["kept"],
    ]
    assert "│ no cheese" in done.stderr

    [task] = read_tasks(tmp_path / "set/tasks.toml")
    assert task.prompt.endswith('Fix "a" \\ né\n\nIt was """wrong""""')
    assert [path.name for path in Path(task.hidden).rglob("*.sh")] == ["a's test.sh"]
    assert (git(task.repo, "status", "-s"), git(task.repo, "log", "--format=%s")) == (
        "",
        "Ship less",
    )
    stored = git(task.repo, "cat-file", "--batch-all-objects", "--batch-check")
    assert fixed not in stored
    assert git(repository, "rev-parse", f"{fixed}:a") not in stored

    assert cli("tasks", tmp_path / "set", "--check", CHECK, "--grep=feature|né").returncode == 0
    assert len(read_tasks(tmp_path / "set/tasks.toml")) == 2
    assert len(os.listdir(tmp_path / "set")) == 3  # noqa: PTH208

    configure()
    server.script(call("shell-exec", command="echo right > a; rm stale"), "Done.", "No idea.")
    scored = cli("compare", tmp_path / "set/tasks.toml", "default", "--jobs=1", "--json")
    assert '"passed":1' in scored.stdout.replace(" ", ""), scored.stderr


def test_a_merged_fix_is_found_once_and_a_sweeping_one_not_at_all(repository):
    git(repository, "checkout", "-qb", "topic")
    commit(repository, "Fix a", {"a": "right\n", "src/a.test.ts": ""})
    git(repository, "checkout", "-q", "main")
    commit(repository, "Fix all", {"tests/t.py": "", **{f"f{n}": "" for n in range(6)}})
    commit(repository, "Fix the docs", {"tests/u.py": "", "docs/x.txt": ""})
    git(repository, "merge", "-q", "--no-ff", "topic", "-m", "Merge the fix of a")
    fixes = History(repository / "src").fixes("HEAD", re.compile(FIX, re.IGNORECASE), is_test)
    assert [(fix.message, fix.tests) for fix in fixes] == [
        ("Merge the fix of a", ["src/a.test.ts"])
    ]


@pytest.mark.parametrize(
    ("changed", "runnable"),
    [
        ("tests/test_a.py tests/conftest.py tests/data/a.json", "tests/test_a.py"),
        ("pkg/a_test.go pkg/testdata/b_test.go", "pkg/a_test.go"),
        ("test/parse.js test/fixtures/a.js", "test/parse.js"),
        ("src/ParserTest.java spec/a_spec.rb", "src/ParserTest.java spec/a_spec.rb"),
    ],
)
def test_tests_are_known_by_their_usual_names(changed, runnable):
    assert all(map(is_test, changed.split()))
    assert Fix("", "", "", changed.split()).runnable_tests == runnable.split()
    assert not any(map(is_test, ["src/latest.py", "contest/a.c", "Attest.java"]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("new --from nowhere", "cannot read the history from nowhere"),
        ("new --grep zebra", "--grep . takes any message"),
        ("tests", "is not empty"),
    ],
)
def test_a_mistake_is_named(cli, repository, arguments, words):
    commit(repository, "Fix a", {"a": "right\n", "tests/a.sh": ""})
    done = cli("tasks", *shlex.split(arguments), "--check", "true")
    assert (bool(done.returncode), words in done.stderr) == (True, True), done.stderr
