"""shell-exec: ask, then run a command in the sandbox or outside it, now or in the background."""

import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from itertools import count
from pathlib import Path

import trio

from nodwyn.config.schema import Config
from nodwyn.egress.redact import Redactor
from nodwyn.log.events import Confirm
from nodwyn.tools.approvals import Approvals, command_prefix
from nodwyn.tools.excerpts import shown
from nodwyn.tools.guarded import Watch
from nodwyn.tools.mounts import project_mounts
from nodwyn.tools.output import Output
from nodwyn.tools.processes import Child, find_program, spawn, tethered
from nodwyn.tools.sandbox import probe, spawn_confined
from nodwyn.tools.specs import Exec
from nodwyn.tools.use import Outcome, ToolError, Use
from nodwyn.tools.workspace import Workspace

DEFAULT_SECONDS = 120
MAX_SECONDS = 3600
MAX_COMMAND_BYTES = 100_000  # Linux takes no argument over 128 KiB
MAX_BACKGROUND = 16
FIRST_LOOK_SECONDS = 0.3  # a background command that fails at once is reported at once
SWEEP_SECONDS = 1

_KEY_NAME = re.compile(
    r"^NODWYN_KEY_|SECRET|ACCESS_KEY|(APIKEY|_KEY|TOKEN|PASSWORD|PASSWD|_PASS|_PAT|CREDENTIAL)S?$",
    re.IGNORECASE,
)
_OF_THE_HOST = re.compile(
    r"(XDG|DBUS|GNOME_KEYRING|NODWYN)_.*|SSH_AUTH_SOCK|GPG_AGENT_INFO|(WAYLAND_)?DISPLAY"
    r"|XAUTHORITY|TMUX|TMPDIR|CARGO_HOME"
)
_NOBODY_IS_TYPING = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # keeps git's own message, so that a rebase or merge can go on
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}
_LOOKS_BLOCKED = re.compile("Read-only file system|Device or resource busy")


