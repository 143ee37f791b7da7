"""Running one command, in the sandbox or outside it, and finding out what the sandbox did to it."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import trio

from nodwyn.checkpoints.omissions import Omissions
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.checkpoints.system import find_program
from nodwyn.checkpoints.workspace import Workspace
from nodwyn.tools.sandbox.bubblewrap import Bubblewrap, find_bubblewrap, outwaiting
from nodwyn.tools.sandbox.enclosure import Enclosure
from nodwyn.tools.sandbox.policy import View
from nodwyn.tools.secrets.files import UnheldFiles
from nodwyn.tools.secrets.search import search
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.shell.environment import environment
from nodwyn.tools.shell.explanations import Explainer, listed
from nodwyn.tools.shell.job import Job
from nodwyn.tools.shell.processes import Child, spawn, tethered

SWEEP_SECONDS = 1

# Folders that toolchains keep in the home folder without a dot.
_OF_A_TOOLCHAIN = ("go", "sdk", "snap", "nltk_data", "R")

_Listing = set[tuple[str, int]]  # names, and when each last changed


class Runner:
    def __init__(self, setting: ToolSetting) -> None:
        self._setting = setting
        self._project = setting.project
        self._files = UnheldFiles(setting)
        self._omissions = Omissions(self._project.root, self._project.own_folders)
        self._explainer = Explainer(setting)
        self._enclosures: dict[int | None, Enclosure] = {}  # by workspace
        self._reported: _Listing = set()
        self._opening = trio.Lock()
        self._bash = find_program("bash", self._project.root) or "/bin/sh"
        self._bubblewrap: Bubblewrap | None = None

    async def why_no_sandbox(self) -> str | None:
        """It is looked for until it has been seen to work, as the user may yet install it."""
        found = self._bubblewrap or await find_bubblewrap(self._project.root)
        if isinstance(found, str):
            return found
        self._bubblewrap = found
        return None

    async def run(self, job: Job) -> None:
        project, workspace = self._project, job.scope.workspace
        argv = [self._bash, "-c", job.command]
        if job.sandboxed:
            await self._run_sandboxed(job, argv)
            return
        env, withheld = environment(self._setting, None)
        cwd = project.start
        if workspace:
            cwd = workspace.path + cwd.removeprefix(project.root)
        async with spawn(tethered(argv), cwd=cwd, env={**env, "PWD": cwd}) as child:
            await _follow(job, child)
        self._explainer.explain_secrets(job, withheld, [])

    async def _run_sandboxed(self, job: Job, argv: list[str]) -> None:
        bubblewrap = self._bubblewrap
        assert bubblewrap, "a job is sandboxed only after `why_no_sandbox`"
        enclosure = await self._enclosure(bubblewrap, job.scope.workspace)
        unheld = job.scope.unheld
        has_others = job.scope.workspace and len(self._project.writable_folders()) > 1
        if unheld is None or has_others:  # a workspace knows only of the project's own
            unheld = await trio.to_thread.run_sync(search, self._project, self._omissions)
        with ExitStack() as held:
            view = View(self._setting, enclosure, self._files, held, job.scope.only_reads)
            view.build(unheld, job.command, background=job.background)
            env, withheld = environment(self._setting, view)
            in_the_home, began = _visible_in(enclosure.private_home), self._files.now()
            try:
                async with self._start(job, bubblewrap, enclosure, view, argv, env) as child:
                    await _follow(job, child)
                    if not (job.background or view.read_only):
                        self._files.ran_since(began)
            finally:
                with trio.CancelScope(shield=True):
                    await self._settle(job, view)
            self._report_strays(job, view, enclosure, in_the_home)
            self._explainer.explain(job, view, enclosure, withheld)

    @asynccontextmanager
    async def _start(
        self,
        job: Job,
        bubblewrap: Bubblewrap,
        enclosure: Enclosure,
        view: View,
        argv: list[str],
        env: dict[str, str],
    ) -> AsyncIterator[Child]:
        network, namespaces = self._setting.config().sandbox.network, enclosure.namespaces
        gate = enclosure.gate if network is None else None
        async with AsyncExitStack() as stack:
            if gate:
                env = env | await stack.enter_async_context(gate.visit(job))
                self._name_hosts(view, dict(gate.aliases))
            options = [*view.mounts.arguments(), "--chdir", self._project.start]
            descriptors = list(namespaces.descriptors) if namespaces else []
            if not view.read_only:
                descriptors.append(info := await stack.enter_async_context(outwaiting()))
                options += ["--info-fd", str(info)]
            spawning = bubblewrap.spawn(
                options if gate or network else [*options, "--unshare-net"],
                argv,
                env | {"PWD": self._project.start},
                joining=namespaces.joining(network=bool(gate)) if namespaces else (),
                descriptors=descriptors,
            )
            async with spawning as child:
                with job.every(SWEEP_SECONDS, partial(self._keep_watch, job, view, enclosure)):
                    yield child

    async def _enclosure(self, bubblewrap: Bubblewrap, workspace: Workspace | None) -> Enclosure:
        key = workspace.id if workspace else None
        async with self._opening:
            if key in self._enclosures and self._enclosures[key].is_broken:
                self._enclosures.pop(key).close()
            if key not in self._enclosures:
                enclosure = Enclosure(self._setting, workspace)
                with ExitStack() as on_failure:
                    on_failure.callback(enclosure.close)
                    await enclosure.open(bubblewrap)
                    on_failure.pop_all()
                self._enclosures[key] = enclosure
            return self._enclosures[key]

    def _name_hosts(self, view: View, aliases: dict[str, str]) -> None:
        if aliases and (hosts := view.mounts.follow("/etc/hosts")):
            lines = [f"{ip} {host}".encode() for host, ip in aliases.items()]
            for line in Path(hosts).read_bytes().splitlines():
                if aliases.keys().isdisjoint(os.fsdecode(line).split()[1:]):
                    lines.append(line)
            view.mounts.stand_in(hosts, self._project.scratch.file(b"\n".join([*lines, b""])))

    def _keep_watch(self, job: Job, view: View, enclosure: Enclosure) -> None:
        view.watch.sweep()
        for copy in view.configs:  # the user's own `git config` takes the mount away
            assert enclosure.namespaces
            enclosure.namespaces.link(str(copy.config))
        must_end = job.background and self._setting.approvals.read_only and not view.read_only
        if must_end and not job.stopping.cancel_called:
            job.refused.append("It was ended, as plan mode keeps the project read-only.")
            job.stopping.cancel()

    async def _settle(self, job: Job, view: View) -> None:
        """What must follow even a command that was stopped."""
        name = self._project.name
        if blocked := view.watch.finish():
            names = listed(name(str(path)) for path in blocked)
            job.thwart(f"Sandboxed commands may not write {names}: set aside as *.blocked.")
        for copy in view.configs:
            if copy.has_changed:
                draft, file = copy.folder.with_suffix(".draft"), name(str(copy.config))
                try:
                    if dropped := await trio.to_thread.run_sync(copy.carry_over, draft):
                        job.thwart(
                            f"The sandbox did not keep the change to {listed(dropped)} in {file}:"
                            " it keeps only settings known to run no program. unsandboxed=true asks"
                            " the user."
                        )
                except (OSError, Unavailable) as error:
                    job.thwart(f"The sandbox could not keep the changes to {file}: {error}.")
                draft.unlink(missing_ok=True)

    def _report_strays(self, job: Job, view: View, enclosure: Enclosure, before: _Listing) -> None:
        changed = _visible_in(enclosure.private_home) - before - self._reported
        self._reported |= changed  # or each command beside this one would be blamed too
        if strays := [name for name, _ in changed if not view.mounts.covers(f"{view.home}/{name}")]:
            job.thwart(
                f"{listed(f'~/{name}' for name in strays)} is not in the user's home folder, but in"
                f" the sandbox's own, {enclosure.private_home}. The user can add a folder with"
                " --add-dir."
            )

    def publish_servers(self) -> list[int]:
        """Let the user's browser reach background commands' servers now. Gives their ports."""
        gate = self._enclosures[None].gate if None in self._enclosures else None
        if gate is None:
            return []
        gate.refresh()
        return gate.published_ports

    def leave(self, workspace: Workspace) -> None:
        if workspace.id in self._enclosures:
            self._enclosures.pop(workspace.id).close()

    def close(self) -> None:
        while self._enclosures:
            self._enclosures.popitem()[1].close()


async def _follow(job: Job, child: Child) -> None:
    job.started.set()
    job.timer.deadline = trio.current_time() + job.seconds
    with job.timer:
        job.status = await child.follow(job.output.take)
    if job.status is None and child.has_exited:
        job.status = await child.follow(job.output.take)
    job.timed_out = job.status is None


def _visible_in(home: Path) -> _Listing:
    """What a person would have put there."""
    with suppress(OSError), os.scandir(home) as entries:
        visible = (e for e in entries if e.name[0] != "." and e.name not in _OF_A_TOOLCHAIN)
        return {(entry.name, entry.stat(follow_symlinks=False).st_ctime_ns) for entry in visible}
    return set()
