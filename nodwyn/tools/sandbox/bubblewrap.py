"""Starting a process under bubblewrap, and finding out whether that works here."""

import os
import struct
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from pathlib import Path
from subprocess import DEVNULL

import trio

from nodwyn.errors import Refused
from nodwyn.tools.sandbox.mounts import Mounts
from nodwyn.tools.shell.processes import Child, Popen, find_program, spawn

PROBE_SECONDS = 10
MAX_ISOLATED_OUTPUT = 16 * 1024 * 1024

# Without the last, root could unmount what hides things from it.
_CONFINE = """
    --unshare-ipc --unshare-pid --unshare-uts --unshare-cgroup-try --die-with-parent --cap-drop ALL
"""
_AS_A_USER = "--unshare-user-try"
# A user namespace maps one id, so there root could not write a project that another user owns, as
# is usual in a container, nor unpack an archive. None of these three overrides a read-only mount.
_AS_ROOT = "--cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER --cap-add CAP_CHOWN"
_working: dict[str, list[str]] = {}  # by bubblewrap's path, the command that has been seen to work


def _close_abstract_sockets() -> None:
    """For this thread and its children, where the kernel can (Landlock, from Linux 6.12).

    Abstract Unix sockets, such as X11's and some session buses, have no path to hide. They
    belong to the network namespace, which a command with network access shares.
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


def _launch(start: Callable[[], Popen]) -> Popen:
    return _launcher().submit(start).result()


def _spawn(
    bubblewrap: Sequence[str], argv: Sequence[str], env: Mapping[str, str], stdin: int = DEVNULL
) -> AbstractAsyncContextManager[Child]:
    return spawn([*bubblewrap, "--", *argv], cwd="/", env=env, stdin=stdin, launch=_launch)


@asynccontextmanager
async def spawn_confined(
    options: Sequence[str],
    argv: Sequence[str],
    env: Mapping[str, str],
    *,
    project: str | None = None,
    network: bool = False,
    stdin: int = DEVNULL,
) -> AsyncIterator[Child]:
    if why := await probe(project):
        raise Refused(f"this needs a sandbox, and {why}; install bubblewrap", kind="sandbox")
    bubblewrap = [*_working[find_program("bwrap", project) or ""], *options]
    if not network:
        bubblewrap.append("--unshare-net")
    async with _spawn(bubblewrap, argv, env, stdin) as child:
        yield child


async def probe(project: str | None = None) -> str | None:
    """Why bubblewrap is unusable, or None if it works."""
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux"
    program = find_program("bwrap", project)
    if program is None:
        return "bubblewrap is not installed"
    if program in _working:
        return None
    # In a container, root may lack the right to mount without a user namespace.
    for identity in [_AS_ROOT, _AS_A_USER] if os.geteuid() == 0 else [_AS_A_USER]:
        bubblewrap = [program, *_CONFINE.split(), *identity.split()]
        if not (complaint := await _try_out(bubblewrap)):
            _working[program] = bubblewrap
            return None
    return f"bubblewrap cannot start ({complaint})"


async def _try_out(bubblewrap: list[str]) -> str | None:
    said = bytearray()
    command = [*bubblewrap, *Mounts().arguments(), "--unshare-net"]
    with trio.move_on_after(PROBE_SECONDS):
        try:
            async with _spawn(command, ["/bin/sh", "-c", ":"], {}) as child:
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

    package = Path(__file__).resolve().parents[2]
    mounts = Mounts()
    mounts.empty(Path("/tmp"))
    libraries = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
    for path in (Path(sys.base_prefix), Path(sys.prefix), *libraries, package, scheme_dir()):
        mounts.show(path)
    env = {
        "PATH": os.defpath,
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "PYTHONPATH": os.pathsep.join(map(str, [package.parent, *libraries])),
    }
    output, status = bytearray(), 124

    def take(chunk: bytes) -> None:
        output.extend(chunk[: MAX_ISOLATED_OUTPUT - len(output)])

    with tempfile.TemporaryFile() as file, trio.move_on_after(timeout):
        file.write(stdin)
        file.seek(0)
        options = [*mounts.arguments(), "--chdir", "/tmp"]
        async with spawn_confined(options, argv, env, stdin=file.fileno()) as child:
            status = await child.follow(take)
    return status, output.decode(errors="replace")
