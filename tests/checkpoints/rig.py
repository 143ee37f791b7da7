"""A session's real tools and log, with no model and no interpreter, so that a case is cheap."""

import contextlib
import json
import os
import stat
import subprocess

import trio

from nodwyn.checkpoints.undo import take_back
from nodwyn.config.load import LiveConfig
from nodwyn.egress.door import Door
from nodwyn.journal import closing
from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.log.store import Blobs, blobs_dir, log_path
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.call import CallScope
from nodwyn.tools.project import Project
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.toolbox import Toolbox

GIT = "git -c user.name=u -c user.email=u@example.com -c init.defaultBranch=main -c gc.auto=0"


def shell(folder, command):
    """What the user runs."""
    done = subprocess.run(
        ["sh", "-ec", command.replace("GIT", GIT)], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def state(folder):
    """Every name below the folder, with its type, mode and bytes."""
    found, waiting = {}, [""]
    while waiting:
        above = waiting.pop()
        for entry in os.scandir(folder / above):
            name, mode = above + entry.name, entry.stat(follow_symlinks=False).st_mode
            if stat.S_ISDIR(mode):
                found[name] = (oct(mode), None)
                waiting.append(f"{name}/")
            elif stat.S_ISLNK(mode):
                found[name] = ("link", (folder / name).readlink())
            else:
                found[name] = (oct(mode), (folder / name).read_bytes())
    return found


class Rig:
    def __init__(self, paths, root, nursery, session_id, sandboxed):
        self.root, self.paths, self.asked = root, paths, []
        log = log_path(paths.sessions_dir, session_id)
        self.journal = Journal(session_id, log, Blobs(blobs_dir(paths.sessions_dir, session_id)))
        if log.exists():
            self.journal.reopen()
            closing.recover(self.journal)
        else:
            self.journal.append(ev.SessionStart(ev.FORMAT, session_id, str(root)))
            self.journal.keep()
        live = LiveConfig(paths)
        self.approvals = Approvals(self.journal, paths, live, root)
        self.approvals.ask, self.approvals.no_sandbox = self._ask, not sandboxed
        config = self.approvals.config
        project = Project(root, paths.own_folders, config)
        self.box = Toolbox(
            ToolSetting(
                project, paths, config, Door(paths, live), self.approvals, self.journal, nursery
            )
        )

    async def _ask(self, confirm):
        self.asked.append(confirm)
        return ev.ConfirmAnswer(confirm.seq, "yes")

    @property
    def store(self):
        return self.box.checkpoints.recorder.place.store

    @contextlib.contextmanager
    def turn(self, text="go"):
        self.journal.append(ev.UserMsg(text))
        yield
        closing.end_turn(self.journal, ev.TurnEnd("done"))

    async def call(self, name, **args):
        async def announce():
            self.journal.sync()

        scope = CallScope(8000, 0, announce, self.journal.append, by_strategy=True)
        outcome = await self.box.run(name, json.dumps(args), scope)
        assert "failed unexpectedly" not in outcome.text, outcome.text
        return outcome

    async def sh(self, command, **args):
        return await self.call("shell-exec", command=command.replace("GIT", GIT), **args)

    async def turn_of(self, command):
        with self.turn(command):
            return await self.sh(command)

    async def undo(self, action="undo", **options):
        return await take_back(self.box.checkpoints.recorder, action, **options)

    async def redo(self):
        return await self.undo("redo")


@contextlib.asynccontextmanager
async def open_rig(paths, root, session_id="one", *, sandboxed=True):
    async with trio.open_nursery() as nursery:
        rig = Rig(paths, root, nursery, session_id, sandboxed)
        try:
            yield rig
        finally:
            await rig.box.aclose()
            rig.journal.close()
            nursery.cancel_scope.cancel()
