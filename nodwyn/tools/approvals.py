"""Who may say yes to what. A strategy can have more asked, and never less.

Each check returns if the thing is allowed, and otherwise raises Declined.
"""

import os
from collections.abc import Awaitable, Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

import trio
from msgspec import Struct

from nodwyn.config.grants import Kind
from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config
from nodwyn.config.urls import DEFAULT_PORTS, join_host
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Answer, Confirm, ConfirmAnswer, Note
from nodwyn.text import well_formed
from nodwyn.tools.call import CallScope, Declined
from nodwyn.tools.permissions.coverage import coverage, exactly, family
from nodwyn.tools.permissions.granted import Granted
from nodwyn.tools.permissions.mode import SessionChoices
from nodwyn.tools.permissions.rules import Match, cover, match

Ask = Callable[[Confirm], Awaitable[ConfirmAnswer]]

_BY_YES = "--yes allows it."
_BY_A_PERSON = "Only a person can allow it, in the chat or the console; never --yes."
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Need(Struct):
    """A question, and what else can settle it."""

    confirm: Confirm
    way_out: str = _BY_YES  # for a run that nobody watches
    yes_answers: bool = True
    kind: Kind = "tool"
    covered: Sequence[str] = ()  # what "always" would grant


class _Yes(Struct, frozen=True):
    turn: int | None
    call_key: str | None
    command: str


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
        self._granted = Granted(paths, repo)
        self._declined_hosts: dict[str, str] = {}  # since the last command began, and the message
        self._confirmed: set[_Yes] = set()  # to a hook's question, and not yet used
        self._one_at_a_time = trio.Lock()

    async def command(
        self, text: str, scope: CallScope, *, why_unsandboxed: str | None, leaving: bool
    ) -> bool:
        """`why_unsandboxed` says why no command is sandboxed; `leaving`, that this one asks not
        to be. Gives whether it may have waited for a person."""
        self._declined_hosts.clear()
        yes = _Yes(self._journal.state.turn_start, scope.for_call or scope.call, text)
        was_confirmed = yes in self._confirmed
        self._confirmed.discard(yes)
        maybe_denied = self._check_denied(text, scope.ctx)
        asking = next((rule for rule in self.config().approvals.ask if match(text, rule)), None)
        confirm = Confirm("command", "Run this command?", text, ctx=scope.ctx, call=scope.call)
        need, is_outside = Need(confirm, kind="command"), bool(why_unsandboxed or leaving)
        if is_outside:
            self._check_confined("A command outside the sandbox", scope, leaving=leaving)

        if why_unsandboxed:
            confirm.text += f" It is not sandboxed: {why_unsandboxed}."
            way_out = "--yes with --no-sandbox allows it; `nodwyn doctor` checks the sandbox."
            need = Need(confirm, way_out, self.no_sandbox, "unsandboxed")
        elif leaving:
            confirm.text = "Run this command outside the sandbox?"
            need = Need(confirm, _BY_A_PERSON, yes_answers=False)
        elif was_confirmed and not maybe_denied:
            return False
        elif self.mode == "ask" and not asking:
            need.way_out = "--yes, --mode auto or a rule in [approvals] allow lets it run."
        elif why := await self._why_not_undoable(scope):
            confirm.text += f" It could not be undone, as there is no checkpoint: {why}."
        elif not (maybe_denied or asking):
            return False

        if maybe_denied:
            confirm.text += f" It may run `{maybe_denied}`, which [approvals] deny forbids."
            need = Need(confirm, "Write it out plainly, so that it can be read.", yes_answers=False)
        elif asking:
            confirm.text += f" [approvals] ask names `{asking}`."
        elif why_unsandboxed or not leaving:
            if need.yes_answers and (self.yes or self._is_allowed(text, need.kind)):
                return False
            need.covered = exactly(text) if is_outside else coverage(text)
        await self._settle(need)
        if is_outside:  # the mode may have changed while the question waited
            self._check_confined("A command outside the sandbox", scope, leaving=leaving)
        return True

    async def flagged(
        self,
        tool: str | None,
        detail: str,
        reason: str,
        ctx: int,
        call: str | None,
        key: str | None,
    ) -> None:
        """A hook asks about a call to `tool`, or else about the command `detail`. A person's yes
        spares one run of that command, in this turn and for the call `key`, a second question."""
        if not tool:
            self._check_denied(detail, ctx)
        topic, act = ("tool", f"Call {tool}") if tool else ("command", "Run this command")
        confirm = Confirm(topic, f"{act}? {reason}".strip(), detail, ctx=ctx, call=call)
        covered = exactly(f"{tool} {detail}" if tool else detail)
        if await self._settle(Need(confirm, kind="flagged", covered=covered)) and key and not tool:
            self._confirmed.add(_Yes(self._journal.state.turn_start, key, detail))

    def allows_host(self, host: str, port: int) -> bool:
        is_listed = any(
            fnmatchcase(_host_name(host), _host_name(glob)) and wanted in (None, port)
            for glob, wanted in self.config().sandbox.hosts
        )
        return is_listed or self.yes or self._granted.has("host", _address(host, port))

    async def host(self, host: str, port: int, ctx: int, command: str = "") -> None:
        """A program tries again and again, so a yes lasts for the session, and a no until the
        next command."""
        if self.allows_host(host, port):
            return
        address = _address(host, port)
        where = ", a service on this computer" if _host_name(host) == "localhost" else ""
        confirm = Confirm(
            "host", f"Let commands reach {address}{where}?", command, everywhere=True, ctx=ctx
        )
        way_out = f'--yes allows it, and so does [sandbox] hosts = ["{address}"].'
        async with self._one_at_a_time:
            if self.allows_host(host, port):  # by the answer to another connection
                return
            if address in self._declined_hosts:
                raise Declined(self._declined_hosts[address])
            try:
                answer = await self._put(Need(confirm, way_out, kind="host", covered=[address]))
            except Declined as error:
                self._declined_hosts[address] = str(error)
                raise
            if answer == "yes":
                self._granted.for_this_session.add(("host", address))

    def allows_secret_file(self, name: str) -> bool:
        """`name` is absolute, or relative to the project's root."""
        name, globs = self._from_root(name), self.config().sandbox.secrets
        spellings = (name, str(Path(self._granted.root, name)))
        is_listed = any(fnmatchcase(spelling, glob) for spelling in spellings for glob in globs)
        return is_listed or self._granted.has("secret", name)

    async def secret_file(self, name: str, ctx: int) -> None:
        if not self.allows_secret_file(name):
            name = self._from_root(name)
            confirm = Confirm(
                "read", f"Let the model read {name}, which may hold secrets?", ctx=ctx
            )
            way_out = f'[sandbox] secrets = ["{name}"] allows it; never --yes.'
            await self._settle(Need(confirm, way_out, False, "secret", [name]))

    def allows_variable(self, name: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in self.config().sandbox.env)

    async def mcp_tool(self, name: str, detail: str, scope: CallScope) -> None:
        """A server's own word that a tool only reads is no reason not to ask."""
        self._check_confined("An MCP tool", scope, leaving=True)
        text = f"Call {name}? MCP servers are not sandboxed."
        confirm = Confirm("tool", text, detail, ctx=scope.ctx, call=scope.call)
        await self._settle(Need(confirm, covered=[name]))
        self._check_confined("An MCP tool", scope, leaving=True)

    def check_writable(self, ctx: int = 0) -> None:
        if self.read_only:
            self._refuse_in_plan("A change", "write", ctx)

    async def guarded_write(self, name: str, why: str, diff: str, ctx: int) -> None:
        self.check_writable(ctx)
        confirm = Confirm("write", f"Write {name}, which {why}?", diff, ctx=ctx)
        await self.require(confirm, yes_answers=False)
        self.check_writable(ctx)

    async def require(self, confirm: Confirm, *, yes_answers: bool, way_out: str = "") -> None:
        """Any other question."""
        way_out = way_out or (_BY_YES if yes_answers else _BY_A_PERSON)
        covered = [confirm.always] if confirm.always else []
        await self._settle(Need(confirm, way_out, yes_answers, covered=covered))

    async def person_agrees(self, confirm: Confirm) -> bool:
        """False if nobody is there. Neither --yes nor a grant answers it."""
        return self.ask is not None and (await self.ask(confirm)).answer != "no"

    async def _why_not_undoable(self, scope: CallScope) -> str | None:
        is_harmless = self.read_only or scope.only_reads or scope.workspace
        return await self.why_no_checkpoint() if self.mode == "auto" and not is_harmless else None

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
        has, rules = self._granted.has, self.config().approvals.allow
        if kind == "command" and any(has(how, text.strip()) for how in (kind, "flagged")):
            return True
        return cover(text, rules, lambda part: has(kind, family(part) or ""))

    def _from_root(self, name: str) -> str:
        root = self._granted.root
        path = Path(os.path.normpath(Path(root, well_formed(name))))
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    async def _settle(self, need: Need) -> bool:
        """Whether a person had to be asked."""

        def is_granted() -> bool:
            return bool(need.covered) and all(self._granted.has(need.kind, w) for w in need.covered)

        if (self.yes and need.yes_answers) or is_granted():
            return False
        async with self._one_at_a_time:
            if is_granted():  # by the answer to another branch
                return False
            await self._put(need)
        return True

    async def _put(self, need: Need) -> Answer:
        confirm = need.confirm
        confirm.always = ", ".join(need.covered) or None
        if self.ask is None:
            why = f"nobody is there to ask: {confirm.text}"
            self._refuse(confirm.topic, why, need.way_out, confirm.ctx)
        said = await self.ask(confirm)
        if said.answer == "no" and said.reason:
            raise Declined(f"The user declined this, and said: {said.reason}")
        if said.answer == "no":
            raise Declined("The user declined this. Do not try to do it another way.")
        if said.answer != "yes" and need.covered:
            self._granted.add(need.kind, need.covered, said)
        return said.answer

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
