"""Who may say yes to what. A strategy can have more asked, and never less.

Each `async` method returns if the thing is allowed, and otherwise raises Declined.
"""

import os
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePath
from typing import NoReturn

import trio

from nodwyn.config.grants import Grant, Grants, Kind
from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config
from nodwyn.config.urls import DEFAULT_PORTS, join_host
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Answer, Confirm, ConfirmAnswer, Note
from nodwyn.text import well_formed
from nodwyn.tools.call import CallScope, Declined
from nodwyn.tools.permissions.coverage import coverage, exactly, family
from nodwyn.tools.permissions.mode import SessionChoices
from nodwyn.tools.permissions.rules import Match, cover, match
from nodwyn.tools.project import project_root

Ask = Callable[[Confirm], Awaitable[Answer]]

_BY_YES = "--yes allows it."
_BY_A_PERSON = "Only a person can allow it, in the chat or the console; never --yes."
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")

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


async def _no_checkpoints() -> str | None:
    return "this session takes none"


class Approvals(SessionChoices):
    """`ask`, `yes` and `no_sandbox` may change between turns."""

    def __init__(
        self, journal: Journal, paths: Paths, config: Callable[[], Config], repo: Path
    ) -> None:
        super().__init__(journal, config)
        self.ask: Ask | None = None
        self.yes = self.no_sandbox = False
        self.why_no_checkpoint: Callable[[], Awaitable[str | None]] = _no_checkpoints
        self._start = repo
        self._grants = Grants(paths)
        self._for_this_session: set[tuple[Kind, str]] = set()
        self._declined_hosts: dict[str, str] = {}  # since the last command began, and the message
        self._just_confirmed: dict[str | None, str] = {}  # commands, by their call's id
        self._one_at_a_time = trio.Lock()

    async def command(
        self, text: str, scope: CallScope, *, why_unsandboxed: str | None, leaving: bool
    ) -> None:
        """`why_unsandboxed` says why no command is sandboxed; `leaving`, that this one asks not
        to be."""
        self._declined_hosts.clear()
        was_confirmed = self._just_confirmed.pop(scope.call, None) == text
        doubt = self._check_denied(text, scope.ctx)
        rules = self.config().approvals
        asking = next((rule for rule in rules.ask if match(text, rule)), None)
        question = Confirm("command", "Run this command?", text, ctx=scope.ctx, call=scope.call)
        by_yes, way_out, grants = True, _BY_YES, coverage
        if why_unsandboxed or leaving:
            self._check_confined("A command outside the sandbox", scope, leaving=leaving)
        if why_unsandboxed:
            question.text += f" It is not sandboxed: {why_unsandboxed}."
            by_yes, grants = self.no_sandbox, exactly
            way_out = "--yes with --no-sandbox allows it; `nodwyn doctor` checks the sandbox."
        elif leaving:
            question.text = "Run this command outside the sandbox?"
            by_yes, way_out = False, _BY_A_PERSON
        elif was_confirmed and not doubt:
            return
        elif self.mode == "ask":
            way_out = "--yes, --mode auto or a rule in [approvals] allow lets it run."
        elif (
            self.mode == "auto" and not scope.workspace and (why := await self.why_no_checkpoint())
        ):
            question.text += f" It could not be undone, as there is no checkpoint: {why}."
        elif not (doubt or asking):
            return

        kind: Kind = "unsandboxed" if why_unsandboxed else "command"
        covered = []
        if doubt:
            question.text += f" It may run `{doubt}`, which [approvals] deny forbids."
            by_yes, way_out = (
                False,
                "Write it out without variables or wrappers, so it can be read.",
            )
        elif asking:
            question.text += f" [approvals] ask names `{asking}`."
            way_out = _BY_YES if by_yes else way_out
        elif why_unsandboxed or not leaving:
            if by_yes and (self.yes or self._is_allowed(text, kind)):
                return
            covered = grants(text)
        await self._require(question, way_out, by_yes, kind, covered)
        if why_unsandboxed or leaving:  # the mode may have changed while the question waited
            self._check_confined("A command outside the sandbox", scope, leaving=leaving)

    async def flagged(
        self, tool: str | None, detail: str, reason: str, ctx: int, call: str | None
    ) -> None:
        """A hook asks about a call to `tool`, or else about the command `detail`. A person's yes
        spares that command a second question."""
        if not tool:
            self._check_denied(detail, ctx)
        topic, act = ("tool", f"Call {tool}") if tool else ("command", "Run this command")
        question = Confirm(topic, f"{act}? {reason}".strip(), detail, ctx=ctx, call=call)
        covered = exactly(f"{tool} {detail}" if tool else detail)
        if await self._require(question, _BY_YES, True, "flagged", covered) and not tool:
            self._just_confirmed[call] = detail

    def allows_host(self, host: str, port: int) -> bool:
        is_listed = any(
            fnmatchcase(_host_name(host), _host_name(glob)) and wanted in (None, port)
            for glob, wanted in self.config().sandbox.hosts
        )
        return is_listed or self.yes or self._has("host", _address(host, port))

    async def host(self, host: str, port: int, ctx: int) -> None:
        """A program tries again and again, so a yes lasts for the session, and a no until the
        next command."""
        if self.allows_host(host, port):
            return
        address = _address(host, port)
        where = ", a service on this computer" if _host_name(host) == "localhost" else ""
        question = Confirm("host", f"Let commands reach {address}{where}?", ctx=ctx)
        question.always, question.everywhere = address, True
        way_out = f'--yes allows it, and so does [sandbox] hosts = ["{address}"].'
        async with self._one_at_a_time:
            if address not in self._declined_hosts and not self.allows_host(host, port):
                try:
                    await self._put(question, way_out, "host", [address])
                    self._for_this_session.add(("host", address))
                except Declined as error:
                    self._declined_hosts[address] = str(error)
            if address in self._declined_hosts:
                raise Declined(self._declined_hosts[address])

    def allows_secret_file(self, name: str) -> bool:
        """`name` is absolute, or relative to the folder in which the session started."""
        name, globs = self._from_root(name), self.config().sandbox.secrets
        spellings = (name, str(Path(self._root, name)))
        is_listed = any(fnmatchcase(spelling, glob) for spelling in spellings for glob in globs)
        return is_listed or self._has("secret", name)

    async def secret_file(self, name: str, ctx: int) -> None:
        if not self.allows_secret_file(name):
            name = self._from_root(name)
            text = f"Let the model read {name}, which may hold secrets?"
            way_out = f'[sandbox] secrets = ["{name}"] allows it; never --yes.'
            await self._require(Confirm("read", text, ctx=ctx), way_out, False, "secret", [name])

    def allows_variable(self, name: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in self.config().sandbox.env)

    async def mcp_tool(self, name: str, detail: str, scope: CallScope) -> None:
        """A server's own word that a tool only reads is no reason not to ask."""
        self._check_confined("An MCP tool", scope, leaving=True)
        text = f"Call {name}? MCP servers are not sandboxed."
        question = Confirm("tool", text, detail, ctx=scope.ctx, call=scope.call)
        await self._require(question, _BY_YES, True, "tool", [name])
        self._check_confined("An MCP tool", scope, leaving=True)

    def check_writable(self, ctx: int = 0) -> None:
        if self.read_only:
            self._refuse_in_plan("A change", "write", ctx)

    async def guarded_write(self, name: str, why: str, diff: str, ctx: int) -> None:
        self.check_writable(ctx)
        question = Confirm("write", f"Write {name}, which {why}?", diff, ctx=ctx)
        await self._require(question, _BY_A_PERSON, False)
        self.check_writable(ctx)

    async def require(self, confirm: Confirm, *, yes_answers: bool, way_out: str = "") -> None:
        way_out = way_out or (_BY_YES if yes_answers else _BY_A_PERSON)
        covered = [confirm.always] if confirm.always else []
        kind: Kind = "unsandboxed" if "It is not sandboxed" in confirm.text else "tool"
        await self._require(confirm, way_out, yes_answers, kind, covered)

    require_reading = secret_file

    def _check_denied(self, text: str, ctx: int) -> str | None:
        """Gives a deny rule that the command may match, if that cannot be told."""
        found = {rule: match(text, rule) for rule in self.config().approvals.deny}
        for rule in found:
            if found[rule] == Match.YES:
                why = f"[approvals] deny in the user's config forbids `{rule}`."
                self._refuse("command", why, "Do not try to do it another way.", ctx)
        return next((rule for rule in found if found[rule]), None)

    def _check_confined(self, what: str, scope: CallScope, *, leaving: bool) -> None:
        if self.read_only:
            self._refuse_in_plan(what, "tool", scope.ctx)
        if scope.workspace and leaving:
            raise Declined(f"{what} is refused in a workspace: it would act on the real project.")

    def _is_allowed(self, text: str, kind: Kind) -> bool:
        """Whether a rule or a grant covers each part of a command line."""
        if kind == "command" and any(self._has(how, text.strip()) for how in (kind, "flagged")):
            return True
        rules = self.config().approvals.allow
        return cover(text, rules, lambda part: self._has(kind, family(part) or ""))

    def _has(self, kind: Kind, what: str) -> bool:
        return (kind, what) in self._for_this_session or self._grants.has(self._grant(kind, what))

    def _grant(self, kind: Kind, what: str) -> Grant:
        """The same words do something else in another folder, so such a grant names its own."""
        is_one_command = kind in ("command", "unsandboxed", "flagged") and not what.endswith(" ...")
        return Grant(kind, what, str(self._start) if is_one_command else self._root)

    @cached_property
    def _root(self) -> str:
        return project_root(str(self._start))

    def _from_root(self, name: str) -> str:
        path = Path(os.path.normpath(self._start / well_formed(name)))
        return str(path.relative_to(self._root) if path.is_relative_to(self._root) else path)

    async def _require(
        self,
        question: Confirm,
        way_out: str,
        by_yes: bool,
        kind: Kind = "tool",
        covered: Sequence[str] = (),
    ) -> bool:
        """Whether a person was asked. `covered` is what "always" would grant."""

        def is_granted() -> bool:
            return bool(covered) and all(self._has(kind, what) for what in covered)

        if (self.yes and by_yes) or is_granted():
            return False
        async with self._one_at_a_time:
            if is_granted():  # by the answer to another branch
                return False
            question.always = ", ".join(covered) or None
            await self._put(question, way_out, kind, covered)
        return True

    async def _put(
        self, question: Confirm, way_out: str, kind: Kind, covered: Sequence[str]
    ) -> None:
        if self.ask is None:
            self._refuse(
                question.topic, f"nobody is there to ask: {question.text}", way_out, question.ctx
            )
        answer = await self.ask(question)
        since = self._journal.events[question.seq :]
        answers = (e for e in since if isinstance(e, ConfirmAnswer) and e.confirm == question.seq)
        logged = next(answers, ConfirmAnswer(question.seq, answer))
        if logged.reason:
            raise Declined(f"The user declined this, and said: {logged.reason}")
        if answer == "no":
            raise Declined("The user declined this. Do not try to do it another way.")
        if answer != "yes" and logged.by == "invite":  # a guest's word does not outlast the session
            self._for_this_session.update((kind, what) for what in covered)
        elif answer == "everywhere":
            self._grants.add([Grant(kind, what, None) for what in covered])
        elif answer == "always" and covered:
            self._grants.add([self._grant(kind, what) for what in covered])

    def _refuse_in_plan(self, what: str, topic: str, ctx: int) -> NoReturn:
        why = f"this is plan mode, which keeps the project read-only. {what} must wait."
        self._refuse(topic, why, "The user can change the mode, as with --mode auto.", ctx)

    def _refuse(self, topic: str, why: str, way_out: str, ctx: int) -> NoReturn:
        """With nobody watching, the user is left a note as well."""
        text = f"Declined, as {why} {way_out}"
        if self.ask is None:
            self._journal.append(Note(text, {"refused": topic, "way_out": way_out}, ctx=ctx))
        raise Declined(text)


def _host_name(host: str) -> str:
    return "localhost" if host.lower() in _THIS_MACHINE else host.lower().removesuffix(".")


def _address(host: str, port: int) -> str:
    """The web's two ports count as one."""
    name = _host_name(host)
    return join_host(name, None if port in DEFAULT_PORTS.values() and name != "localhost" else port)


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
