"""What a session's commands share, and one command's bubblewrap could not give them.

That is a network with nothing in it but loopback, overlays that are mounted once, and a link
mounted over git's config. A process holds these (holder.py), and each command joins it.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import trio
from msgspec import Struct

from nodwyn.checkpoints.system import find_program
from nodwyn.tools.sandbox.bubblewrap import PROBE_SECONDS, Bubblewrap

CONFIG_LINK = "nodwyn/config"  # where the link over git's config leads, from the .git folder


class Overlay(Struct, frozen=True):
    """`lower` is read through `merged`, and never written: changes go to a folder in `layer`."""

    lower: str
    layer: str
    merged: str


class Namespaces:
    def __init__(self, control: socket.socket, holder: subprocess.Popen[bytes]) -> None:
        self._control = control
        self._holder = holder
        self._nsenter: list[str] = []
        self._network = ""
        self.descriptors: list[int] = []  # which the command that `joining` gives must inherit

    @classmethod
    async def start(
        cls, bubblewrap: Bubblewrap, folder: Path, overlays: Sequence[Overlay], project: str
    ) -> "Namespaces":
        """Raises an OSError that says why, where they cannot be had."""
        nsenter = find_program("nsenter", project)
        if nsenter is None:
            raise OSError("nsenter, of util-linux, is not installed")
        link = str(folder / "config")
        argv = [bubblewrap.program, "--unshare-net", "--cap-add", "ALL", "--dev-bind", "/", "/"]
        argv += [] if bubblewrap.as_root else ["--unshare-user"]
        argv += ["--tmpfs", str(folder), "--symlink", CONFIG_LINK, link]
        argv += ["--remount-ro", str(folder)]
        for overlay in overlays:
            upper, work = Path(overlay.layer, "upper"), Path(overlay.layer, "work")
            for needed in (upper, work, Path(overlay.merged)):
                needed.mkdir(parents=True, exist_ok=True)
            argv += ["--overlay-src", overlay.lower]
            argv += ["--overlay", str(upper), str(work), overlay.merged]
        script = Path(__file__).with_name("holder.py")
        argv += ["--", os.path.realpath(sys.executable), "-IS", str(script), link]
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            holder = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={k: v for k, v in os.environ.items() if k == "LD_LIBRARY_PATH"},
                start_new_session=True,
            )
        self = cls(ours, holder)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            await self._meet(nsenter, bubblewrap.as_root)
            on_failure.pop_all()
        return self

    async def _meet(self, nsenter: str, as_root: bool) -> None:
        assert self._holder.stderr
        self._control.settimeout(PROBE_SECONDS)
        try:
            self._control.send(b"socket")  # any request: its answer says that the holder is up
            with trio.move_on_after(PROBE_SECONDS):
                await trio.lowlevel.wait_readable(self._control)
            os.close(self._answer()[0])
        except OSError as error:
            os.set_blocking(self._holder.stderr.fileno(), False)
            said = (self._holder.stderr.read() or b"").decode(errors="replace").strip()
            raise OSError(said[-300:] or str(error)) from None
        finally:
            self._holder.stderr.close()
        self._nsenter = [nsenter, f"--mount={self._namespace('mnt')}"]
        if not as_root:
            self._nsenter += [f"--user={self._namespace('user')}", "--preserve-credentials"]
        self._network = f"--net={self._namespace('net')}"

    def _namespace(self, kind: str) -> str:
        """By descriptor, since a process's number could come to mean another process."""
        self.descriptors += self._ask(b"namespace " + kind.encode())
        return f"/proc/self/fd/{self.descriptors[-1]}"

    def _ask(self, request: bytes) -> list[int]:
        self._control.send(request)
        return self._answer()

    def _answer(self) -> list[int]:
        try:
            errno, descriptors, _, _ = socket.recv_fds(self._control, 16, 1)
        except TimeoutError:
            self._control.close()  # a late answer would be taken for the next one
            raise
        if errno != b"0":
            raise OSError(os.strerror(int(errno)) if errno else "the sandbox's holder has ended")
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return descriptors

    @property
    def is_alive(self) -> bool:
        return self._holder.poll() is None and self._control.fileno() >= 0

    def joining(self, *, network: bool) -> list[str]:
        """The start of a command line that runs the rest inside."""
        return [*self._nsenter, *([self._network] if network else []), "--"]

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        """A socket of the commands' network."""
        [descriptor] = self._ask(b"socket %d %d %d" % (family, kind, protocol))
        return socket.socket(family, kind, protocol, descriptor)

    def link(self, config: str) -> bool:
        """Mount the link over this file, if it is not there. Gives whether it now is."""
        with suppress(OSError):
            self._ask(b"link " + os.fsencode(config))
            return True
        return False

    def close(self) -> None:
        """The holder ends by itself. Nothing waits for it, since unmounting can flush a disk."""
        while self.descriptors:
            os.close(self.descriptors.pop())
        self._control.close()
        trio.lowlevel.start_thread_soon(self._holder.wait, lambda _: None)
