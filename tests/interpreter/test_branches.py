"""`parallel`, and evaluations that overlap."""

import random
import time

import pytest
import trio

from nodwyn.interpreter import stepper
from nodwyn.interpreter.failures import SchemeError
from tests.support.interpreter import Host, Scheme


async def test_branches_overlap_and_their_values_keep_their_order(scheme):
    source = "(parallel (lambda () (wait 50) (note 'slow) 1) (lambda () (note 'quick) car))"
    assert await scheme(source) == "(1 #<procedure car>)"
    assert scheme.notes == ["quick", "slow"]


async def test_no_thunks_give_no_values(scheme):
    assert await scheme("(parallel)") == "()"


async def test_each_branch_has_its_own_host(scheme):
    await scheme("(define (mark) (note 0)) (parallel mark (lambda () (parallel mark mark))) (mark)")
    assert sorted(scheme.branches) == [(), (0,), (1, 0), (1, 1)]


async def test_parameters_are_inherited_and_private(scheme):
    source = """(define p (make-parameter 1))
                (parameterize ((p 2))
                  (parallel (lambda () (parameterize ((p 3)) (wait 20) (p)))
                            (lambda () (wait 5) (p))))"""
    assert await scheme(source) == "(3 2)"


async def test_a_failure_cancels_the_others_and_runs_their_after_thunks(scheme):
    source = """(define (noting name body)
                  (lambda () (dynamic-wind list body (lambda () (note name)))))
                (guard (e (#t (error-kind e)))
                  (parallel (noting 'sibling hang)
                            (noting 'failing (lambda () (wait 9) (refuse)))))"""
    assert await scheme(source) == "egress"
    assert scheme.notes == ["failing", "sibling"]
    assert not scheme.interpreter.broken


async def test_a_failure_cancels_a_sibling_that_never_waits(scheme):
    with pytest.raises(SchemeError, match="not allowed"):
        await scheme("(parallel (lambda () (let busy () (echo 1) (busy))) refuse)")
    assert not scheme.interpreter.broken


async def test_a_branch_can_escape_to_a_continuation_outside(scheme):
    source = """(let ((first (call/cc (lambda (return)
                               (parallel hang (lambda () (parallel (lambda () (return 7)))))))))
                  (note first))"""
    await scheme(source)
    assert (scheme.notes, scheme.branches) == ([7], [()])


async def test_hundreds_of_branches_run_at_once(scheme):
    source = "(apply + (apply parallel (map (lambda (n) (lambda () (wait 2) n)) (iota 500))))"
    assert await scheme(source) == str(sum(range(500)))


@pytest.mark.parametrize("body", ["(parallel split split)", '(reenter "split")'])
async def test_evaluations_cannot_multiply_without_end(scheme, body):
    with pytest.raises(SchemeError, match=r"at once|nested"):
        await scheme(f"(define (split) {body}) (split)")
    assert await scheme("1") == "1"


async def test_a_primitive_can_call_back_into_scheme(scheme):
    assert await scheme('(define (inner) (echo 2)) (+ 1 (reenter "inner"))') == "3"


async def test_a_long_step_is_not_interleaved_with_another(scheme):
    await scheme(
        """(define total 0)
           (define (add) (do ((n 0 (+ n 1))) ((= n 300000)) (set! total (+ total 1))) total)"""
    )
    totals = []

    async def add():
        totals.append(await scheme.call("add"))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(add)
        nursery.start_soon(add)
    assert sorted(totals) == [300_000, 600_000]


async def test_branches_start_in_order_and_take_turns(scheme, monkeypatch):
    monkeypatch.setattr(stepper, "INLINE_SECONDS", 0.00001)  # steps move to threads at random
    await scheme("(define (walk n) (lambda () (iota 200) (note n) (note n)))")
    for _ in range(10):
        scheme.notes.clear()
        await scheme("(parallel (walk 1) (walk 2) (lambda () (parallel (walk 3) (walk 4))))")
        assert scheme.notes == [1, 2, 1, 2, 3, 4, 3, 4]


async def test_in_lockstep_no_timing_changes_a_run(monkeypatch):
    monkeypatch.setattr(stepper, "INLINE_SECONDS", 0.00005)
    chance, runs = random.Random(1), set()

    async def dawdle(self, _):
        await trio.to_thread.run_sync(time.sleep, chance.random() / 2000)

    monkeypatch.setattr(Host, "wait", dawdle)
    for _ in range(10):
        scheme = Scheme(lockstep=True)
        await scheme(
            """(define (walk name steps . last)
                 (lambda ()
                   (dynamic-wind list
                     (lambda ()
                       (for-each (lambda (n) (wait 0) (note (list name n))) (iota steps))
                       (for-each (lambda (thunk) (thunk)) last))
                     (lambda () (wait 0) (note (list name (current-jiffy)))))))
               (guard (e (#t 0))
                 (parallel (walk 'a 1) (walk 'b 4 refuse) (walk 'c 9)
                           (lambda () (parallel (walk 'd 9) (walk 'e 1)))))"""
        )
        scheme.interpreter.close()
        runs.add(repr(scheme.notes))
    assert len(runs) == 1
    assert len(scheme.notes) > 15


async def test_cancelled_branches_unwind_from_the_inside_and_never_carry_on(scheme):
    source = """(define (winding name body)
                  (dynamic-wind list body (lambda () (note name) (refuse))))
                (define (stubborn)
                  (guard (e (#t (note 'caught)))
                    (winding 'outer (lambda () (parallel (lambda () (winding 'inner hang))))))
                  (note 'carried-on))
                (guard (e (#t (error-object-message e)))
                  (parallel stubborn (lambda () (wait 20) (error "first"))))"""
    assert await scheme(source) == '"first"'
    assert scheme.notes == ["inner", "outer"]


@pytest.mark.parametrize(
    ("around", "shown"),
    [
        ("(with-exception-handler - work)", "(-4)"),
        ("(guard (e (#t (list 'caught e))) (work))", "(caught 5)"),
        ("(guard (e (#t (list 'outer e))) (guard (e (#f 0)) (work)))", "(outer 5)"),
    ],
)
async def test_a_continuable_condition_reaches_the_handlers_outside(scheme, around, shown):
    await scheme("(define (work) (parallel (lambda () (+ 1 (raise-continuable 5)))))")
    assert await scheme(around) == shown
    with pytest.raises(SchemeError, match="nothing caught the raise of 5"):
        await scheme("(work)")


async def test_a_branchs_several_values_become_a_list(scheme):
    assert await scheme("(parallel (lambda () (values 1 2)) values list)") == "((1 2) () ())"
