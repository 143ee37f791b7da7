"""Starting a process under bubblewrap, and finding out whether that works here."""

import os
import struct
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL

import trio
from msgspec import DecodeError, Struct, json

from nodwyn.checkpoints.system import find_program
from nodwyn.errors import Refused
from nodwyn.tools.sandbox.mounts import Mounts
from nodwyn.tools.shell.processes import Child, Popen, spawn, until_ended

PROBE_SECONDS = 10
# Limit on an isolated child's output: the rest is dropped.
MAX_ISOLATED_OUTPUT_BYTES = 16 * 2**20

# Without the last, root could unmount what hides things from it.
_CONFINE = """
    --unshare-ipc --unshare-pid --unshare-uts --unshare-cgroup-try --die-with-parent --cap-drop ALL
"""
_AS_A_USER = "--unshare-user-try"
# A user namespace maps one id, so there root could not write a project that another user owns, as
# is usual in a container, nor unpack an archive. None of these three overrides a read-only mount.
_AS_ROOT = "--cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER --cap-add CAP_CHOWN"


def _close_abstract_sockets() -> None:
    """For this thread and its children, where the kernel can (Landlock, from Linux 6.12).

    Abstract Unix sockets, such as X11's and some session buses, have no path to hide. They
    belong to the network namespace, which `[sandbox] network = true` shares with the host.
    """
    import ctypes

    create_ruleset, restrict_self, no_new_privileges, abstract_sockets = 444, 446, 38, 1
    libc, long = ctypes.CDLL(None), ctypes.c_long
    rules = struct.pack("QQQ", 0, 0, abstract_sockets)
    ruleset = libc.syscall(long(create_ruleset), rules, long(len(rules)), long(0))
    if ruleset >= 0:
        libc.prctl(no_new_privileges, long(1), long(0), long(0), long(0))
        libc.syscall(long(restrict_self), long(ruleset), long(0))
        os.close(ruleset)


@cache
def _launcher() -> ThreadPoolExecutor:
    """One lasting thread: --die-with-parent goes by the thread that started the process."""
    return ThreadPoolExecutor(1, "sandbox", _close_abstract_sockets)


@asynccontextmanager
async def outwaiting() -> AsyncIterator[int]:
    """Gives a descriptor for --info-fd, and ends only once all in that sandbox has.

    bubblewrap ends with the command. What that left running dies a moment later, with the
    sandbox's first process, and meanwhile could write where a guard has just been lifted.
    """
    told, telling = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    try:
        yield telling
    finally:
        try:
            # It never started, or has gone; or this Linux is older than 5.3.
            with suppress(OSError, DecodeError), trio.move_on_after(PROBE_SECONDS, shield=True):
                await until_ended(json.decode(os.read(told, 4096))["child-pid"])
        finally:
            os.close(told)
            os.close(telling)


def _launch(start: Callable[[], Popen]) -> Popen:
    return _launcher().submit(start).result()


class Bubblewrap(Struct, frozen=True):
    """A way of running it that has been seen to work."""

    program: str
    as_root: bool  # else in a user namespace

    def spawn(
        self,
        options: Sequence[str],
        argv: Sequence[str],
        env: Mapping[str, str],
        *,
        joining: Sequence[str] = (),
        descriptors: Sequence[int] = (),
        stdin: int = DEVNULL,
    ) -> AbstractAsyncContextManager[Child]:
        """`joining` is a command that runs bubblewrap in other namespaces."""
        line = [*joining, self.program, *_CONFINE.split()]
        line += (_AS_ROOT if self.as_root else _AS_A_USER).split()
        # These may name a folder of the project, whose libraries must load only in the sandbox.
        for name in [name for name in env if name.startswith("LD_")]:
            line += ["--setenv", name, env[name]]
        outside = {name: value for name, value in env.items() if not name.startswith("LD_")}
        line += [*options, "--", *argv]
        return spawn(line, cwd="/", env=outside, stdin=stdin, keep=descriptors, launch=_launch)


_working: dict[str, Bubblewrap] = {}  # by its path


async def find_bubblewrap(project: str | None = None) -> Bubblewrap | str:
    """Or why it is unusable."""
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux"
    program = find_program("bwrap", project)
    if program is None:
        return "bubblewrap is not installed"
    if program in _working:
        return _working[program]
    # In a container, root may lack the right to mount without a user namespace.
    for as_root in [True, False] if os.geteuid() == 0 else [False]:
        bubblewrap = Bubblewrap(program, as_root)
        if not (complaint := await _try_out(bubblewrap)):
            return _working.setdefault(program, bubblewrap)
    return f"bubblewrap cannot start ({complaint})"


async def probe(project: str | None = None) -> str | None:
    """Why bubblewrap is unusable, or None if it works."""
    found = await find_bubblewrap(project)
    return found if isinstance(found, str) else None


async def _try_out(bubblewrap: Bubblewrap) -> str | None:
    said = bytearray()
    options = [*Mounts().arguments(), "--unshare-net"]
    with trio.move_on_after(PROBE_SECONDS):
        try:
            async with bubblewrap.spawn(options, ["/bin/sh", "-c", ":"], {}) as child:
                if await child.follow(said.extend) == 0:
                    return None
        except OSError as error:
            return str(error)
    return said.decode(errors="replace").strip()[:300] or "no reason"


async def run_isolated(argv: Sequence[str], stdin: bytes, timeout: float) -> tuple[int, str]:
    """Run a child that can import nodwyn, and has no keys, network, home or project.

    Gives its exit status (124 if it ran out of time), and its stdout and stderr together.
    """
    from nodwyn.interpreter.sources import scheme_dir

    if isinstance(bubblewrap := await find_bubblewrap(), str):
        raise Refused(f"this needs a sandbox, and {bubblewrap}; install bubblewrap", kind="sandbox")
    package = Path(__file__).resolve().parents[2]
    mounts = Mounts()
    mounts.empty("/tmp", writable=True)
    libraries = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    for path in (Path(sys.base_prefix), Path(sys.prefix), *libraries, package, scheme_dir()):
        mounts.show(str(path))
    env = {
        "PATH": os.defpath,
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "PYTHONPATH": os.pathsep.join(map(str, [package.parent, *libraries])),
    }
    output, status = bytearray(), 124

    def take(chunk: bytes) -> None:
        output.extend(chunk[: MAX_ISOLATED_OUTPUT_BYTES - len(output)])

    with tempfile.TemporaryFile() as file, trio.move_on_after(timeout):
        file.write(stdin)
        file.seek(0)
        options = [*mounts.arguments(), "--chdir", "/tmp", "--unshare-net"]
        async with bubblewrap.spawn(options, argv, env, stdin=file.fileno()) as child:
            status = await child.follow(take)
    return status, output.decode(errors="replace")
