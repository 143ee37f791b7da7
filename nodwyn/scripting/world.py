"""Everything that a turn learns from outside passes through here.

A strategy's test and a rerun each give a session another World, and so run the real core with
no network and no effect on the project.
"""

import random
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import trio

from nodwyn.config.schema import Limits
from nodwyn.egress.door import Record
from nodwyn.log.events import Call, ToolSpec
from nodwyn.log.store import new_id
from nodwyn.models.exchange import exchange
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.request import Sending
from nodwyn.scripting.git_state import git_state
from nodwyn.scripting.observation import Observation
from nodwyn.scripting.sources import UserFiles, user_files
from nodwyn.services import Services
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.call import CallScope, Outcome
from nodwyn.tools.toolbox import Toolbox

T = TypeVar("T")


class World:
    lockstep = False  # whether branches wait for each other's primitives, so that no run differs

    def __init__(self, services: Services) -> None:
        self.services = services

    async def prepare(self) -> None:
        await self.services.door.prepare()

    def clean(self, text: str) -> str:
        return self.services.door.redactor.clean(text)

    def user_files(self, repo: Path, strategies: list[str]) -> UserFiles:
        return user_files(self.services.paths, repo, strategies)

    def announce_mode(self, approvals: Approvals) -> None:
        approvals.tell_model()

    def limits(self) -> Limits:
        return self.services.config().limits

    async def start_tools(
        self, toolbox: Toolbox, record: Record
    ) -> tuple[list[ToolSpec], list[str]]:
        """The tools that the core runs, and notices for the user."""
        notices = await toolbox.start(record)
        return toolbox.specs, notices

    async def observe(self, observation: Observation, for_real: Callable[[], Awaitable[T]]) -> T:
        return await for_real()

    async def reply(self, sending: Sending) -> Reply:
        """One attempt."""
        return await exchange(
            self.services.door,
            sending.request.shape,
            bytes(sending.body),
            sending.credential,
            sending.record,
            sending.on_live,
        )

    async def run_tool(
        self, toolbox: Toolbox, call: Call, scope: CallScope, branch: str
    ) -> Outcome:
        return await toolbox.run(call.name, call.args, scope)

    def stepped(self, steps: int) -> None:
        """The turn's own line has made this many calls, and is about to go on."""

    async def project_state(self, root: str, *, count_changes: bool) -> dict[str, Any] | None:
        state = await git_state(root, count_changes=count_changes)
        return {"date": time.strftime("%Y-%m-%d"), **state}

    def session_id(self) -> str:
        return new_id()

    def now(self) -> float:
        return time.time()

    async def seed(self) -> int:
        return random.getrandbits(53)

    async def sleep(self, seconds: float) -> None:
        await trio.sleep(seconds)
