"""Build the parts of one session, and hand each primitive those that it asks for."""

from pathlib import Path

from msgspec.structs import replace

from nodwyn.config.schema import Config, McpServer
from nodwyn.journal.confirms import Confirms
from nodwyn.journal.journal import Journal
from nodwyn.models.choice import ModelChoice
from nodwyn.models.request import Requester
from nodwyn.scripting.branch import Branch, Job
from nodwyn.scripting.history import History
from nodwyn.scripting.host import BranchHost
from nodwyn.scripting.images import Images
from nodwyn.scripting.primitives import table  # noqa: F401 - declares the primitives
from nodwyn.scripting.strategy import Strategy
from nodwyn.scripting.world import World
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.project import Project
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.toolbox import Toolbox


class Resources:
    def __init__(self, world: World, journal: Journal, repo: Path) -> None:
        services = self.services = world.services
        paths, config, door = services.paths, services.config, services.door
        self.world = world
        self.journal = journal
        self.repo = repo
        self.client_mcp: dict[str, McpServer] = {}
        self.requester = Requester(journal, world)
        self.confirms = Confirms(journal)
        self.approvals = Approvals(journal, paths, config, repo)
        self.models = ModelChoice(config, door, services.catalog, journal, self.approvals.require)
        self.project = Project(repo, paths.own_folders, self.approvals.config)
        self.tool_setting = ToolSetting(
            self.project,
            paths,
            self._tool_config,
            door,
            self.approvals,
            journal,
            services.nursery,
        )
        self.toolbox = Toolbox(self.tool_setting)
        self.strategy = Strategy(journal, world, self.toolbox, lambda path: self.host(Job(), path))
        self.images = Images(journal, self.models, self.approvals)
        self.history = History(paths.sessions_dir, repo, journal)
        # A primitive can ask for any part above by its type.
        self._by_type = {type(part): part for part in vars(self).values()} | {World: world}

    def _tool_config(self) -> Config:
        config = self.approvals.config()
        return replace(config, mcp=self.client_mcp | config.mcp) if self.client_mcp else config

    def host(self, job: Job, path: str = "") -> BranchHost:
        return BranchHost(Branch(self.journal, self.world, job, path), self.world, self._by_type)
