"""An interpreter: load source, call procedures, and serve the primitives that they call."""

import itertools
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from typing import Protocol

import trio

from nodwyn.errors import Halt, NodwynError
from nodwyn.interpreter import bridge, services, wire
from nodwyn.interpreter.failures import SchemeError, clash, from_report
from nodwyn.interpreter.lanes import Lane
from nodwyn.interpreter.sources import Source, file_identity, included_name
from nodwyn.interpreter.stepper import Evaluation, Stepper
from nodwyn.interpreter.values import Pair, Symbol, Value

# Limit on the branches of one interpreter at once: error.
MAX_EVALUATIONS = 2000
# Limit on calls into Scheme from inside a primitive, one within another: error.
MAX_REENTRY = 20
# Messages and answers larger than these are converted in a worker thread.
LARGE_MESSAGE_BYTES = 64 << 10
LARGE_ANSWER_ITEMS = 5000

_reentry = ContextVar("reentry", default=0)
_CANCELLED = wire.encode(False)  # in place of an answer
_JIFFIES_PER_MILLISECOND = 1_000_000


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
    """Several loads and calls may be under way at once. To stop one, cancel it.

    `lockstep` is for tests: one branch's primitive ends before the next branch runs, and the
    jiffies count calls in place of time. So a program runs the same way every time."""

    def __init__(
        self, primitives: Iterable[str], image: str = bridge.BARE_IMAGE, *, lockstep: bool = False
    ) -> None:
        heap = bridge.Heap.open(bridge.BUILT / image)
        heap.run_plain([Symbol("define-primitives"), *map(str, primitives)])
        self._stepper = Stepper(heap)
        self._evaluations = 0
        self._lockstep = lockstep
        self._jiffies = itertools.count(step=_JIFFIES_PER_MILLISECOND)
        self._included: dict[str, str] = {}  # of the source that is being read, by name
        self._read_files: dict[str, bool] = {}  # and whether each was read by an include

    @classmethod
    async def start(
        cls, primitives: Iterable[str], library: list[Source], host: Host, *, lockstep: bool = False
    ) -> "Interpreter":
        """An interpreter with `library` loaded, from its image if the build made one."""
        image = bridge.library_image(library)
        if (bridge.BUILT / image).exists():
            return cls(primitives, image, lockstep=lockstep)
        interpreter = cls(primitives, lockstep=lockstep)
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
        """Evaluate the source, and return its last value as `write` shows it, if it has one.
        A file that has been included already is not loaded again."""
        if self._read_files.get(file_identity(source.name)):
            return None
        shown: str | None = await self.read("load", source, host) or None
        return shown

    async def read(self, job: str, source: Source, host: Host) -> Value:
        """Run a job that reads the source, and may ask for the files that it includes."""
        self._read_files.setdefault(file_identity(source.name), False)
        self._included = {file.name: file.text for file in source.includes}
        return await self.run_job(job, [source.name, source.text], host)

    async def call(self, name: str, args: Iterable[Value], host: Host) -> Value:
        """Call a procedure. A variable that holds anything else just gives its value."""
        return await self.run_job("call", [Symbol(name), list(args)], host)

    async def run_job(self, job: str, args: list[Value], host: Host) -> Value:
        """Run one of the jobs in scheme/runtime/jobs.scm."""
        if _reentry.get() > MAX_REENTRY:
            raise NodwynError("calls between Scheme and its primitives are nested too deeply")
        outer = _reentry.set(_reentry.get() + 1)
        try:
            value = await self._drive(
                Evaluation(), [Symbol(job), *args], host, Lane(self._lockstep)
            )
        finally:
            _reentry.reset(outer)
        await self._stepper.shrink()
        return value

    async def clashes(self, host: Host) -> list[SchemeError]:
        """A warning for each redefinition that the library can no longer use as it does."""
        return [clash(*found) for found in await self.run_job("clashes", [], host)]

    async def caught_mistakes(self, host: Host) -> list[SchemeError]:
        """Those that the library has caught and noted, one for each place."""
        reports = await self.run_job("caught-mistakes", [], host)
        return [from_report(report, self.names) for report in reports]

    def defines(self, name: str) -> bool:
        return bool(self._stepper.names(name))

    def names(self) -> list[str]:
        return self._stepper.names()

    def close(self) -> None:
        self._stepper.close()

    async def _drive(self, evaluation: Evaluation, job: Value, host: Host, lane: Lane) -> Value:
        answer = wire.encode(job)
        self._evaluations += 1
        try:
            while True:
                if lane.take_cancellation():
                    answer = _CANCELLED
                data = await self._stepper.step(evaluation, answer)
                large = len(data) >= LARGE_MESSAGE_BYTES
                decode = partial(wire.decode, data)
                head, *args = await trio.to_thread.run_sync(decode) if large else decode()
                if not isinstance(head, Symbol):
                    evaluation.called_primitive()
                    call = partial(host.call, head, args, evaluation.where)
                    answer = await lane.call(partial(self._answer, call))
                elif head == "done":
                    return args[0]
                elif head == "failed":
                    raise from_report(args, self.names)
                else:
                    serve = partial(self._serve, head, args, large, evaluation, host, lane)
                    answer = await self._answer(serve)
        finally:
            self._evaluations -= 1
            self._stepper.finish(evaluation)

    async def _answer(self, work: Callable[[], Awaitable[Value]]) -> bytes:
        try:
            answer = Pair(True, await work())
            try:
                return wire.encode(answer, LARGE_ANSWER_ITEMS)
            except wire.TooMany:
                return await trio.to_thread.run_sync(wire.encode, answer)
        except NodwynError as error:
            if _is_runaway(error) or self.broken or isinstance(error, Halt):
                raise
            return wire.encode([False, Symbol(error.kind), str(error), error.details])

    async def _serve(
        self, name: str, args: list[Value], large: bool, asker: Evaluation, host: Host, lane: Lane
    ) -> Value:
        if name == "parallel":
            await self._parallel(asker, args[0], host, lane)
        elif name == "confined":
            await self._confined(asker, args[0], host, lane)
        elif name == "display":
            host.display(args[0])
        elif name == "include":
            return self._include(*args)
        elif name == "jiffy" and self._lockstep:
            return next(self._jiffies)
        else:
            return await services.serve(name, args, large, asker)
        return None

    def _include(self, includer: str, path: str) -> list[str]:
        name = included_name(includer, path)
        if name not in self._included:
            raise NodwynError("include works only at the top level of a strategy's file")
        if name in self._read_files:
            return [name, ""]
        self._read_files[name] = True
        return [name, self._included[name]]

    async def _confined(self, parent: Evaluation, seconds: float, host: Host, lane: Lane) -> None:
        """Run a sandbox's code on a fiber of its own, which can be dropped if it runs away."""
        self._make_room(1)
        evaluation = Evaluation(parent, seconds)
        try:
            await self._drive(evaluation, 0, host, lane)
        except SchemeError as error:
            if self.broken or not _is_runaway(error):
                raise
            await lane.wait_again()
            raise NodwynError(error.message, kind=error.kind) from None
        finally:
            if parent.allowance:
                parent.cpu_seconds += evaluation.cpu_seconds

    async def _parallel(self, parent: Evaluation, count: int, host: Host, lane: Lane) -> None:
        """Run the branches. Their values, and any Scheme error, stay in Scheme."""
        self._make_room(count)
        failures: list[Exception] = []

        async def run_branch(index: int, host: Host, own: Lane) -> None:
            try:
                await own.wait()
                if not own.take_cancellation() and not await self._drive(
                    Evaluation(parent), index, host, own
                ):
                    for sibling in lane.children:
                        sibling.cancel()
            except Exception as error:
                failures.append(error)
                nursery.cancel_scope.cancel()
            finally:
                lane.children.remove(own)
                if failures or not lane.children:
                    own.hand_back()
                own.leave()

        with host.branches(count) as hosts:
            if count:
                async with trio.open_nursery() as nursery:
                    for index, own in enumerate(lane.split(count)):
                        nursery.start_soon(run_branch, index, hosts[index], own)
            if failures:
                raise failures[0]
            await lane.wait()

    def _make_room(self, count: int) -> None:
        if self._evaluations + count > MAX_EVALUATIONS:
            raise NodwynError(f"more than {MAX_EVALUATIONS} branches at once", kind="range")


def _is_runaway(error: NodwynError) -> bool:
    return isinstance(error, SchemeError) and error.kind == "runaway"
