"""Who may say yes to what. Strategies cannot reach this, so they can never allow more."""

import re
import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePath

from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Answer, Confirm
from nodwyn.text import well_formed
from nodwyn.tools.call import Declined

Ask = Callable[[Confirm], Awaitable[Answer]]

# Words and quoted strings in which the shell chains, substitutes and redirects nothing.
_SIMPLE = re.compile(r"""(?:[^;&|<>()$`\\'"\n\r#]|'[^']*'|"[^"$`\\]*")*+""")
_NAME = re.compile(r"\w[\w./:-]*")
_RUNS_ITS_ARGUMENTS = re.compile(
    r"(ba|da|z|k|fi)?sh|env|sudo|doas|su|xargs|find|eval|exec|command|builtin|source|\.|time"
    r"|timeout|nice|nohup|setsid|watch|ssh|g?awk|sed|rm|dd|.*=.*"
)
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|npm|npx|pnpm|yarn|bunx?|deno|cargo|go|uvx?|pip3?|poetry|docker|podman|kubectl|make"
    r"|just|dotnet|mvn|gradle|bundle|apt|apt-get|brew|python[\d.]*|node|ruby|perl|php"
)
_LEADS_TO_A_NAME = ("-m", "run", "exec")


class Approvals:
    """`ask`, `yes` and `no_sandbox` may change between turns. "Always" lasts for the session."""

    def __init__(
        self, journal: Journal, paths: Paths, config: Callable[[], Config], repo: Path
    ) -> None:
        self.ask: Ask | None = None
        self.yes = self.no_sandbox = False
        self.config = config
        self._always: set[tuple[str, str, str | None]] = set()

    async def require(self, confirm: Confirm, *, yes_answers: bool, way_out: str = "") -> None:
        """Return if allowed, else raise Declined. `way_out` is for a run that nobody watches."""
        # The question is part of the key: "always" in the sandbox says nothing about outside it.
        grant = (confirm.topic, confirm.text, confirm.always)
        if (self.yes and yes_answers) or grant in self._always:
            return
        if self.ask is None:
            way_out = way_out or (
                "The user can allow it with --yes."
                if yes_answers
                else "Only a person can allow it, never --yes."
            )
            raise Declined(f"Declined, as nobody is there to ask: {confirm.text} {way_out}")
        answer = await self.ask(confirm)
        if answer == "no":
            raise Declined("The user declined this. Do not try to do it another way.")
        if answer == "always" and confirm.always:
            self._always.add(grant)

    async def require_reading(self, name: str, ctx: int) -> None:
        name = well_formed(name)
        confirm = Confirm("read", f"Let the model read {name}, which may hold secrets?", ctx=ctx)
        confirm.always = name
        await self.require(confirm, yes_answers=False)


def command_prefix(command: str) -> str | None:
    """What "always" would cover: a program, its subcommand, or just this command, or nothing."""
    command = command.strip()
    if not _SIMPLE.fullmatch(command) or not (words := shlex.split(command)):
        return None
    program = PurePath(words[0]).name
    if "=" in words[0] or not program or _RUNS_ITS_ARGUMENTS.fullmatch(program):
        return command
    if not _HAS_SUBCOMMANDS.fullmatch(program):
        return shlex.quote(words[0])
    length = 3 if len(words) > 2 and words[1] in _LEADS_TO_A_NAME else 2
    last = words[:length][-1]
    if len(words) < length or not _NAME.fullmatch(last) or _RUNS_ITS_ARGUMENTS.fullmatch(last):
        return command
    return shlex.join(words[:length])
