"""An interpreter: load source, call procedures, and serve the primitives that they call."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import partial
from time import monotonic_ns, time
from typing import Protocol

import trio

from nodwyn.errors import Halt, NodwynError
from nodwyn.interpreter import bridge, json_values, regexps, wire
from nodwyn.interpreter.failures import SchemeError, describe_trace, from_report
from nodwyn.interpreter.sources import Source
from nodwyn.interpreter.stepper import INLINE_SECONDS, Evaluation, Result, Stepper
from nodwyn.interpreter.values import Pair, Symbol, Value

__all__ = ["Host", "Interpreter", "SchemeError"]

MAX_EVALUATIONS = 2000  # under way at once, branches included
MAX_REENTRY = 20  # calls into Scheme from inside a primitive, one within another
# Messages and answers larger than these are converted in a worker thread.
LARGE_MESSAGE_BYTES = 64 << 10
LARGE_ANSWER_ITEMS = 5000

_reentry = ContextVar("reentry", default=0)

_SERVICES: dict[str, Callable[..., Value]] = {
    "json-parse": json_values.parse,
    "json-emit": json_values.emit,
    "upcase": str.upper,
    "downcase": str.lower,
    "foldcase": str.casefold,
    "second": time,
    "jiffy": monotonic_ns,
}


class Host(Protocol):
    """What Scheme can reach. Each branch has its own."""

    async def call(self, name: str, args: list[Value], where: Callable[[], str]) -> Value:
        """Run a primitive. `where()` is the trace of the call, while this call lasts.

        Scheme can catch a NodwynError. Halt and all else go straight to the caller of `load`
        or `call`, and no handler or after thunk runs.
        """

    def display(self, text: str) -> None: ...

    def branches(self, count: int) -> AbstractContextManager[Sequence["Host"]]:
        """Bracket a (parallel ...), and give a host for each thunk."""


class Interpreter:
    """Several loads and calls may be under way at once. To stop one, cancel it."""

    def __init__(self, primitives: Iterable[str], image: str = bridge.BARE_IMAGE) -> None:
        heap = bridge.Heap.open(bridge.BUILT / image)
        heap.run_plain([Symbol("define-primitives"), *map(str, primitives)])
        self._stepper = Stepper(heap)
        self._evaluations = 0

    @classmethod
    async def start(
        cls, primitives: Iterable[str], library: list[Source], host: Host
    ) -> "Interpreter":
        """An interpreter with `library` loaded, from its image if the build made one."""
        image = bridge.library_image(library)
        if (bridge.BUILT / image).exists():
            return cls(primitives, image)
        interpreter = cls(primitives)
        try:
            for source in library:
                await interpreter.load(source, host)
            # Again, so that the library's names count as shipped, as they do in its image.
            await interpreter.run_job("define-primitives", [], host)
        except BaseException:
            interpreter.close()
            raise
        return interpreter

    @property
    def broken(self) -> bool:
        """Whether running Scheme was broken into. If so, replace this interpreter."""
        return self._stepper.broken

    @property
    def running(self) -> bool:
        """Whether Scheme is computing now, in a worker thread."""
        return self._stepper.running

    async def load(self, source: Source, host: Host) -> str | None:
        """Evaluate the source, and return its last value as `write` shows it, if it has one."""
        shown: str | None = await self.run_job("load", [source.name, source.text], host) or None
        return shown

    async def call(self, name: str, args: Iterable[Value], host: Host) -> Value:
        """Call a procedure. A variable that holds anything else just gives its value."""
        return await self.run_job("call", [Symbol(name), list(args)], host)

    async def run_job(self, job: str, args: list[Value], host: Host) -> Value:
        """Run one of the jobs in scheme/runtime/jobs.scm."""
        if _reentry.get() > MAX_REENTRY:
            raise NodwynError("calls between Scheme and its primitives are nested too deeply")
        outer = _reentry.set(_reentry.get() + 1)
        try:
            value = await self._drive(Evaluation(), [Symbol(job), *args], host)
        finally:
            _reentry.reset(outer)
        await self._stepper.shrink()
        return value

    def defines(self, name: str) -> bool:
        return bool(self._stepper.names(name))

    def names(self) -> list[str]:
        return self._stepper.names()

    def close(self) -> None:
        self._stepper.close()

    async def _drive(self, evaluation: Evaluation, job: Value, host: Host) -> Value:
        answer = wire.encode(job)
        self._evaluations += 1
        try:
            while True:
                data = await self._stepper.step(evaluation, answer)
                head, *args = await _sized(len(data), wire.decode, data)
                if isinstance(head, Symbol) and head == "done":
                    return args[0]
                if isinstance(head, Symbol) and head == "failed":
                    raise from_report(args, self.names)
                answer = await self._answer(evaluation, head, args, len(data), host)
        finally:
            self._evaluations -= 1
            self._stepper.finish(evaluation)

    async def _answer(
        self, evaluation: Evaluation, head: str, args: list[Value], size: int, host: Host
    ) -> bytes:
        value = None
        try:
            if not isinstance(head, Symbol):
                evaluation.cpu_seconds = 0.0
                value = await host.call(head, args, lambda: describe_trace(evaluation.trace()))
            elif head == "parallel":
                await self._parallel(evaluation, args[0], host)
            elif head == "display":
                host.display(args[0])
            elif head == "regexp":
                value = await _match(size, *args)
            else:
                value = await _sized(size, _SERVICES[head], *args)
            return await _success(value)
        except NodwynError as error:
            if self._is_fatal(error):
                raise
            return wire.encode([False, Symbol(error.kind), str(error), error.details])

    def _is_fatal(self, error: NodwynError) -> bool:
        runaway = isinstance(error, SchemeError) and error.kind == "runaway"
        return runaway or self.broken or isinstance(error, Halt)

    async def _parallel(self, parent: Evaluation, count: int, host: Host) -> None:
        """Run the branches. Their values, and any Scheme error, stay in Scheme."""
        if self._evaluations + count > MAX_EVALUATIONS:
            raise NodwynError(f"more than {MAX_EVALUATIONS} branches at once", kind="range")
        failures: list[Exception] = []
        # Trio starts tasks in any order; branches start in theirs.
        indexes = iter(range(count))

        async def run_branch(hosts: Sequence[Host], scope: trio.CancelScope) -> None:
            index = next(indexes)
            branch = Evaluation(parent)
            try:
                if await self._drive(branch, index, hosts[index]):
                    return
            except Exception as error:
                failures.append(error)
            scope.cancel()

        with host.branches(count) as hosts:
            async with trio.open_nursery() as nursery:
                for _ in range(count):
                    nursery.start_soon(run_branch, hosts, nursery.cancel_scope)
            if failures:
                raise failures[0]


async def _success(value: Value) -> bytes:
    answer = Pair(True, value)
    try:
        return wire.encode(answer, LARGE_ANSWER_ITEMS)
    except wire.TooMany:
        return await trio.to_thread.run_sync(wire.encode, answer)


async def _match(size: int, pattern: str, text: str, most: int, with_gaps: bool) -> Value:
    find = partial(regexps.find, pattern, text, most, with_gaps)
    if size < LARGE_MESSAGE_BYTES:
        with suppress(TimeoutError):
            return find(INLINE_SECONDS)
    try:
        return await trio.to_thread.run_sync(
            find, regexps.MAX_MATCH_SECONDS, abandon_on_cancel=True
        )
    except TimeoutError:
        raise regexps.too_slow(pattern) from None


async def _sized(size: int, convert: Callable[..., Result], *given: Value) -> Result:
    if size < LARGE_MESSAGE_BYTES:
        return convert(*given)
    return await trio.to_thread.run_sync(convert, *given)
