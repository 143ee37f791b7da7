"""`nodwyn test`, as the author of a strategy meets it."""

import json

import pytest

from nodwyn.workbench.testing import runner


@pytest.fixture
def run(tmp_path):
    async def run(source):
        (file := tmp_path / "my-test.scm").write_text(source)
        verdicts = []
        await runner.run_file(file, "", verdicts.append)
        return verdicts

    return run


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ('(check-equal "a" (run-turn "go"))', 'expected "a"\nbut got  "Hello."'),
        ('(check (string-null? (run-turn "go")))', '(string-null? (run-turn "go")) is false'),
        ('(check-contains (run-turn "go") "lo" "He")', '"He" later than it comes in:\nHello.'),
        ('(check-lacks (run-turn "go") "ell")', 'did not expect "ell"'),
        ('(check-error \'stuck (run-turn "go"))', "but there was none"),
        ('(sent "control")', "no request 1 to control"),
        ('(begin (run-turn "go") (run-turn "again"))', "control was asked, and has no reply left"),
        ('(run-trun "go")', "did you mean run-turn?"),
        ('(given-model "m" \'(lables "a"))', "did you mean labels?"),
        ('(given-strategy "rout")', "did you mean route?"),
        ('(evaluate (ask-user "sure?"))', "given-answers"),
        ('(given-replies "control" (failure \'ratelimit))', "rate-limit"),
        ('(given-replies "control" 5)', "but not 5"),
        ('(given-model "m" 5)', "given-model: expected an alist"),
        ('(begin (given-model "m") (evaluate (add-message "a") (model-turn "m")))', "for control"),
        ('(events "notes")', "did you mean note?"),
        ("(begin (given-returns 'model-info 5) (evaluate (model-info)))", "expected an alist"),
        ('(given-model "control" \'(paths . 1))', "unknown key 'paths'"),
        ('(given-strategy "~no-such-user/a.scm")', "there is no strategy file"),
    ],
)
async def test_a_failure_names_its_line_and_cause(run, check, message):
    (verdict,) = await run(f'\n(test "t"\n  (given-replies "control" "Hello.")\n  {check})\n')
    assert message in verdict.failure
    assert verdict.line == 4


async def test_a_reply_left_unused_fails_the_test(run):
    (verdict,) = await run('(test "t" (given-replies "control" "1" "2") (run-turn "go"))')
    assert verdict.failure == "control was never asked for 1 of its replies"


async def test_a_misspelt_tool_or_an_answer_left_unused_fails_the_test(run):
    (verdict,) = await run('(test "t" (given-results "fs-raed" "x") (given-answers #t))')
    assert verdict.failure.splitlines() == [
        "fs-raed was never asked for 1 of its results",
        "the user was never asked for 1 of its answers",
    ]


async def test_a_test_files_own_names_leave_the_kit_alone(run):
    (verdict,) = await run("""
        (define all-tests 0) (define reply 1) (define events 2)
        (test "t" (given-replies "control" "Hi.") (run-turn "go") (check-equal "" (notes)))""")
    assert verdict.failure is None


async def test_a_strategy_that_sleeps_does_not_wait(run):
    (verdict,) = await run('(test "t" (check-equal 1 (evaluate (sleep 1000) 1)))')
    assert verdict.failure is None


async def test_no_guard_can_hide_an_unscripted_request(run):
    (verdict,) = await run("""
        (given-code (define (agent-turn request) (guard (e (#t "hidden")) (model-turn))))
        (test "t" (guard (e (#t #t)) (run-turn "go")))""")
    assert "no reply left" in verdict.failure


async def test_an_error_in_the_strategy_names_the_strategys_line_too(run, tmp_path):
    (tmp_path / "mine.scm").write_text(
        "(define (agent-turn request)\n  (display 42)\n  (+ 1 (car request)))"
    )
    (verdict,) = await run('(given-strategy "mine.scm")\n(test "t"\n  (run-turn "go"))')
    assert (verdict.line, verdict.output) == (3, "42")
    assert "mine.scm:3" in verdict.failure


async def test_each_test_has_a_session_of_its_own(run):
    verdicts = await run("""
        (given-code (define count 0))
        (test "one" (given-model "m") (check-equal 1 (evaluate (set! count (+ count 1)) count)))
        (test "two" (check-equal '(0 ("control")) (evaluate (list count (model-names)))))""")
    assert [verdict.failure for verdict in verdicts] == [None, None]


async def test_an_endless_test_or_strategy_fails_and_the_next_test_runs(run, monkeypatch):
    monkeypatch.setattr(runner, "TEST_SECONDS", 0.3)
    verdicts = await run("""
        (test "test" (let again () (again)))
        (test "strategy" (given-code (define (agent-turn r) (agent-turn r))) (run-turn "go"))
        (test "reached" (check #f))""")
    assert ["did not end" in verdict.failure for verdict in verdicts[:2]] == [True, True]
    assert [verdict.name for verdict in verdicts] == ["test", "strategy", "reached"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('(test "t" (check #t)', ""),
        ("; nothing", "write each test as"),
        ('(run-turn "go")', "belongs inside a test"),
    ],
)
async def test_a_file_that_does_not_load_is_one_failure(run, source, message):
    (verdict,) = await run(source)
    assert verdict.name == "(loading the file)"
    assert message in verdict.failure


def test_a_test_reaches_no_server_project_file_or_init_file(cli, configure, server, home, project):
    configure(f'[egress]\nallow = ["{server.ollama_url}"]')
    home.init_file.write_text('(error "the user\'s own init.scm was loaded")')
    (project / "AGENTS.md").write_text("PRIVATE")
    (project / "a-test.scm").write_text(f"""
        (test "tools"
          (given-replies "control"
            (reply "" (call "fs-write" '(path . "{project}/made") '(content . "x"))
                      (call "shell-exec" '(command . "touch {project}/made"))
                      (call "fs-read" '(path . "{project}/AGENTS.md")))
            "Done.")
          (run-turn "go")
          (check-lacks (sent "control") "PRIVATE"))
        (test "egress" (evaluate (egress "{server.ollama_url}/api/tags")))
        (test "address" (given-model "m" '(url . "{server.url}")))""")
    done = cli("test", ".")
    assert done.returncode == 1
    assert done.stdout.startswith("a-test.scm:10: FAILED: egress\n")
    assert done.stdout.endswith("\n1 passed, 2 failed\n")
    assert server.all_requests == []
    assert sorted(file.name for file in project.iterdir()) == ["AGENTS.md", "a-test.scm"]
    assert not list(home.sessions_dir.glob("*"))


def test_tests_can_be_picked_by_name_and_listed_as_json(cli, project):
    (project / "a-test.scm").write_text('(test "good" (check #t))\r\n(test "bad" (check #f))')
    done = cli("test", "a-test.scm", "-k", "good", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"file": "a-test.scm", "name": "good"})


@pytest.mark.parametrize(("path", "message"), [("gone.scm", "cannot read"), (".", "-test.scm")])
def test_a_path_with_no_tests_is_bad_usage(cli, path, message):
    done = cli("test", path)
    assert done.returncode == 2
    assert message in done.stderr
