"""shell-exec: ask, then run a command, now or in the background, and say how it ended."""

import math
import re
from itertools import count
from pathlib import Path

import trio
from msgspec import Struct, field

from nodwyn.log.events import Confirm
from nodwyn.tools.approvals import command_prefix
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.files.excerpts import shown
from nodwyn.tools.sandbox.bubblewrap import probe
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.shell.output import Output
from nodwyn.tools.shell.runner import Runner
from nodwyn.tools.specs import Exec

DEFAULT_SECONDS = 120
MAX_SECONDS = 3600
MAX_COMMAND_BYTES = 100_000  # Linux takes no argument over 128 KiB
MAX_BACKGROUND = 16
FIRST_LOOK_SECONDS = 0.3  # a background command that fails at once is reported at once

_LOOKS_BLOCKED = re.compile(
    r"Read-only file system|Device or resource busy|Network is unreachable|docker\.sock"
    r"|Could not resolve host|failure in name resolution|Host key verification failed"
    r"|Permission denied \(publickey|failed to sign"
)
_NAMES_THE_HOME = re.compile(r"~/|\$\{?HOME\b|/home/")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|<<.*""", re.DOTALL)
_UNAWAITED_JOB = re.compile(r"(?<![&|<>])&(?=\s|$)(?!.*\b(wait|kill)\b)", re.DOTALL)


class Job(Struct):
    command: str
    sandboxed: bool
    seconds: float
    output: Output
    background: bool = False
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    ended: trio.Event = field(default_factory=trio.Event)
    status: int | None = None
    blocked: list[Path] = field(default_factory=list)


class Shell:
    def __init__(self, setting: ToolSetting) -> None:
        self._project = setting.project
        self._redactor = setting.door.redactor
        self._runner = Runner(
            setting.project, setting.paths.cache_dir, setting.config, self._redactor
        )
        self._approvals = setting.approvals
        self._lock = setting.lock
        self._nursery = setting.nursery
        self._numbers = count(1)
        self._background: dict[int, Job] = {}

    async def run(self, call: Exec, scope: CallScope) -> Outcome:
        if stop := re.fullmatch(r"\s*kill (?:-\w+ )?%(\d+)\s*", call.command):
            return await self._stop(int(stop[1]))
        if not call.command.strip() or "\0" in call.command:
            raise ToolError("command must be some text, without NUL characters.")
        if len(call.command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file.")
        if call.background and len(running := self.running()) >= MAX_BACKGROUND:
            jobs = ", ".join(f"%{number}" for number in running)
            raise ToolError(f"Too many background commands ({jobs}). End one with `kill %N`.")
        sandboxed = await self._approve(call, scope)
        if call.background:
            return await self._start(call, sandboxed, scope)
        seconds = min(call.timeout or DEFAULT_SECONDS, MAX_SECONDS)
        return await self._finish(call.command, sandboxed, seconds, scope)

    async def check(self, command: str, scope: CallScope) -> Outcome:
        return await self._finish(command, not await self._why_unsandboxed(), MAX_SECONDS, scope)

    async def _why_unsandboxed(self) -> str | None:
        if self._approvals.no_sandbox:
            return "--no-sandbox is set"
        return await probe(self._project.root)

    async def _approve(self, call: Exec, scope: CallScope) -> bool:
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
        confirm = Confirm("command", text, command, always, ctx=scope.ctx)
        async with self._lock:
            await self._approvals.require(confirm, yes_answers=yes_answers, way_out=way_out)
        return not why and not call.unsandboxed

    def _output(self, number: int, scope: CallScope) -> Output:
        file = self._runner.scratch() / "output" / f"{number}.log"
        return Output(file, self._redactor, scope.max_bytes)

    async def _finish(
        self, command: str, sandboxed: bool, seconds: float, scope: CallScope
    ) -> Outcome:
        await scope.before_effect()
        job = Job(command, sandboxed, seconds, self._output(next(self._numbers), scope))
        await self._follow(job)
        return self._outcome(job)

    async def _start(self, call: Exec, sandboxed: bool, scope: CallScope) -> Outcome:
        await scope.before_effect()
        number = next(self._numbers)
        output = self._output(number, scope)
        output.open_file()
        job = Job(call.command, sandboxed, call.timeout or math.inf, output, background=True)
        await self._nursery.start(self._follow, job)
        self._background = {**self.running(), number: job}
        try:
            with trio.move_on_after(FIRST_LOOK_SECONDS):
                await job.ended.wait()
        except trio.Cancelled:
            job.scope.cancel()
            raise
        if job.ended.is_set():
            return self._outcome(job)
        return Outcome(
            f"Running in the background. fs-read {job.output.path} for its output;"
            f" the command `kill %{number}`, on its own, ends it."
        )

    async def _follow(
        self, job: Job, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
    ) -> None:
        try:
            with job.scope:
                async with self._runner.start(job.command, job.sandboxed, job.blocked) as child:
                    task_status.started()
                    with trio.move_on_after(job.seconds):
                        job.status = await child.follow(job.output.take)
        finally:
            job.output.close(f"\n{self._ending(job)}\n" if job.background else "")
            job.ended.set()

    def _ending(self, job: Job) -> str:
        if job.status is not None:
            ending = f"[exit {job.status}]"
        elif job.scope.cancel_called:
            ending = "[stopped]"
        else:
            ending = f"[timed out after {job.seconds:g} s; set a longer timeout, or background]"
        if job.blocked:
            names = ", ".join(sorted({self._project.name(str(path)) for path in job.blocked}))
            ending += f"\n[Sandboxed commands may not write {names}: set aside as *.blocked.]"
        return shown(ending)

    def _outcome(self, job: Job) -> Outcome:
        ending = self._ending(job)
        if job.sandboxed and job.status and _looks_blocked(job.command, job.output.tail):
            ending += "\n[The sandbox may have blocked this; unsandboxed=true asks the user.]"
        if job.status is not None and _UNAWAITED_JOB.search(_QUOTED.sub("", job.command)):
            ending = f"[What & started was ended. For a server, set background instead.]\n{ending}"
        failed = job.status != 0 or job.blocked
        return Outcome(job.output.summary(ending), "error" if failed else "ok", exit=job.status)

    def running(self) -> dict[int, Job]:
        return {number: job for number, job in self._background.items() if not job.ended.is_set()}

    async def _stop(self, number: int) -> Outcome:
        job = self.running().get(number)
        if job is None:
            raise ToolError(f"No background command %{number} is running.")
        job.scope.cancel()
        await job.ended.wait()
        return Outcome(f"Ended %{number}.")

    async def aclose(self) -> None:
        for job in self._background.values():
            job.scope.cancel()
        for job in self._background.values():
            await job.ended.wait()
        await self._runner.aclose()


def _looks_blocked(command: str, output: str) -> bool:
    misses_a_file = "No such file" in output and _NAMES_THE_HOME.search(command)
    return bool(misses_a_file or _LOOKS_BLOCKED.search(output))
