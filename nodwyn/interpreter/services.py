"""What the runtime asks of Python for its own procedures. None of it reaches a host."""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic_ns, thread_time, time

import trio

from nodwyn.interpreter import json_values, regexps
from nodwyn.interpreter.stepper import INLINE_SECONDS, Evaluation
from nodwyn.interpreter.values import Value

_SERVICES: dict[str, Callable[..., Value]] = {
    "json-parse": json_values.parse,
    "json-emit": json_values.emit,
    "upcase": str.upper,
    "downcase": str.lower,
    "foldcase": str.casefold,
    "second": time,
    "jiffy": monotonic_ns,
}


async def serve(name: str, args: list[Value], large: bool, evaluation: Evaluation) -> Value:
    """Work that is `large`, or proves slow, goes to a thread. It counts as the evaluation's own."""

    def timed(work: Callable[..., Value], *more: Value) -> Value:
        started = thread_time()
        try:
            return work(*args, *more)
        finally:
            evaluation.cpu_seconds += thread_time() - started

    async def in_thread(*work: Value) -> Value:
        return await trio.to_thread.run_sync(timed, *work, abandon_on_cancel=True)

    if name != "regexp":
        return await in_thread(_SERVICES[name]) if large else timed(_SERVICES[name])
    if not large:
        with suppress(TimeoutError):
            return timed(regexps.find, INLINE_SECONDS)
    try:
        return await in_thread(regexps.find, regexps.MAX_MATCH_SECONDS)
    except TimeoutError:
        raise regexps.too_slow(args[0]) from None
