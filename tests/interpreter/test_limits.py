"""Stopping, runaway programs, and memory."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest
import trio

from nodwyn.interpreter import bridge, stepper
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source, shipped_library
from tests.support.interpreter import SLOWDOWN, Scheme

SPIN = "(let spin () (spin))"


async def until_running(scheme):
    while not scheme.interpreter.running:
        await trio.lowlevel.checkpoint()


@pytest.mark.parametrize(
    "source",
    [
        SPIN,
        f"(let retry () (guard (e (#t (retry))) {SPIN}))",
        f"(dynamic-wind list refuse (lambda () {SPIN}))",
        f"(parallel hang (lambda () {SPIN}))",
        '(let chatter () (display "") (chatter))',
        "(define-syntax m (syntax-rules () ((_) (m)))) (m)",
        "(last-pair (circular-list 1))",
        "(expt 7 100000000)",
        "'#0=(#0# . #0#)",
        "(let again () (delete (circular-list 1) (list (circular-list 1))) (again))",
    ],
)
async def test_an_endless_loop_ends_by_itself(scheme, monkeypatch, source):
    monkeypatch.setattr(stepper, "MAX_CPU_SECONDS", 0.1)
    with pytest.raises(SchemeError, match=r"mine\.scm:2: .* endless loop"):
        await scheme(f"\n{source}")


async def test_calling_a_primitive_starts_the_clock_again(scheme, monkeypatch):
    monkeypatch.setattr(stepper, "MAX_CPU_SECONDS", 0.2)
    assert await scheme("(do ((n 0 (+ n 1))) ((= n 40000) n) (echo n))") == "40000"


@pytest.mark.parametrize(
    "source",
    [
        '(let grow ((text "x")) (grow (string-append text text)))',
        "(let grow ((items '())) (grow (cons items items)))",
        "(guard (e (#t 0)) (make-vector 15000000))",
    ],
)
async def test_runaway_memory_is_refused(monkeypatch, source):
    monkeypatch.setattr(bridge, "MAX_HEAP_BYTES", 16 << 20)
    scheme = Scheme()
    with pytest.raises(SchemeError, match=r"mine\.scm:1: .*out of memory \(the limit is 16 MB"):
        await scheme(source)
    assert scheme.interpreter.broken
    scheme.interpreter.close()


async def test_endless_recursion_is_an_error_that_keeps_the_interpreter(scheme):
    with pytest.raises(SchemeError, match=r"mine\.scm:2: recursion is too deep(.|\n)* in deep"):
        await scheme("(define (deep n)\n  (+ 1 (deep n)))\n(guard (e (#t 0)) (deep 1))")
    assert scheme.interpreter.defines("deep")
    assert await scheme("1") == "1"


@pytest.mark.parametrize(
    "source",
    [
        "(" * 500_000,
        "'" * 500_000 + "a",
        "(read (open-input-string (make-string 500000 #\\()))",
        "(define-syntax m (syntax-rules () ((_ x) (list (m x))))) (m 1)",
        "#0=(list #0#)",
        "(list " * 20_000 + ")" * 20_000,
    ],
    ids=["lists", "quotes", "read", "macro", "circular", "calls"],
)
async def test_absurd_nesting_is_an_error(scheme, source):
    with pytest.raises(SchemeError, match=r"mine\.scm:1: .*(nested too deeply|DEPTH)"):
        await scheme(source)


@pytest.mark.parametrize("allocations", [11, 13])
async def test_a_collection_while_a_lambda_compiles_does_no_harm(monkeypatch, allocations):
    monkeypatch.setattr(bridge, "COLLECT_EVERY", allocations)
    scheme = Scheme()
    assert await scheme("((lambda (a) ((lambda (b) ((lambda (c) (+ a b c)) 3)) 2)) 1)") == "6"
    scheme.interpreter.close()


async def test_a_stop_while_scheme_waits_keeps_the_interpreter(scheme):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(scheme, "(define kept 1) (dynamic-wind list hang (lambda () (note 1)))")
        await scheme.hanging.wait()
        nursery.cancel_scope.cancel()
    assert (await scheme("kept"), scheme.notes, scheme.interpreter.broken) == ("1", [], False)


async def test_a_stop_ends_a_loop_over_primitives_that_never_wait(scheme):
    with trio.move_on_after(0.01):
        await scheme("(let busy () (echo 1) (busy))")
    assert not scheme.interpreter.broken


async def test_a_stop_lets_a_short_step_finish(scheme, monkeypatch):
    monkeypatch.setattr(stepper, "GRACE_SECONDS", 5 * SLOWDOWN)
    monkeypatch.setattr(stepper, "MAX_CPU_SECONDS", stepper.MAX_CPU_SECONDS * SLOWDOWN)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(scheme, "(do ((n 0 (+ n 1))) ((= n 1000000))) (note 'too-late)")
        await until_running(scheme)
        nursery.cancel_scope.cancel()
    assert (scheme.notes, scheme.interpreter.broken) == ([], False)


async def test_a_spinning_interpreter_holds_up_nothing_and_a_stop_breaks_it(scheme):
    other = Scheme()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(scheme, f"(define mine 1) {SPIN}")
        await until_running(scheme)
        assert await other("(echo 1)") == "1"
        assert scheme.interpreter.defines("echo")
        nursery.cancel_scope.cancel()
    other.interpreter.close()
    assert scheme.interpreter.broken
    with pytest.raises(SchemeError, match="was stopped"):
        await scheme("1")


async def test_closing_ends_what_is_under_way(scheme):
    async def expect_a_stop(source):
        with pytest.raises(SchemeError, match="was stopped"):
            await scheme(source)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(expect_a_stop, "(note 1) (wait 100) (where)")
        while not scheme.notes:
            await trio.lowlevel.checkpoint()
        nursery.start_soon(expect_a_stop, SPIN)
        await until_running(scheme)
        scheme.interpreter.close()


async def test_a_long_answer_is_converted_off_the_event_loop(scheme):
    threads = set()

    class Items(list):
        def __iter__(self):
            yield from super().__iter__()
            threads.add(threading.current_thread())

    async def echo(_):
        return Items(range(20_000))

    scheme.host.echo = echo
    assert await scheme("(length (echo 0))") == "20000"
    assert threads and threading.current_thread() not in threads


async def test_short_steps_use_no_thread(scheme, monkeypatch):
    monkeypatch.setattr(stepper, "INLINE_SECONDS", 5)
    monkeypatch.setattr(trio.to_thread, "run_sync", None)
    threads = threading.active_count()
    await scheme("(do ((n 0 (+ n 1))) ((= n 1000)) (echo n))")
    assert threading.active_count() <= threads


async def test_the_library_is_the_same_from_its_image_and_from_source(scheme):
    library = shipped_library()
    assert (bridge.BUILT / bridge.library_image(library)).exists(), "run python build.py"
    quick = await Interpreter.start(["echo"], library, scheme.host)
    slow = await Interpreter.start(["echo"], [*library, Source("empty.scm", "")], scheme.host)
    assert quick.names() == slow.names()
    await quick.load(Source("mine.scm", "(define (run-rounds . _) (echo 'mine))"), scheme.host)
    assert await quick.call("agent-turn", ["hello"], scheme.host) == "mine"
    quick.close()
    slow.close()


MEASURE = """
import trio
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source, shipped_library
from tests.support.interpreter import Host

def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * 4096 / 1e6

async def use(count, source):
    made = [await Interpreter.start(["echo"], shipped_library(), None) for _ in range(count)]
    for each in made:
        await each.load(Source("rounds.scm", source), Host(None))
    return made

async def main():
    rounds = "(do ((n 0 (+ n 1))) ((= n 300)) (echo (make-string 8000)))"
    await use(1, rounds + "(string-bytes (make-string 9000000))")
    before = megabytes()
    made = await use(10, rounds) + await use(2, "(string-bytes (make-string 9000000))")
    print((megabytes() - before) / 12)
    for each in made:
        each.close()
    print((megabytes() - before) / 12)

trio.run(main)
"""


def test_an_interpreter_is_small_and_gives_its_memory_back():
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", MEASURE], cwd=root, text=True)
    live, closed = map(float, output.split())
    # An interpreter may hold the image, which grows with the library, its spare heap, and no more.
    image = (bridge.BUILT / bridge.library_image(shipped_library())).stat().st_size
    assert 0 < live < (image + bridge.SPARE_HEAP_BYTES) / 1e6 + 0.75
    assert closed < 0.5
