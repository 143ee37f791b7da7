"""What `nodwyn check` finds by loading a file, by trying a turn, and by knowing the config."""

from pathlib import Path

import pytest

from nodwyn.cli.commands.check import check_file
from nodwyn.interpreter.sources import scheme_dir

CONFIG = """
[models.cheap]
provider = "openai"
url = "https://cheap.invalid/v1"
model = "cheap"
labels = ["editor"]
"""


@pytest.fixture
def check(home, project, monkeypatch):
    monkeypatch.chdir(project)
    home.config_file.parent.mkdir(parents=True, exist_ok=True)
    home.config_file.write_text(CONFIG)

    async def problems(text):
        Path("s.scm").write_text(text)
        return [str(problem) for problem in await check_file(Path("s.scm"), home)]

    return problems


def turn(body):
    return f"(define (agent-turn request) {body})"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("(car 1)", "car: not a pair"),
        ("(add-hook! 'before-call (lambda (call) #t))", "no hook is named before-call"),
        ("(add-hook! 'before-tool (lambda () #t))", "before-tool"),
        ('(define-agent-tool "t" "d" \'((items "string" "x")) list)', "define-agent-tool"),
        ("(define (system-prompt) (car 1))", "car: not a pair"),
        ("(model-turn)", "only during a turn"),
        ('(include "absent.scm")', "cannot read absent.scm"),
        ("(define (model-for a b) a) (model-for 1 2)", "replaces the library's model-for"),
        ("(define (agent-trun request) 1)", "nothing uses agent-trun (did you mean agent-turn?)"),
        ("(define compact-treshold 1)", "(did you mean compact-threshold?)"),
        ("(define (call-then a b) 1)", "warning: the library's call-then is private"),
        ('(define (f) (model-for "wroker"))', 'label "wroker" (did you mean worker?)'),
        ('(define (f) (model-names "editr"))', 'label "editr" (did you mean editor?)'),
        ('(define (f) (model-for "fast"))', 'warning: no model in the config has the label "fast"'),
        ('(define (f) (sub-agent "s" "t" \'("read-file")))', 'there is no tool "read-file"'),
        ('(define (f) (model-turn #f \'((tools "grep"))))', 'there is no tool "grep"'),
        ('(define (f) (call-tool "shell" \'()))', 'there is no tool "shell"'),
        ('(define (f name) (equal? name "shell_exec"))', 'write "shell-exec"'),
        ('(define (f) (run-rounds "control" \'((effort "high"))))', "expected a string"),
        ("(define (f) (model-turn #f '((efort . 1))))", "no option efort (did you mean effort?)"),
        ("(define (f m) (sub-agent 1 2 '() 3 '((model . ,m))))", "start the list with `"),
        ("(define (f) (sub-agent 1 2 '() 3 '((modle . 1))))", "modle (did you mean model?)"),
        ('(remove-tool! "shell")', 'there is no tool "shell"'),
        ("(define-around (agent-trun inner r) 1)", "not defined (did you mean agent-turn?)"),
        ("(add-hook! 'before-tool (lambda (c) (assoc-ref c 'tool)))", "has no key tool"),
        (turn('(model-turn) (add-message "x") "a"'), "has no result yet"),
        (turn("(run-calls (assoc-ref (model-turn) 'tool_calls))"), "no key tool_calls"),
        (turn("(assoc-ref (model-turn) 'text)"), "in a trial turn: this record has no key text"),
        (turn("(+ 1 (model-turn))"), "in a trial turn: invalid type, expected Number"),
        (turn('(string-append "> " (model-turn))'), "in a trial turn: string-append: invalid type"),
    ],
)
async def test_a_mistake_is_found(check, mistake, message):
    (problem,) = await check(f"\n{mistake}")
    assert problem.startswith("s.scm:2: ")
    assert message in problem


async def test_what_only_a_made_up_reply_or_an_mcp_tool_causes_is_no_problem(check, project):
    (project / "STYLE.md").write_text("Be brief.")
    sound = """
      (define style (string-append "Style: " (project-read "STYLE.md")))
      (define-agent-tool "mine" "d" '() list `((when . ,(lambda () #f))))
      (define (f) (sub-agent "s" "t" '("fs-read" "mine" "time__now") "n" '((rounds . 3))))
      (define (agent-turn request)
        (model-for "worker")
        (car (json-parse (run-rounds (model-for "editor")))))"""
    assert await check(sound) == []
    assert await check(turn('(let again () (run-rounds "control") (again))')) == []
    assert await check(turn('(+ 1 (string->number (run-rounds "control")))')) == []
    assert await check(turn('(string-append (project-read "STYLE.md") "!")')) == []


async def test_a_check_changes_nothing(check, home, project, tmp_path):
    acts = """(call-tool "fs-write" '((path . "a") (content . "b")))
              (call-tool "shell-exec" '((command . "touch c")))
              (log-note "d") (run-rounds "cheap")"""
    (project / "s.scm").touch()
    before = sorted(tmp_path.rglob("*"))
    assert await check(turn(acts)) == []
    assert sorted(tmp_path.rglob("*")) == before


async def test_a_mistake_in_an_included_file_is_placed_there(check, project):
    (project / "util.scm").write_text("(define (helper) 1)\n(define (other) (hepler))")
    assert await check('(include "util.scm")\n(helper)') == [
        "util.scm:2: hepler is not defined (did you mean helper?)"
    ]


async def test_no_shipped_strategy_fails_its_trial(check, home):
    root = Path(__file__).parents[2]
    files = [*scheme_dir().glob("strategies/*.scm"), *root.glob("examples/**/*.scm")]
    found = [problem for file in files for problem in await check_file(file, home)]
    assert [str(problem) for problem in found if not problem.warning] == []


async def test_a_result_that_only_speaks_of_a_line_is_no_mistake(check):
    hook = """(add-hook! 'before-tool (lambda (call) (refuse "see s.scm:1: no reading")))"""
    assert await check(hook) == []


async def test_a_mistake_in_a_hook_is_found_once_even_where_no_result_is_logged(check):
    hook = "(add-hook! 'before-tool (lambda (call) (car 1)))"
    read = """(use-tool "fs-read" '((path . "a")))"""
    (problem,) = await check(f"{turn(f'{read} {read} 1')}\n{hook}")
    assert problem.startswith("s.scm:2: in a trial turn: car: not a pair")


def test_it_takes_a_strategys_name_and_says_what_it_did_not_try(cli):
    done = cli("check", "route", "small", "default")
    assert done.returncode == 0 and "nodwyn test" in done.stderr
    wrong = cli("check", "rout")
    assert wrong.returncode == 2 and "did you mean route?" in wrong.stderr
