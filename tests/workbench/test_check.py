import json

import pytest

from nodwyn.interpreter import stepper
from nodwyn.interpreter.sources import Source, scheme_dir
from nodwyn.scripting.includes import read_strategy
from nodwyn.workbench.check.source import check_source

# These are not whole alone. A strategy's parts are checked through the file that includes them.
PARTS = {*scheme_dir().glob("runtime/*"), *scheme_dir().glob("strategies/*/*")}


async def check(text, before=(), models=("strong",)):
    earlier = [Source("init.scm", each) for each in before]
    names = None if models is None else set(models)
    return await check_source(Source("s.scm", text), before=earlier, model_names=names)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("(run-tool '())", "run-tool is not defined (did you mean run-tools?)"),
        ("(when requst 1)", "requst is not defined (did you mean request?)"),
        ("(match 1 ((a) (list a qq)))", "qq is not defined"),
        ("(set! qq 1)", "qq is not defined"),
        ("(run-tools)", "run-tools takes 1 argument, but is given 0; use (run-tools calls)"),
        ("(helper 1 2)", "helper takes 1 argument, but is given 2"),
        ("(car 1 2)", "car takes 1 argument, but is given 2"),
        ('(sub-agent "s")', "sub-agent takes at least 3 arguments, but is given 1"),
        ('(model-turn "stong")', 'the config has no model "stong" (did you mean strong?)'),
        ("(run-rounds boss)", 'the config has no model "absent"'),
        ('(sub-agent "s" "t" \'() "n" \'((model . "x")))', 'the config has no model "x"'),
        ("(let ((x)) x)", "bad let syntax (let ((x)) x)"),
    ],
)
async def test_a_mistake_is_found_in_a_procedure_that_never_ran(mistake, message):
    text = (
        f'(define boss "absent")\n(define (agent-turn request)\n  {mistake})\n(define (helper x) x)'
    )
    assert await check(text) == [f"s.scm:3: {message}"]


async def test_every_problem_is_listed_in_order():
    problems = await check("(if)\n(qq)\n(define (f) (if))\n(f)")
    assert [problem.split(":")[1] for problem in problems] == ["1", "2", "3"]


async def test_a_name_is_reported_on_its_own_line():
    text = "(define (f qq-like)\n  ; qq\n  qq-like\n  qq)"
    assert await check(text) == ["s.scm:4: qq is not defined"]


async def test_a_loop_that_cannot_be_given_the_request_is_reported():
    (problem,) = await check("\n(define (agent-turn) 1)")
    assert problem.startswith("s.scm:2: agent-turn must take 1 argument")


async def test_an_open_string_is_reported_where_its_form_starts():
    (problem,) = await check('1 ; one\n\n(list "a\n\n(list)\n')
    assert problem == "s.scm:3: premature end of string"


async def test_an_open_parenthesis_is_reported():
    (problem,) = await check("1\n(define (f)\n  1")
    assert problem.startswith("s.scm:2: missing trailing ')'")


async def test_sound_code_raises_no_alarm():
    text = """
      (define (early) (late 1) (filter 1 2 3) (mine 1) (twice (px (make 1))) (either 1 2) a)
      (define (late x . rest) (let ((car list)) (car 1 2)))
      (define (filter a b c) (model-turn "strong") (model-turn "control") (model-turn a))
      (define-record-type point (make x) point? (x px))
      (define-values (a b) (values 1 2))
      (define either (case-lambda ((a) 1) ((a b) 2)))
      (define hook (lambda () 1))
      (set! hook (lambda (x) 1))
      (hook 1)"""
    before = ["(define (mine x) x) (define-syntax twice (syntax-rules () ((_ e) (begin e e))))"]
    assert await check(text, before) == []


async def test_model_names_are_not_checked_without_a_config():
    assert await check('(model-turn "any")', models=None) == []


async def test_nothing_runs():
    assert await check('(error "ran") (let spin () (spin))', ['(error "ran")']) == []


async def test_an_endless_macro_is_a_problem(monkeypatch):
    monkeypatch.setattr(stepper, "MAX_CPU_SECONDS", 0.2)
    (problem,) = await check("(define-syntax m (syntax-rules () ((_) (m))))\n(m)")
    assert problem.startswith("s.scm:2: ")


@pytest.mark.parametrize(
    "file",
    sorted(set(scheme_dir().rglob("*.scm")) - PARTS),
    ids=lambda file: f"{file.parent.name}-{file.stem}",
)
async def test_no_shipped_file_raises_an_alarm(file):
    assert await check_source(read_strategy(file), before=[], model_names=set()) == []


async def test_a_test_file_is_checked_against_the_test_kit():
    source = Source("my-test.scm", '(test "it works"\n  (chek-equal "a" (run-turn "b")))')
    assert await check_source(source, before=[], model_names=set()) == [
        "my-test.scm:2: chek-equal is not defined (did you mean check-equal?)"
    ]


def test_the_command_lists_problems_and_fails(cli, home, project, configure):
    configure()
    home.init_file.write_text("(define (mine) 1)")
    (project / "good.scm").write_text("(mine)")
    (project / "bad.scm").write_text('(mine)\n(model-turn "x")')
    assert (cli("check", "good.scm", home.init_file).returncode) == 0
    done = cli("check", "bad.scm")
    assert (done.returncode, done.stdout) == (1, 'bad.scm:2: the config has no model "x"\n')
    assert json.loads(cli("check", "--json", "bad.scm").stdout) == done.stdout.splitlines()


def test_a_missing_file_is_bad_usage(cli):
    done = cli("check", "absent.scm")
    assert done.returncode == 2
    assert "cannot read absent.scm" in done.stderr