class Shell:
    def __init__(
        self,
        workspace: Workspace,
        cache_dir: Path,
        config: Callable[[], Config],
        redactor: Redactor,
        approvals: Approvals,
        lock: trio.Lock,
        nursery: trio.Nursery,
    ) -> None:
        self._workspace = workspace
        self._home = cache_dir / "sandbox" / sha256(os.fsencode(workspace.root)).hexdigest()[:16]
        self._config = config
        self._redactor = redactor
        self._approvals = approvals
        self._lock = lock
        self._nursery = nursery
        self._numbers = count(1)
        self._reserving = False
        self._background: dict[int, tuple[trio.CancelScope, trio.Event]] = {}

    @cached_property
    def _scratch(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="nodwyn-")).resolve()
        self._workspace.outputs = str(folder / "output")
        return folder

    async def _why_unsandboxed(self) -> str | None:
        if self._approvals.no_sandbox:
            return "--no-sandbox is set"
        return await probe(self._workspace.root)

    async def run(self, call: Exec, use: Use) -> Outcome:
        if stop := re.fullmatch(r"\s*kill %(\d+)\s*", call.command):
            return await self._stop(int(stop[1]))
        if not call.command.strip() or "\0" in call.command:
            raise ToolError("command must be some text, without NUL characters.")
        if len(call.command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file.")
        if call.background and len(self._background) >= MAX_BACKGROUND:
            jobs = ", ".join(f"%{number}" for number in self._background)
            raise ToolError(f"Too many background commands ({jobs}). End one with `kill %N`.")
        sandboxed = await self._approve(call, use)
        use.sync()
        if call.background:
            return await self._start(call, sandboxed, use)
        seconds = min(call.timeout or DEFAULT_SECONDS, MAX_SECONDS)
        return await self._finish(call.command, sandboxed, seconds, use)

    async def check(self, command: str, use: Use) -> Outcome:
        sandboxed = not await self._why_unsandboxed()
        use.sync()
        return await self._finish(command, sandboxed, MAX_SECONDS, use)

    async def _approve(self, call: Exec, use: Use) -> bool:
        """Whether the command, now allowed, runs in the sandbox."""
        why, way_out = await self._why_unsandboxed(), ""
        command = self._redactor.redact(call.command)
        always = command_prefix(command) if command == call.command else None
        if why:
            text = f"Run this command? It is not sandboxed: {why}."
            yes_answers = self._approvals.no_sandbox
            if not yes_answers:
                way_out = "The user can install bubblewrap, or pass --yes with --no-sandbox."
        elif call.unsandboxed:
            text, yes_answers, always = "Run this command outside the sandbox?", False, None
        else:
            text, yes_answers = "Run this command?", True
        confirm = Confirm("command", text, command, always, ctx=use.ctx)
        async with self._lock:
            await self._approvals.require(confirm, yes_answers=yes_answers, way_out=way_out)
        return not why and not call.unsandboxed

    def _output(self, number: int, use: Use) -> Output:
        for name in ("tmp", "output"):  # each time, as the system may have cleaned them away
            (self._scratch / name).mkdir(0o700, parents=True, exist_ok=True)
        return Output(self._scratch / "output" / f"{number}.log", self._redactor, use.max_bytes)

    async def _finish(self, command: str, sandboxed: bool, seconds: float, use: Use) -> Outcome:
        output, status = self._output(next(self._numbers), use), None
        try:
            async with self._spawn(command, sandboxed) as (child, watch):
                with trio.move_on_after(seconds):
                    status = await child.follow(output.take)
        finally:
            output.close()
        ending = self._ending(status, seconds, watch)
        if sandboxed and status and _LOOKS_BLOCKED.search(output.summary("")):
            ending += "\n[The sandbox may have blocked this; unsandboxed=true asks the user.]"
        failed = status != 0 or bool(watch and watch.blocked)
        return Outcome(output.summary(ending), "error" if failed else "ok")

    def _ending(self, status: int | None, seconds: float | None, watch: Watch | None) -> str:
        if status is not None:
            ending = f"[exit {status}]"
        elif seconds:
            ending = f"[timed out after {seconds:g} s; set a longer timeout, or background]"
        else:
            ending = "[stopped]"
        if watch and watch.blocked:
            names = ", ".join(sorted({self._workspace.name(str(p)) for p in watch.blocked}))
            ending += f"\n[Sandboxed commands may not write {names}: set aside as *.blocked.]"
        return shown(ending)

    async def _start(self, call: Exec, sandboxed: bool, use: Use) -> Outcome:
        number, scope, ended = next(self._numbers), trio.CancelScope(), trio.Event()
        output = self._output(number, use)
        output.open_file()
        status: int | None = None
        ending = ""

        async def job(task_status: trio.TaskStatus[None]) -> None:
            nonlocal status, ending
            watch, seconds = None, call.timeout or None
            try:
                with scope, self._reserved(sandboxed):
                    async with self._spawn(call.command, sandboxed) as (child, watch):
                        self._background[number] = scope, ended
                        task_status.started()
                        with trio.move_on_after(seconds or float("inf")):
                            status = await child.follow(output.take)
            finally:
                ending = self._ending(status, None if scope.cancel_called else seconds, watch)
                output.close(f"\n{ending}\n")
                self._background.pop(number, None)
                ended.set()

        await self._nursery.start(job)
        try:
            with trio.move_on_after(FIRST_LOOK_SECONDS):
                await ended.wait()
        except trio.Cancelled:
            scope.cancel()
            raise
        if ended.is_set():
            return Outcome(output.summary(ending), "ok" if status == 0 else "error")
        return Outcome(
            f"Running in the background. fs-read {output.path} for its output;"
            f" the command `kill %{number}` ends it."
        )

    async def _stop(self, number: int) -> Outcome:
        if number not in self._background:
            raise ToolError(f"No background command %{number} is running.")
        scope, ended = self._background[number]
        scope.cancel()
        await ended.wait()
        return Outcome(f"Ended %{number}.")

    @contextmanager
    def _reserved(self, sandboxed: bool) -> Iterator[None]:
        """Give .nodwyn a mount while a long command runs, so the user can still fill it."""
        folder = Path(self._workspace.root, ".nodwyn")
        with suppress(OSError):
            if sandboxed:
                folder.mkdir()
                self._reserving = True
        try:
            yield
        finally:
            if self._reserving and len(self._background) <= 1:
                self._reserving = False
                with suppress(OSError):
                    folder.rmdir()

    @asynccontextmanager
    async def _spawn(
        self, command: str, sandboxed: bool
    ) -> AsyncIterator[tuple[Child, Watch | None]]:
        root = self._workspace.root
        argv = [find_program("bash", root) or "/bin/sh", "-c", command]
        env = {
            name: value
            for name, value in os.environ.items()
            if not _KEY_NAME.search(name)
            and not (sandboxed and _OF_THE_HOST.fullmatch(name))
            and not self._redactor.spans(value)
        }
        env |= {**_NOBODY_IS_TYPING, "PWD": root}
        if not sandboxed:
            async with spawn(tethered(argv), cwd=root, env=env) as child:
                yield child, None
            return
        settings = self._config().sandbox
        self._home.mkdir(0o700, parents=True, exist_ok=True)
        options, watch = project_mounts(self._workspace, settings, self._scratch, self._home)
        options += ["--chdir", root, *(["--share-net"] if settings.network else [])]
        try:
            async with (
                spawn_confined(options, argv, env, project=root) as child,
                trio.open_nursery() as sweeping,
            ):
                sweeping.start_soon(_keep_sweeping, watch)
                yield child, watch
                sweeping.cancel_scope.cancel()
        finally:
            watch.finish()

    async def aclose(self) -> None:
        jobs = list(self._background.values())
        for scope, _ in jobs:
            scope.cancel()
        for _, ended in jobs:
            await ended.wait()
        if self._workspace.outputs:
            await trio.to_thread.run_sync(shutil.rmtree, self._scratch, True)


async def _keep_sweeping(watch: Watch) -> None:
    while True:
        await trio.sleep(SWEEP_SECONDS)
        watch.sweep()
