"""Starting one shell command for a project, in the sandbox or outside it, with no key in reach."""

import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from hashlib import sha256
from pathlib import Path

import trio

from nodwyn.config.schema import Config
from nodwyn.egress.redact import Redactor
from nodwyn.tools.project import Project
from nodwyn.tools.sandbox.bubblewrap import spawn_confined
from nodwyn.tools.sandbox.policy import project_view
from nodwyn.tools.shell.processes import Child, find_program, spawn, tethered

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


class Runner:
    def __init__(
        self,
        project: Project,
        cache_dir: Path,
        config: Callable[[], Config],
        redactor: Redactor,
    ) -> None:
        self._project = project
        self._home = cache_dir / "sandbox" / sha256(os.fsencode(project.root)).hexdigest()[:16]
        self._config = config
        self._redactor = redactor
        self._scratch: Path | None = None

    def scratch(self) -> Path:
        """The session's temporary folder: the sandbox's /tmp, and commands' output."""
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="nodwyn-")).resolve()
            self._project.outputs = str(self._scratch / "output")
        for name in ("", "tmp", "output"):  # each time, as the system may have cleaned them away
            (self._scratch / name).mkdir(0o700, exist_ok=True)
        return self._scratch

    @asynccontextmanager
    async def start(
        self, command: str, sandboxed: bool, blocked: list[Path]
    ) -> AsyncIterator[Child]:
        """Once the block has ended, `blocked` has each guarded path that was set aside."""
        root = self._project.root
        argv = [find_program("bash", root) or "/bin/sh", "-c", command]
        env = self._environment(sandboxed)
        if not sandboxed:
            async with spawn(tethered(argv), cwd=root, env=env) as child:
                yield child
            return
        settings = self._config().sandbox
        self._home.mkdir(0o700, parents=True, exist_ok=True)
        with project_view(self._project, settings, self.scratch(), self._home) as (mounts, watch):
            options = [*mounts, "--chdir", root]
            try:
                async with (
                    spawn_confined(
                        options, argv, env, project=root, network=settings.network is not False
                    ) as child,
                    trio.open_nursery() as watching,
                ):
                    watching.start_soon(watch.keep_sweeping)
                    yield child
                    watching.cancel_scope.cancel()
            finally:
                blocked += watch.finish()

    def _environment(self, sandboxed: bool) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not _KEY_NAME.search(name)
            and not (sandboxed and _OF_THE_HOST.fullmatch(name))
            and not self._redactor.spans(value)
        }
        return {**inherited, **_NOBODY_IS_TYPING, "PWD": self._project.root}

    async def aclose(self) -> None:
        if self._scratch:
            await trio.to_thread.run_sync(shutil.rmtree, self._scratch, True)
