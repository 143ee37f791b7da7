"""Child processes that end when they are cancelled, and when nodwyn does, even by SIGKILL."""

import math
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from errno import ENOSYS

import trio

DRAIN_SECONDS = 0.25  # for output still on its way, once the process has ended
GRACE_SECONDS = 1.0  # between SIGTERM and SIGKILL

# Runs its arguments. Its stdin is a pipe that nodwyn holds open; if that closes, the group ends.
_TETHER = """exec 3<&0 </dev/null
(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
"$@" 3<&-
status=$?
{ kill $!; wait; } 2>/dev/null
exit $status"""

Popen = subprocess.Popen[bytes]
Launch = Callable[[Callable[[], Popen]], Popen]


def tethered(argv: Sequence[str]) -> list[str]:
    return ["/bin/sh", "-c", _TETHER, "sh", *argv]


async def until_ended(pid: int) -> None:
    if not hasattr(os, "pidfd_open"):  # some builds of Python lack it
        raise OSError(ENOSYS, os.strerror(ENOSYS))
    ending = os.pidfd_open(pid)
    try:
        await trio.lowlevel.wait_readable(ending)
    finally:
        os.close(ending)


class Child:
    """Its stdout and stderr come as one stream, in the order in which they were written."""

    def __init__(self, process: Popen, output: int) -> None:
        self._group: int | None = process.pid
        self._process = process
        self._output = trio.lowlevel.FdStream(output)
        self._take: Callable[[bytes], None] = lambda chunk: None

    async def wait(self) -> int:
        """The exit status as a shell gives it: 128 and the number, for a signal."""
        try:
            if self._process.returncode is None:  # else its number may be another's by now
                await until_ended(self._process.pid)
        except OSError:  # a Linux before 5.3
            limiter = trio.CapacityLimiter(math.inf)  # a server must not use up the shared threads
            await trio.to_thread.run_sync(
                self._process.wait, abandon_on_cancel=True, limiter=limiter
            )
        status = self._process.wait()
        return status if status >= 0 else 128 - status

    @property
    def has_exited(self) -> bool:
        """Even if `wait` has not yet heard, as when nodwyn itself was suspended."""
        with suppress(ChildProcessError):  # `wait` has collected it
            return bool(
                os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            )
        return True

    async def follow(self, take: Callable[[bytes], None]) -> int:
        """Hand over the output until the process exits, whoever else still holds the pipe."""
        self._take, ended = take, trio.Event()

        async def pump() -> None:
            await self._pump()
            ended.set()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(pump)
            status = await self.wait()
            self._kill()
            with trio.move_on_after(DRAIN_SECONDS):
                await ended.wait()
            nursery.cancel_scope.cancel()
        if not ended.is_set():  # a busy machine must not lose what was written in time
            with suppress(BlockingIOError):
                take(os.read(self._output.fileno(), 1 << 20))
        return status

    async def _pump(self) -> None:
        """Until the last process that holds the pipe has gone."""
        async for chunk in self._output:
            self._take(bytes(chunk))

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self._group:
                os.killpg(self._group, number)

    def _kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._group = None  # its number may now be given to another

    async def end(self) -> None:
        with trio.CancelScope(shield=True):
            if self._process.returncode is None:
                self._signal(signal.SIGTERM)
                with trio.move_on_after(GRACE_SECONDS):
                    await self._pump()
            self._kill()
            if self._process.returncode is None:
                with trio.move_on_after(GRACE_SECONDS):
                    await self.wait()
            await self._output.aclose()
            if self._process.stdin:
                self._process.stdin.close()


@asynccontextmanager
async def spawn(
    argv: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str] | None = None,
    stdin: int = subprocess.PIPE,
    keep: Sequence[int] = (),
    launch: Launch = lambda start: start(),
) -> AsyncIterator[Child]:
    """A new session, so there is no terminal to wait on, and one group to end.

    `keep` are descriptors for the process to inherit.
    """
    await trio.lowlevel.checkpoint()
    output, into = os.pipe()
    try:
        process = launch(
            lambda: subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=into,
                stderr=into,
                cwd=cwd,
                env=env,
                pass_fds=keep,
                start_new_session=True,
            )
        )
    except BaseException:
        os.close(output)
        raise
    finally:
        os.close(into)
    child = Child(process, output)
    try:
        yield child
    finally:
        await child.end()
