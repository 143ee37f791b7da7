"""Every test's sessions are rerun by the `home` fixture. These are the reruns that differ."""

import json

import pytest

from tests.support.scripted import call

STRATEGY = """\
(define system-prompt "You are a careful agent.\\nKeep answers short.")
(define (agent-turn request)
  (let loop ()
    (let ((calls (assoc-ref (model-turn) 'tool-calls)))
      (when (pair? calls)
        (run-tools calls)
        (add-message "Go on.")
        (loop)))))
"""


@pytest.fixture
def recorded(cli, server, configure, project):
    configure()
    (file := project / "mine.scm").write_text(STRATEGY)
    server.script(call("fs-write", path="made.txt", content="x"), "done")
    assert cli("run", "--strategy", file, "make it").stdout == "done\n"
    (project / "made.txt").unlink()
    return file


def test_a_rerun_is_the_same_with_no_config_network_or_effect(recorded, cli, server, home, project):
    home.config_file.unlink()
    before = len(server.all_requests)
    done = cli("rerun", "last")
    assert (done.returncode, done.stdout.partition(": ")[2]) == (0, "same (2 requests)\n")
    assert len(server.all_requests) == before
    assert not (project / "made.txt").exists()
    assert len(list(home.sessions_dir.iterdir())) == 1


def test_one_changed_word_is_shown_with_the_line_that_asked(recorded, cli):
    recorded.write_text(STRATEGY.replace("short", "brief"))
    done = cli("rerun", "last")
    assert done.returncode == 1
    assert "-  Keep answers short.\n+  Keep answers brief." in done.stdout
    assert "mine.scm:4" in done.stdout
    assert cli("rerun", "last", "--recorded").returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "matched", "found"),
    [
        ("Go on.", "Carry on.", 1, "+  Carry on."),
        ("(loop)))))", "))))", 1, "does not ask control, as it did at event"),
        ("(loop)))))", "(lop)))))", 1, "failed with"),
        ("(loop)))))", "(loop)))) (model-turn))", 2, "asks control, which the recorded turn did"),
        ("(run-tools calls)", '(ask-user "ok?")', 1, "calls (ask-user)"),
    ],
)
def test_the_first_departure_is_found(recorded, cli, project, old, new, matched, found):
    (project / "new.scm").write_text(STRATEGY.replace(old, new))
    done = cli("rerun", "--all", "--strategy", "new.scm", "--json")
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["matched"]) == (1, matched)
    assert found in verdict["difference"] + verdict["diff"]


def test_replay_names_the_first_request_that_differs(recorded, cli, home, server):
    (log,) = home.sessions_dir.glob("*.jsonl")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    first, second = (event["seq"] for event in events if event["kind"] == "llm.req")
    assert cli("replay", "--window", "last").returncode == 0
    assert cli("replay", "last", "--show", second).stdout.encode() == server.requests[1].body

    tampered = log.with_name("tampered.jsonl")
    tampered.write_text(log.read_text().replace('"text":"Go on."', '"text":"Stop."'))
    done = cli("replay", "--window", "tampered")
    tampered.unlink()
    assert done.returncode == 1
    assert f"request {second} " in done.stderr
    assert f"request {first} " not in done.stderr


def test_a_difference_says_so_if_the_library_has_changed_since(recorded, cli, home):
    recorded.write_text(STRATEGY.replace("short", "brief"))
    assert "library has changed" not in cli("rerun", "last").stdout
    (log,) = home.sessions_dir.glob("*.jsonl")
    log.write_text(log.read_text().replace('"library":"', '"library":"older'))
    assert "library has changed" in cli("rerun", "last").stdout
