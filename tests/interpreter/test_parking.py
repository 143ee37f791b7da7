"""Past a number of heaps, those that wait give up their pages, and nothing else shows it."""

import subprocess
import sys
from pathlib import Path

import pytest
import trio

from nodwyn.interpreter import bridge, stepper
from nodwyn.interpreter.failures import SchemeError
from tests.support.interpreter import Scheme


@pytest.fixture
def schemes(monkeypatch):
    """Using any one of these parks the others."""
    monkeypatch.setattr(bridge, "MAX_AWAKE_HEAPS", 1)
    made = [Scheme() for _ in range(3)]
    yield made
    for each in made:
        each.interpreter.close()


@pytest.mark.parametrize("size", [10, 30_000])
async def test_each_keeps_its_own_data_and_waiting_branches(schemes, size):
    async def work(scheme, seed):
        await scheme(f"(define table (make-hash-table)) (define (first-of l) (* {seed} (car l)))")
        total = await scheme(f"""
            (define (fill from)
              (do ((n from (+ n 1))) ((= n (+ from 10)))
                (hash-table-set! table n (make-list {size // 10} n))
                (wait 1)
                (make-vector {size} n)))
            (parallel (lambda () (fill 0)) (lambda () (fill 10)))
            (apply + (map first-of (hash-table-values table)))""")
        scheme.notes.append(int(total))

    async with trio.open_nursery() as nursery:
        for seed, scheme in enumerate(schemes, 1):
            nursery.start_soon(work, scheme, seed)
    assert [scheme.notes for scheme in schemes] == [[190], [380], [570]]
    assert all(scheme.interpreter.defines("fill") for scheme in schemes)


async def test_one_that_waits_can_be_stopped_and_used_again(schemes):
    waiting, other, _ = schemes
    await waiting("(define kept 7)")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(waiting, "(hang)")
        await waiting.hanging.wait()
        await other("(define kept 8)")
        nursery.cancel_scope.cancel()
    assert [await waiting("kept"), await other("kept")] == ["7", "8"]


async def test_one_that_is_computing_is_left_alone(schemes, monkeypatch):
    monkeypatch.setattr(stepper, "MAX_CPU_SECONDS", 0.2)
    spinning, *others = schemes

    async def take_turns():
        while True:
            for other in others:
                assert await other("(echo 1)") == "1"

    async with trio.open_nursery() as nursery:
        nursery.start_soon(take_turns)
        with pytest.raises(SchemeError, match="endless loop"):
            await spinning("(let spin () (make-vector 99) (spin))")
        nursery.cancel_scope.cancel()


MEASURE = """
from nodwyn.interpreter import bridge
from nodwyn.interpreter.machine import Interpreter

def resident():
    return int(open("/proc/self/status").read().partition("VmRSS:")[2].split()[0]) * 1024

made = [Interpreter([]) for _ in range(bridge.MAX_AWAKE_HEAPS + 1)]
before = resident()
made += [Interpreter([]) for _ in range(20)]
print((resident() - before) / 20 / (bridge.BUILT / bridge.BARE_IMAGE).stat().st_size)
"""


def test_a_parked_heap_takes_a_small_part_of_its_image():
    root = Path(__file__).parents[2]
    assert float(subprocess.check_output([sys.executable, "-c", MEASURE], cwd=root)) < 0.2
