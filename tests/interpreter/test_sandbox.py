"""`eval` in an environment that is cut off from the strategy's."""

import pytest

from nodwyn.interpreter import bridge
from nodwyn.interpreter.failures import SchemeError
from tests.support.interpreter import Scheme

BOX = """(define mine 1)
         (define box (sandbox-environment `((tell . ,note) (pause . ,hang) (given . 7)
                                            (at-once . ,parallel))
                                          '((seconds . 0.1))))
         (define (run text) (guard (e (#t (error-kind e))) (eval-string text box)))"""


@pytest.mark.parametrize(
    "code",
    [
        "mine",
        "echo",
        "(set! mine 2)",
        "parallel",
        "(eval 'mine)",
        "(eval 'mine (interaction-environment))",
        "(eval 'mine 'top-level)",
        "(eval 'mine (environment '(scheme base) '(scheme eval)))",
        '(eval-string "mine")',
        '(include "a.scm")',
        "(begin (import (prefix (scheme time) s:)) (s:current-second))",
        "(begin (import (scheme base) (prefix (scheme eval) s:)) (s:eval 'mine))",
        "(seal-library!)",
    ],
)
async def test_the_code_reaches_nothing_of_the_strategys(scheme, code):
    await scheme(BOX)
    with pytest.raises(SchemeError, match="is not defined"):
        await scheme(f"(eval '{code} box)")


async def test_definitions_stay_in_the_sandbox(scheme):
    await scheme(BOX)
    code = "(define mine 2) (define own 3) (set! map 4) (define (if) 0) (set! not 5)"
    await scheme.call("run", code)
    assert await scheme.call("run", "(list mine own map (if) given)") == [2, 3, 4, 0, 7]
    assert await scheme("(list mine (map not '(1)) (if 1 2 3))") == "(1 (#f) 2)"
    assert await scheme("(eval '(map not '(1)) (sandbox-environment))") == "(#f)"
    assert not scheme.interpreter.defines("own")


async def test_a_given_procedure_runs_on_the_callers_branch(scheme):
    await scheme(BOX + '(run "(tell 1)") (parallel list (lambda () (run "(tell 2)")))')
    assert (scheme.notes, scheme.branches) == ([1, 2], [(), (1,)])


async def test_values_errors_and_output_come_out(scheme):
    await scheme(BOX)
    assert await scheme("((eval '(lambda (x) (* x 1/3)) box) 2)") == "2/3"
    assert await scheme('(with-output-to-string (lambda () (run "(display given)")))') == '"7"'
    with pytest.raises(SchemeError, match="code:2: car: not a pair"):
        await scheme('(eval-string "1\\n(car 1)" box)')


async def test_an_environment_has_just_the_libraries_that_it_names(scheme):
    assert await scheme("(eval '(s:+ 1 2) (environment '(prefix (scheme base) s:)))") == "3"
    for name in ["fold", "echo", "display"]:
        with pytest.raises(SchemeError, match=f"{name} is not defined"):
            await scheme(f"(eval '{name} (environment '(scheme base)))")


@pytest.mark.parametrize(
    "code",
    [
        "(let spin () (spin))",
        "(let retry () (guard (e (#t (retry))) (let spin () (spin))))",
        "(let busy () (iota 300) (tell 1) (busy))",
        '(let busy () (regexp-search "a+b" (make-string 900 #\\a)) (busy))',
        "(let deep () (+ 1 (deep)))",
        "(define kept '()) (let grow () (set! kept (cons (make-vector 9999) kept)) (grow))",
        '(let grow ((text "x")) (grow (string-append text text)))',
        "(define-syntax m (syntax-rules () ((_ x) (list (m x))))) (m 1)",
        "(define-syntax m (syntax-rules () ((_) (m)))) (m)",
        "(expt 7 100000000)",
        "(at-once pause (lambda () (let spin () (spin))))",
        "(let again () (guard (e (#t 0)) (eval '(do () (#f)) (sandbox-environment))) (again))",
    ],
)
async def test_runaway_code_is_an_error_that_the_strategy_catches(monkeypatch, code):
    monkeypatch.setattr(bridge, "MAX_HEAP_BYTES", 32 << 20)
    scheme = Scheme()
    await scheme(BOX + "(define (beside text) (parallel (lambda () (run text)) list))")
    assert await scheme.call("run", code) == "runaway"
    assert await scheme.call("beside", code) == ["runaway", []]
    # In a box with the usual time, as collecting what was left may take longer than this one's.
    large = "(+ given (vector-length (make-vector 500000)))"
    assert await scheme(f"(eval '{large} (sandbox-environment '((given . 7))))") == "500007"
    assert await scheme.call("run", "(+ given 1)") == 8
    assert not scheme.interpreter.broken
    scheme.interpreter.close()


async def test_a_cancelled_branch_unwinds_through_a_sandbox(scheme):
    await scheme(
        BOX
        + """(guard (e (#t 0))
               (parallel (lambda () (dynamic-wind list (lambda () (run "(pause)") (note 'on))
                                                  (lambda () (note 'out))))
                         (lambda () (wait 9) (refuse))))"""
    )
    assert scheme.notes == ["out"]
