"""SRFI 69."""

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from tests.support.interpreter import Scheme

KEYS = st.integers(-40, 40) | st.text("ab\0", max_size=3) | st.lists(st.integers(0, 2), max_size=2)


@given(st.lists(st.tuples(st.integers(0, 5), KEYS), max_size=150))
def test_a_table_agrees_with_a_dict(steps):
    expected = {}
    for amount, key in steps:
        total = expected.pop(repr(key), 0) + amount
        expected |= {repr(key): total} if amount else {}
    scheme = Scheme()
    trio.run(
        scheme,
        """(define (play steps)
             (let ((table (make-hash-table)))
               (for-each (match-lambda
                           ((0 key) (hash-table-delete! table key))
                           ((n key) (hash-table-update!/default table key (lambda (m) (+ m n)) 0)))
                         steps)
               (list (hash-table-size table)
                     (hash-table-fold (hash-table-copy table)
                                      (lambda (key n all) (cons (vector key n) all))
                                      '()))))""",
    )
    size, entries = trio.run(scheme.call, "play", steps)
    scheme.interpreter.close()
    assert (size, {repr(key): total for key, total in entries}) == (len(expected), expected)


@pytest.mark.parametrize(
    ("options", "key", "twin"),
    [
        ("", "(circular-list 1 2)", "(circular-list 1 2)"),
        ("", "(let ((v (make-vector 999))) (vector-fill! v v) v)", "key"),
        ("", "(expt 2 70)", "(/ (expt 2 270) (expt 2 200))"),
        ("", "(point 1)", "(point 1)"),
        ("eq?", "car", "car"),
        ("eqv?", "(expt 2 70)", "(/ (expt 2 270) (expt 2 200))"),
        ("eqv?", "1.5", "(/ 3. 2)"),
        ("eqv?", "1/3", "(/ 2 6)"),
        ("string-ci=?", '"É"', '"é"'),
        ("string=? string-hash", '"a"', "(string #\\a)"),
        ("(lambda (a b) (echo (= a b))) (lambda (key) (echo 7))", "1", "1.0"),
        ("= (lambda (key bound) (- bound 1))", "1", "1.0"),
    ],
)
async def test_a_key_is_found_by_its_twin(scheme, options, key, twin):
    source = f"""(define-record-type p (point x) p? (x px))
                 (define table (make-hash-table {options}))
                 (define key {key})
                 (hash-table-set! table key 'found)
                 (hash-table-ref table {twin})"""
    assert await scheme(source) == "found"


async def test_the_first_of_an_alists_entries_counts_and_a_failed_update_adds_none(scheme):
    source = """(define table (alist->hash-table '((a . 1) (a . 2))))
                (guard (e (#t #f)) (hash-table-update! table 'b -))
                (hash-table->alist table)"""
    assert await scheme(source) == "((a . 1))"


@pytest.mark.parametrize("same", ["eq?", "eqv?"])
@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("(list 1)", "(set-car! key 2)"),
        ("(string #\\a)", "(string-set! key 0 #\\é)"),
        ("(vector 1)", "(vector-set! key 0 2)"),
        ("(bytevector 1)", "(bytevector-u8-set! key 0 2)"),
        ("(point 1)", "(px-set! key 2)"),
    ],
)
async def test_a_table_by_identity_keeps_a_key_that_is_changed(scheme, same, key, change):
    source = f"""(define-record-type p (point x) p? (x px px-set!))
                 (define table (make-hash-table {same}))
                 (define key {key})
                 (hash-table-set! table key 'found)
                 {change}
                 (hash-table-ref/default table key 'lost)"""
    assert await scheme(source) == "found"


@pytest.mark.parametrize("same", ["eq?", "eqv?"])
async def test_a_table_by_identity_is_walked_in_the_order_of_its_making(scheme, same):
    source = f"""(define table (make-hash-table {same}))
                 (define keys (append-map (lambda (n) (list (vector n) (- n))) (iota 60)))
                 (for-each (lambda (key) (hash-table-set! table key #t)) keys)
                 (equal? keys (hash-table-keys (hash-table-copy table)))"""
    assert await scheme(source) == "#t"
