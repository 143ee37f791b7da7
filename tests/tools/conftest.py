import json

import pytest
import trio

from nodwyn.config.load import LiveConfig
from nodwyn.egress.door import Door
from nodwyn.journal.journal import Journal
from nodwyn.log.events import ConfirmAnswer
from nodwyn.log.store import Blobs, blobs_dir
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.call import CallScope
from nodwyn.tools.project import Project
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.toolbox import Toolbox
from tests.support.needs import lacking


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


async def until(condition):
    with trio.fail_after(30):
        while not condition():
            await trio.sleep(0.02)


class Bench:
    """A real toolbox, with a person who gives `answer` to every question."""

    def __init__(self, root, paths, nursery):
        self.root, self.paths = root, paths
        self.asked, self.checks, self.syncs, self.answer = [], [], [], "yes"
        live = LiveConfig(paths)
        self.journal = Journal("session", None, Blobs(blobs_dir(paths.sessions_dir, "session")))
        self.approvals = Approvals(self.journal, paths, live, root)
        self.approvals.ask, config = self._ask, self.approvals.config
        self.door = Door(paths, live)
        project = Project(root, paths.own_folders, config)
        self.box = Toolbox(
            ToolSetting(project, paths, config, self.door, self.approvals, self.journal, nursery)
        )

    async def _ask(self, confirm):
        self.asked.append(confirm)
        await trio.lowlevel.checkpoint()
        return ConfirmAnswer(confirm.seq, self.answer)

    def unattended(self, *, yes=False, no_sandbox=False):
        self.approvals.ask, self.approvals.yes, self.approvals.no_sandbox = None, yes, no_sandbox

    def use(self, max_bytes=8000):
        async def before_effect():
            self.syncs.append(1)

        return CallScope(max_bytes, 0, before_effect, self.checks.append)

    async def __call__(self, name, max_bytes=8000, **args):
        outcome = await self.box.run(name, json.dumps(args), self.use(max_bytes))
        assert len(outcome.text.encode()) <= max_bytes
        assert "failed unexpectedly" not in outcome.text
        return outcome

    async def sh(self, command, **args):
        return await self("shell-exec", command=command, **args)

    def put(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path


@pytest.fixture
async def open_tools(home, project, nursery):
    benches = []

    def make(root=project, paths=home):
        benches.append(Bench(root, paths, nursery))
        return benches[-1]

    try:
        yield make
    finally:
        with trio.CancelScope(shield=True):
            for bench in benches:
                await bench.box.aclose()
                await bench.door.aclose()


@pytest.fixture
async def tools(open_tools):
    return open_tools()


@pytest.fixture(params=["as it comes", "as if it may write"])
def either_view(request, monkeypatch):
    """A command that only reads has another view, so what one sees is tested in both."""
    if request.param == "as if it may write":
        monkeypatch.setattr("nodwyn.tools.shell.tool.only_reads", lambda _: False)


@pytest.fixture
async def bubblewrap():
    from nodwyn.tools.sandbox.bubblewrap import probe

    if why := await probe():
        lacking(f"bubblewrap: {why}")
