"""A fault in a fiber's stack guard ends that fiber. Any other ends the process."""

import signal
import subprocess
import sys

import pytest

START = """
import bisect, ctypes, struct, threading
from nodwyn.interpreter import wire
from nodwyn.interpreter.bridge import BARE_IMAGE, BUILT, Fiber, Heap, Status
from nodwyn.interpreter.values import Symbol

def fiber():
    return Fiber(Heap.open(BUILT / BARE_IMAGE))
"""


def run(program):
    command = [sys.executable, "-c", START + program]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize(
    "message",
    ["b'l', 5", "b'b', 150 << 20"],
    ids=["a list taken from an empty stack", "memcpy running off the end of its input"],
)
def test_a_wild_fault_in_a_fiber_ends_the_process_and_says_why(message):
    done = run(f"fiber().run(struct.pack('=cq', {message}), 60, True); print('went on')")
    assert (done.returncode, done.stdout) == (-signal.SIGSEGV, "")
    assert "Chibi-Scheme crashed" in done.stderr


def test_a_fault_outside_scheme_ends_the_process_and_is_not_blamed_on_chibi():
    done = run("fiber().run(wire.encode([Symbol('unbound-names')]), 60, True); ctypes.string_at(8)")
    assert done.returncode == -signal.SIGSEGV
    assert "Chibi" not in done.stderr


# The reader calls malloc for a long name, so at some depths it is malloc that meets the guard.
OVERFLOW_IN_MALLOC = """
threading.Thread().start()  # malloc takes no lock until there has been a second thread

def is_ended_by_the_guard(depth):
    heap = Heap.open(BUILT / BARE_IMAGE)
    reader = Fiber(heap)
    job = wire.encode([Symbol("load"), "deep", "(" * depth + "a" * 5000])
    ended = reader.run(job, float("inf"), True) == Status.TOO_NESTED and reader.interrupted
    reader.drop()
    heap.close()
    return ended

edge = bisect.bisect(range(400_000), False, key=is_ended_by_the_guard)
print(sorted({is_ended_by_the_guard(depth) for depth in range(edge - 8, edge + 8)}))
"""


def test_a_stack_that_overflows_inside_malloc_leaves_no_lock_held():
    assert run(OVERFLOW_IN_MALLOC).stdout == "[False, True]\n"
