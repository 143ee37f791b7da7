"""shell-exec: ask, then run a command, now or in the background, and say how it ended."""

import math
import re
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count

import trio

from nodwyn.checkpoints.workspace import Workspace
from nodwyn.errors import NodwynError, first_cause
from nodwyn.log.events import LiveOutput
from nodwyn.text import clip
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.files.encoding import shown
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.shell.job import Job, JobRow
from nodwyn.tools.shell.output import CommandOutput, make_room
from nodwyn.tools.shell.readers import only_reads
from nodwyn.tools.shell.runner import Runner
from nodwyn.tools.specs import Exec

# Limit on a command that sets no timeout: it is ended, and its output is kept.
DEFAULT_SECONDS = 120
# Limit on a command's timeout: it is cut to this, and the result says so.
MAX_SECONDS = 3600
# Limit on a command's text, as Linux takes no argument over 128 KiB: the call fails.
MAX_COMMAND_BYTES = 100_000
# Limit on a session's background commands: the call fails.
MAX_BACKGROUND = 16
LIVE_SECONDS = 0.1  # between pieces of output for the screens
EARLY_EXIT_SECONDS = 0.3  # a background command that fails at once is reported at once

_LIST_JOBS = re.compile(r"\s*jobs( -\w+)?\s*")
_KILL_JOBS = re.compile(r"\s*kill(?: -\w+)?((?: +%\d{1,9})+)\s*")
_NAMES_A_JOB = re.compile(r"\bkill (-\w+ )?%\d|\b(pkill|killall|pgrep|ps|jobs)\b")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|<<.*""", re.DOTALL)
_UNAWAITED_JOB = re.compile(r"(?<![&|<>])&(?=\s|$)(?!.*\b(wait|kill)\b)", re.DOTALL)


class Shell:
    def __init__(
        self, setting: ToolSetting, unheld: Callable[[CallScope], Awaitable[list[str] | None]]
    ) -> None:
        self._setting = setting
        self._unheld = unheld
        self._redactor = setting.door.redactor
        self._runner = Runner(setting)
        self._numbers = count(1)
        self._running: dict[int, Job] = {}
        self._background: dict[int, Job] = {}  # also those that ended since `jobs` last ran

    async def run(self, call: Exec, scope: CallScope) -> Outcome:
        if _LIST_JOBS.fullmatch(call.command):
            return self._list()
        if stop := _KILL_JOBS.fullmatch(call.command):
            return await self._kill([int(word[1:]) for word in stop[1].split()])
        if not call.command.strip() or "\0" in call.command:
            raise ToolError("command must be some text, without NUL characters.")
        if len(call.command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file.")
        if call.background and len(running := self.running()) >= MAX_BACKGROUND:
            jobs = ", ".join(f"%{number}" for number in running)
            raise ToolError(f"Too many background commands ({jobs}). End one with `kill %N`.")
        why, leaving = await self._why_unsandboxed(), bool(call.unsandboxed)
        sandboxed = not why and not leaving
        if sandboxed and not call.background and only_reads(call.command):
            scope.unheld = await self._unheld(scope)
            scope.only_reads = scope.unheld is not None
        text = self._redactor.redact(call.command)
        if await self._setting.approvals.command(text, scope, why_unsandboxed=why, leaving=leaving):
            scope.unheld = None  # the user may have made a secrets file while the question waited
        if call.background:
            return await self._start(call, sandboxed, scope)
        seconds, remarks = call.timeout or DEFAULT_SECONDS, []
        if seconds > MAX_SECONDS:
            seconds, remarks = MAX_SECONDS, [f"timeout is in seconds, and at most {MAX_SECONDS}."]
        return await self._finish(call.command, sandboxed, seconds, scope, remarks)

    async def check(self, command: str, scope: CallScope) -> Outcome:
        """The user's own command, which needs no question."""
        sandboxed = not await self._why_unsandboxed()
        return await self._finish(command, sandboxed, MAX_SECONDS, scope, [])

    async def _why_unsandboxed(self) -> str | None:
        if self._setting.approvals.no_sandbox:
            return "--no-sandbox is set"
        return await self._runner.why_no_sandbox()

    def _output(self, number: int, scope: CallScope) -> CommandOutput:
        folder = self._setting.project.scratch.output
        make_room(folder, [job.output.path for job in self._running.values()])
        return CommandOutput(folder / f"{number}.log", self._redactor, scope.max_bytes)

    async def _finish(
        self, command: str, sandboxed: bool, seconds: float, scope: CallScope, remarks: list[str]
    ) -> Outcome:
        await scope.before_effect()
        number = next(self._numbers)
        job = Job(command, scope, sandboxed, seconds, self._output(number, scope))
        try:
            with job.every(LIVE_SECONDS, partial(self._show_live, job)):
                await self._follow(number, job)
        except BaseException:
            scope.partial = job.output.summary("\n".join(f"[{why}]" for why in job.refused))
            raise
        return self._outcome(job, remarks)

    def _show_live(self, job: Job) -> None:
        if text := job.output.take_fresh():
            self._setting.journal.publish(LiveOutput(job.scope.call or "", job.scope.ctx, text))

    async def _start(self, call: Exec, sandboxed: bool, scope: CallScope) -> Outcome:
        await scope.before_effect()
        number = next(self._numbers)
        output = self._output(number, scope)
        output.open_file()
        job = Job(call.command, scope, sandboxed, call.timeout or math.inf, output, True)
        try:
            self._setting.nursery.start_soon(self._follow_in_background, number, job)
            self._background[number] = job
            await job.started.wait()
            with trio.move_on_after(EARLY_EXIT_SECONDS):
                await job.ended.wait()
        except trio.Cancelled:
            job.stopping.cancel()
            raise
        if job.ended.is_set():
            del self._background[number]
            return self._outcome(job, [])
        self._runner.publish_servers()  # so that a quick server is there for the user at once
        return Outcome(
            f"Running in the background. fs-read {job.output.path} for its output;"
            f" the command `kill %{number}`, on its own, ends it."
        )

    async def _follow_in_background(self, number: int, job: Job) -> None:
        """Nothing that befalls it may end the session, in whose nursery it runs."""
        try:
            await self._follow(number, job)
        except Exception as raised:
            error = first_cause(raised)
            job.thwart(str(error) if isinstance(error, NodwynError | OSError) else repr(error))

    async def _follow(self, number: int, job: Job) -> None:
        self._running[number] = job
        try:
            async with trio.open_nursery() as chores:
                chores.start_soon(job.do_chores)
                with job.stopping:
                    await self._runner.run(job)
                chores.cancel_scope.cancel()
        finally:
            del self._running[number]
            notes = [*(f"[{why}]" for why in job.refused), self._ending(job)]
            job.output.close("\n".join(["", *notes, ""]) if job.background else "")
            job.started.set()
            job.ended.set()

    def _ending(self, job: Job) -> str:
        if job.status is not None:
            return f"[exit {job.status}]"
        if job.timed_out:
            return f"[timed out after {job.seconds:g} s; set a longer timeout, or background]"
        return "[stopped]"

    def _outcome(self, job: Job, remarks: list[str]) -> Outcome:
        plain = _QUOTED.sub("", job.command)
        if job.output.was_redrawn:
            remarks.append("Of a line redrawn with \\r, only the last frame is kept.")
        if job.status is not None and _UNAWAITED_JOB.search(plain):
            remarks.append("What & started was ended. For a server, set background instead.")
        if self.running() and _NAMES_A_JOB.search(plain):
            remarks.append("Background commands answer only to `jobs` and `kill %N`, on their own.")
        refused = [self._redactor.redact(shown(why)) for why in job.refused]
        lines = [*(f"[{line}]" for line in (*refused, *remarks)), self._ending(job)]
        while len(lines) > 1 and len("\n".join(lines).encode()) > job.scope.max_bytes // 2:
            del lines[-2]
        ending = "\n".join(lines)
        failed = job.status != 0 or job.was_thwarted
        return Outcome(
            job.output.summary(ending),
            "error" if failed else "ok",
            exit=job.status,
            trailer=ending.count("\n") + 1,
            refused=refused,
        )

    def running(self) -> dict[int, Job]:
        """The background commands."""
        return {number: job for number, job in self._running.items() if job.background}

    def rows(self) -> list[JobRow]:
        jobs = self.running().items()
        return [JobRow(number, self._redactor.redact(job.command)) for number, job in jobs]

    def _list(self) -> Outcome:
        lines = []
        for number, job in self._background.items():
            state = self._ending(job) if job.ended.is_set() else "[running]"
            command = clip(" ".join(job.command.split()), 200)
            lines.append(f"%{number} {state} {command} (output: {job.output.path})")
        self._background = self.running()
        if ports := self._runner.publish_servers():
            lines.append(f"They serve on localhost, at {', '.join(map(str, ports))}.")
        return Outcome("\n".join(lines) or "No background command is running.")

    async def _kill(self, numbers: list[int]) -> Outcome:
        if unknown := [number for number in numbers if number not in self.running()]:
            raise ToolError(f"No background command %{unknown[0]} is running; `jobs` lists them.")
        jobs = [self._running[number] for number in numbers]
        await _end(jobs)
        for number in numbers:
            self._background.pop(number, None)
        refused = [self._redactor.redact(shown(why)) for job in jobs for why in job.refused]
        ended = f"Ended {', '.join(f'%{number}' for number in numbers)}."
        text = "\n".join([ended, *(f"[{why}]" for why in refused)])
        return Outcome(text, trailer=len(refused), refused=refused)

    async def leave(self, workspace: Workspace) -> None:
        """End what runs in a workspace, which is about to be removed."""
        await _end([job for job in self.running().values() if job.scope.workspace == workspace])
        self._runner.leave(workspace)

    async def aclose(self) -> None:
        await _end(list(self.running().values()))
        self._runner.close()


async def _end(jobs: list[Job]) -> None:
    async with trio.open_nursery() as ending:
        for job in jobs:
            ending.start_soon(job.end)
