"""A session's interpreter: loading the strategy, replacing it, and fixing the prompt."""

from collections.abc import Callable
from pathlib import Path

import trio

from nodwyn.errors import NodwynError, UsageError
from nodwyn.interpreter.machine import Host, Interpreter
from nodwyn.interpreter.sources import Source, digest, each_file
from nodwyn.interpreter.values import Value
from nodwyn.journal.journal import Journal
from nodwyn.log.events import SessionPrompt, SessionStrategy, ToolSpec
from nodwyn.scripting.agent_tools import offered_tools
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.scripting.sources import from_logged, to_logged
from nodwyn.scripting.world import World
from nodwyn.tools.toolbox import Toolbox

PROMPT_BRANCH = "prompt"  # marks what a strategy observes as it writes the system prompt


class Strategy:
    def __init__(
        self, journal: Journal, world: World, toolbox: Toolbox, host: Callable[[str], Host]
    ) -> None:
        self.names: list[str] = []  # by --strategy: shipped names, and paths
        self.sources: list[Source] = []  # all that is loaded, the library first
        self.built_in: list[ToolSpec] = []  # the core's and MCP's tools
        self.specs: list[ToolSpec] = []  # those that are offered, the strategy's own included
        self.stale = True  # load again, changed or not
        self._journal = journal
        self._world = world
        self._toolbox = toolbox
        self._host = host
        self._interpreter: Interpreter | None = None
        self.files: list[Source] = []  # the user's, as loaded
        self._rejected: list[Source] | None = None
        self._notices: list[str] = []
        self.prompt_fixed = False
        self._fixing_prompt = trio.Lock()

    @property
    def interpreter(self) -> Interpreter:
        assert self._interpreter, "the strategy is loaded as the session opens"
        return self._interpreter

    async def reload(self) -> None:
        """If it raises, the strategy that was in force still is."""
        await self._load(self._read())

    async def refresh(self) -> None:
        """Before a turn: take up saved files, and replace an interpreter that was broken into."""
        journal = self._journal
        if self.interpreter.broken:
            self.stale = True
            journal.note("the interpreter was replaced, so definitions made by hand are gone")
        files = None
        try:
            files = self._read()
            if files != self._rejected:
                self._rejected = None
                if self.stale or files != self.files:
                    await self._load(files)
                    journal.note("the strategy was loaded again")
        except NodwynError as error:
            if error.kind == "log":
                raise
            self._rejected = files
            journal.note(f"the strategy has an error, so the old one stays in force: {error}")
        if self.stale:
            await self._load(self.files)

    async def fix_prompt(self) -> None:
        """Once for each load, and logged only if it changes the prompt."""
        if self.prompt_fixed:
            return
        async with self._fixing_prompt:
            if not self.prompt_fixed:
                await self._fix_prompt()
                self.prompt_fixed = True

    async def value_of(self, name: str, branch: str) -> Value | None:
        if not self.interpreter.defines(name):
            return None
        return await self.interpreter.call(name, [], self._host(branch))

    def close(self) -> None:
        if self._interpreter:
            self._interpreter.close()
            self._interpreter = None

    def _read(self) -> list[Source]:
        world = self._world
        found = world.user_files(Path(self._toolbox.project.start), self.names)
        for notice in found.notices:
            if notice not in self._notices:
                self._journal.note(notice)
        self._notices = found.notices
        return [from_logged(to_logged(source, world.clean)) for source in found.sources]

    async def _load(self, files: list[Source]) -> None:
        host, library = self._host("load"), self._world.services.library
        interpreter = await Interpreter.start(
            PRIMITIVES, library, host, lockstep=self._world.lockstep
        )
        try:
            for source in files:
                await interpreter.load(source, host)
            clashes = await interpreter.clashes(host) if files else []
            logged = [to_logged(source) for source in files]
            named = self.names if self.names[1:] else next(iter(self.names), None)
            self._journal.append(SessionStrategy(digest(library), logged, named))
            for clash in clashes:
                self._journal.note(self._world.clean(str(clash)))
        except BaseException:
            interpreter.close()
            raise
        self.close()
        self._interpreter, self.files = interpreter, files
        self.sources = [*library, *each_file(files)]
        self.stale = self.prompt_fixed = False
        self._toolbox.project.protected = {Path(file.name).resolve() for file in each_file(files)}

    async def _fix_prompt(self) -> None:
        journal = self._journal
        core, notices = await self._world.start_tools(self._toolbox, journal.append)
        for notice in notices:
            journal.note(notice)
        self.built_in = core  # before the strategy declares its own, which may wrap these
        self.specs = offered_tools(core, await self.value_of("agent-tool-specs", "tools") or [])
        # The library adds the project's instructions; a strategy without it has only its own.
        whole = "full-system-prompt"
        name = whole if self.interpreter.defines(whole) else "system-prompt"
        system = await self.value_of(name, PROMPT_BRANCH) or ""
        if not isinstance(system, str):
            raise UsageError(f"{name} must be a string, or a procedure that returns one")
        prompt = SessionPrompt(self._world.clean(system), self.specs)
        old = journal.conversation.prompt
        if old is None or (old.event.system, old.event.tools) != (prompt.system, prompt.tools):
            journal.append(prompt)
