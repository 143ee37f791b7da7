"""The parts of one session, as its turns and primitives reach them."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from nodwyn.journal.confirms import Confirms
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Shape
from nodwyn.log.index import Summary, each_session
from nodwyn.models.choice import Models
from nodwyn.scripting.world import World
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.toolbox import Toolbox


class Parts:
    def __init__(self, world: World, journal: Journal, repo: Path) -> None:
        services = self.services = world.services
        self.world = world
        self.journal = journal
        self.repo = repo
        self.models = Models(services, journal)
        self.confirms = Confirms(journal)
        self.approvals = Approvals(None)
        self.toolbox = Toolbox(
            repo,
            services.paths,
            services.config,
            services.door,
            self.approvals,
            journal.id,
            services.nursery,
        )
        # By provider and settings, so that a key which a server refused stays dropped.
        self.shapes: dict[bytes, Shape] = {}

    def other_sessions(self, most: int) -> Iterator[Summary]:
        """This project's latest that have a message, newest first."""
        found = each_session(self.services.paths.sessions_dir, self.repo)
        return islice((one for one in found if one.title and one.id != self.journal.id), most)
