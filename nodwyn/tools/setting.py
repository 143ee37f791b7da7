"""What all the tools of one session are built from."""

import os
from collections.abc import Callable, Mapping

import trio
from msgspec import Struct, field

from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config
from nodwyn.egress.door import Door
from nodwyn.journal.journal import Journal
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.project import Project


class ToolSetting(Struct):
    project: Project
    paths: Paths
    config: Callable[[], Config]
    door: Door
    approvals: Approvals
    journal: Journal
    nursery: trio.Nursery  # for what outlives a call: background commands and MCP servers
    # What commands start from: that of the client which opened the session, else this process's.
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    # Held for a write or a confirm, so that branches take turns.
    lock: trio.Lock = field(default_factory=trio.Lock)

    @property
    def session_id(self) -> str:
        return self.journal.id

    def clean(self, text: str) -> str:
        return self.door.redactor.clean(text)
