"""Run trio as a guest of asyncio, which prompt_toolkit needs. One thread, so nothing is locked."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import trio

T = TypeVar("T")


def run_beside_asyncio(function: Callable[..., Awaitable[T]], *args: object) -> T:
    async def host() -> T:
        loop = asyncio.get_running_loop()
        finished = loop.create_future()
        # While asyncio handles any signal, every signal wakes its loop, trio's included.
        loop.add_signal_handler(signal.SIGWINCH, lambda: None)
        trio.lowlevel.start_guest_run(
            function,
            *args,
            run_sync_soon_threadsafe=loop.call_soon_threadsafe,
            run_sync_soon_not_threadsafe=loop.call_soon,
            done_callback=finished.set_result,
            host_uses_signal_set_wakeup_fd=True,
            restrict_keyboard_interrupt_to_checkpoints=True,
        )
        result: T = (await finished).unwrap()
        return result

    # Not asyncio.run, which would take Ctrl-C away from trio.
    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(host())
    finally:
        loop.close()


async def on_asyncio(coroutine: Coroutine[Any, Any, T]) -> T:
    """Await an asyncio coroutine from a trio task; cancelling the task cancels it."""
    done = trio.Event()
    task = asyncio.get_running_loop().create_task(coroutine)
    task.add_done_callback(lambda _: done.set())
    try:
        await done.wait()
    finally:
        task.cancel()
        with trio.CancelScope(shield=True):
            await done.wait()
    return task.result()
