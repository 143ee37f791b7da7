"""Turn the signals that ask a program to stop into a call."""

import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def on_stop_signal(stop: Callable[[int], None]) -> AsyncIterator[None]:
    async def watch(signals: AsyncIterator[int]) -> None:
        async for number in signals:
            stop(number)

    heeded = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        heeded.append(signal.SIGHUP)
    with trio.open_signal_receiver(*heeded) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch, signals)
            yield
            nursery.cancel_scope.cancel()
