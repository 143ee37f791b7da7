"""The bridge under valgrind, with a collection after every few allocations.

Run as a script, this file is the workload.
"""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import trio

from nodwyn.interpreter import bridge, stepper
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.values import Pair, Record, Symbol, Vector
from tests.support.interpreter import Scheme
from tests.support.needs import need

VALUE = [1, -(2**70), 1.5, "é\0" * 50, b"\xff", Symbol("a-long-symbol"), Vector([[], Pair(1, "b")])]
PROGRAMS = {
    '(json-emit (json-parse "[1, {\\"a\\": null}]"))': r'"[1,{\"a\":null}]"',
    "(parallel (lambda () (wait 2) (where)) (lambda () (parallel list)))": '("mine.scm:1" (()))',
    "(let ((t (make-hash-table))) (hash-table-set! t '(a) (echo 1)) (hash-table-size t))": "1",
    "(guard (e (#t (error-kind e))) (parallel hang refuse))": "egress",
    "(call/cc (lambda (return) (parallel hang (lambda () (return 1)))))": "1",
    "(guard (e (#t 0)) (eval '(make-vector 9000000) (sandbox-environment)))": "0",
    "(match 1 ((not 2) 3))": "3",
    '(string-split (string-replace "a-b" "-" " ") " ")': '("a" "b")',
}
MISTAKES = ["(let ((a)) a)", "(car (nowhere))", "(echo (circular-list 1))", "(a"]
RUNAWAYS = ["(define (deep) (+ 1 (deep))) (deep)", "(make-vector 9000000)"]


async def workload():
    bridge.COLLECT_EVERY = 23
    bridge.ALARM_NANOSECONDS = 0  # valgrind cannot return from a signal in another thread
    stepper.MAX_CPU_SECONDS = 600
    bridge.MAX_STACK_WORDS = 5000
    bridge.MAX_HEAP_BYTES = 16 << 20
    scheme = Scheme()
    for _ in range(23):  # so that a collection falls on each allocation of the way
        assert await scheme.call("echo", VALUE) == VALUE
        assert await scheme.call("assoc-ref", Record({"a": 1}, ("b",)), Symbol("b")) is False
    for source, shown in PROGRAMS.items():
        assert await scheme(source) == shown
    async with trio.open_nursery() as nursery:
        scheme.hanging = trio.Event()
        nursery.start_soon(scheme, "(parallel hang hang)")
        await scheme.hanging.wait()
        nursery.cancel_scope.cancel()
    for source in [*MISTAKES, *RUNAWAYS]:
        with pytest.raises(SchemeError):
            await scheme(source)
    scheme.interpreter.close()


@pytest.mark.timeout(1800)
def test_the_bridge_makes_no_memory_error_and_leaks_nothing(tmp_path):
    report = tmp_path / "report.xml"
    root = Path(__file__).parents[2]
    # Any move of the stack pointer beyond 1 MB is a switch between fibers.
    options = ["--leak-check=full", "--show-leak-kinds=definite", "--max-stackframe=1000000"]
    subprocess.run(
        [need("valgrind"), *options, "--xml=yes", f"--xml-file={report}", sys.executable, __file__],
        env=os.environ | {"PYTHONMALLOC": "malloc", "PYTHONPATH": str(root)},
        check=True,
    )
    faults = [
        (error.findtext("kind"), [name.text for name in error.iter("fn")][:6])
        for error in ElementTree.parse(report).iter("error")
        if is_ours(error)
    ]
    assert faults == []


def is_ours(error):
    """Python has findings of its own, as has the loader; cffi keeps a block for each module."""
    stack = ElementTree.tostring(error.find("stack"), encoding="unicode")
    return "chibi" in stack and "ld-linux" not in stack and "PyInit__chibi" not in stack


if __name__ == "__main__":
    trio.run(workload)
