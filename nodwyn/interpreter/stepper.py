"""Running one heap's fibers without ever stalling the event loop.

A step is the Scheme between two messages. It starts on the trio thread, where nearly all end
within microseconds. One that takes longer goes on in a worker thread, a slice at a time, and
the heap's other fibers wait for it: Scheme never sees a switch but at a call to the host.
"""

from collections.abc import Callable
from time import monotonic, thread_time
from typing import TypeVar

import trio

from nodwyn.interpreter.bridge import Fiber, Heap, Status
from nodwyn.interpreter.failures import SchemeError, describe_trace

# Limit on Scheme's CPU time between two calls of a primitive: the turn ends, and the interpreter
# is replaced.
MAX_CPU_SECONDS = 10
INLINE_SECONDS = 0.002
SLICE_SECONDS = 0.01
YIELD_SECONDS = 0.005  # a loop over primitives that never wait must not starve other tasks
# Limit on a Scheme step that a stop lets finish: it is cut off, and the interpreter is replaced.
GRACE_SECONDS = 0.25
SAFE_POINT_SECONDS = 1.0  # how long a sandbox's code may run on, to where it is safe to drop it

Result = TypeVar("Result")


class Evaluation:
    """A job's fiber, made at its first step, and the CPU time since it called a primitive.

    A sandbox's code, with its branches, has an `allowance` of CPU time that no primitive renews."""

    def __init__(self, parent: "Evaluation | None" = None, allowance: float | None = None) -> None:
        self.parent = parent
        self.fiber: Fiber | None = None
        self.cpu_seconds = 0.0
        inherited = parent.allowance if parent else None
        self.allowance: float | None = min(filter(None, [allowance, inherited]), default=None)

    @property
    def overtime(self) -> float:
        return self.cpu_seconds - (self.allowance or MAX_CPU_SECONDS)

    def called_primitive(self) -> None:
        if not self.allowance:
            self.cpu_seconds = 0.0

    def where(self) -> str:
        return describe_trace(self.fiber.trace() if self.fiber else [])


class Stepper:
    def __init__(self, heap: Heap) -> None:
        self.broken = False
        self._heap: Heap | None = heap
        self._closing = False
        self._fibers: set[Fiber] = set()
        self._finished: list[Fiber] = []
        self._turn = trio.Lock()
        self._next_yield = 0.0
        self._settled_size = heap.size()

    @property
    def running(self) -> bool:
        return self._turn.locked()

    async def step(self, evaluation: Evaluation, answer: bytes) -> bytes:
        """Give the evaluation its job or an answer, and return its next message."""
        yields = monotonic() >= self._next_yield
        await (trio.lowlevel.checkpoint if yields else trio.lowlevel.checkpoint_if_cancelled)()
        try:
            self._turn.acquire_nowait()
        except trio.WouldBlock:
            await self._turn.acquire()
        try:
            fiber = evaluation.fiber = self._fiber_of(evaluation)
            started = monotonic()
            status = fiber.run(answer, INLINE_SECONDS, False)
            evaluation.cpu_seconds += min(monotonic() - started, INLINE_SECONDS)
            if yields:  # only now, or the time to wake a parked heap would bring the next one on
                self._next_yield = monotonic() + YIELD_SECONDS
            if status == Status.PAUSED:
                status = await self._go_on_in_worker(evaluation, fiber)
            if status != Status.MESSAGE or evaluation.overtime > 0:
                raise self._overrun(status, fiber, evaluation.allowance)
            return fiber.message()
        finally:
            self._turn.release()
            self._tidy()

    def finish(self, evaluation: Evaluation) -> None:
        if evaluation.fiber:
            self._finished.append(evaluation.fiber)
            self._tidy()

    async def shrink(self) -> None:
        """If the heap has grown and nothing is under way, give back what it no longer needs."""
        heap = self._heap
        if heap is None or self.broken or self._fibers or self.running:
            return
        if heap.size() <= self._settled_size:
            return
        self._turn.acquire_nowait()
        try:
            with trio.CancelScope(shield=True):
                self._settled_size = await _in_thread(heap.shrink)
        finally:
            self._turn.release()
            self._tidy()

    def names(self, only: str | None = None) -> list[str]:
        return self._heap.names(only) if self._heap else []

    def close(self) -> None:
        self._closing = True
        self._tidy()

    def _fiber_of(self, evaluation: Evaluation) -> Fiber:
        if self._heap is None or self.broken:
            raise _interrupted()
        if evaluation.fiber:
            return evaluation.fiber
        parent = evaluation.parent.fiber if evaluation.parent else None
        fiber = Fiber(self._heap, parent, sandboxed=bool(evaluation.allowance))
        self._fibers.add(fiber)
        return fiber

    async def _go_on_in_worker(self, evaluation: Evaluation, fiber: Fiber) -> int:
        def run_slice() -> int:
            started = thread_time()
            status = fiber.run(None, SLICE_SECONDS, True)
            evaluation.cpu_seconds += thread_time() - started
            return status

        def may_go_on() -> bool:
            unsafe = evaluation.allowance and fiber.interrupted
            return evaluation.overtime <= (SAFE_POINT_SECONDS if unsafe else 0)

        grace_ends = evaluation.cpu_seconds + GRACE_SECONDS
        status: int = Status.PAUSED
        try:
            while status == Status.PAUSED and may_go_on():
                if self._closing:
                    raise _interrupted()
                with trio.CancelScope(shield=evaluation.cpu_seconds < grace_ends):
                    status = await _in_thread(run_slice)
        except BaseException:
            self.broken = True
            raise
        if status == Status.MESSAGE:
            await trio.lowlevel.checkpoint_if_cancelled()
        return status

    def _overrun(self, status: int, fiber: Fiber, allowance: float | None) -> SchemeError:
        if status == Status.OUT_OF_STACK:
            message = "recursion is too deep: does this procedure ever stop calling itself?"
        elif status == Status.OUT_OF_MEMORY:
            message = f"Scheme ran out of memory (the limit is {fiber.heap_bytes >> 20} MB)"
        elif status == Status.TOO_NESTED:
            message = "this code or data is nested too deeply, or a macro expands without end"
        elif status == Status.LOST:
            message = "Chibi-Scheme failed inside, on a value that it does not check"
        elif allowance:
            message = f"the code ran for {allowance:g} s: is this an endless loop?"
        else:
            message = (
                f"Scheme ran for {MAX_CPU_SECONDS:g} s without calling a primitive: "
                "is this an endless loop?"
            )
        if allowance:
            self.broken |= fiber.interrupted or status == Status.LOST
        else:  # a strategy that was cut off may have left its own data half changed, or huge
            self.broken |= status not in (Status.OUT_OF_STACK, Status.MESSAGE)
        return SchemeError(message, kind="runaway", trace=fiber.trace())

    def _tidy(self) -> None:
        """Free what is no longer wanted, unless a step is under way."""
        if not (self._finished or self._closing) or self._turn.locked():
            return
        for fiber in list(self._fibers) if self._closing else self._finished:
            fiber.drop()
            self._fibers.discard(fiber)
        self._finished.clear()
        if self._closing and self._heap:
            self._heap.close()
            self._heap = None


async def _in_thread(work: Callable[[], Result]) -> Result:
    # With trio's shared limiter, many spinning sessions would hold up all other threaded work.
    return await trio.to_thread.run_sync(work, limiter=trio.CapacityLimiter(1))


def _interrupted() -> SchemeError:
    return SchemeError("the Scheme interpreter was stopped while this was running", kind="stopped")
