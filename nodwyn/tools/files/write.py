"""fs-write and fs-edit: check, ask where that is needed, keep the old content, then replace it."""

import os

import trio
from msgspec import Struct

from nodwyn.egress.redact import Redactor
from nodwyn.log.events import Confirm
from nodwyn.text import clip
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.files.document import Document
from nodwyn.tools.files.excerpts import encode, require_text, shown
from nodwyn.tools.files.undo import UndoJournal
from nodwyn.tools.project import Project, Stamp, stamp
from nodwyn.tools.specs import Edit, Write

MAX_FILE_BYTES = 32 * 1024 * 1024
MAX_DIFF_BYTES = 64 * 1024


class Plan(Struct):
    found: Stamp | None  # None: there is no such file yet
    old: bytes | None
    new: bytes
    secrets: list[bytes]
    diff: str
    summary: str


class Writer:
    def __init__(
        self,
        project: Project,
        redactor: Redactor,
        approvals: Approvals,
        journal: UndoJournal,
        seen: dict[tuple[int, str], Stamp],
    ) -> None:
        self._project = project
        self._redactor = redactor
        self._approvals = approvals
        self._journal = journal
        self._seen = seen  # each file as each agent last knew it
        self._written: set[str] = set()  # in this turn

    def begin_turn(self) -> None:
        self._written.clear()
        self._journal.begin_turn()

    async def write(self, path: str, call: Write | Edit, scope: CallScope) -> Outcome:
        """The caller holds the lock."""
        name = self._project.name(path)
        if call.path.endswith("/"):
            raise ToolError(f"{call.path} names a folder. Writing a file makes its folders.")
        known = self._seen.get((scope.agent, path))
        try:
            plan = await trio.to_thread.run_sync(self._plan, path, call, abandon_on_cancel=True)
        except ToolError:
            await self._before_telling(path, call, scope)
            raise
        if plan.new == plan.old:
            await self._before_telling(path, call, scope)
            return Outcome(plan.summary)
        if isinstance(call, Write) and plan.found and plan.found != known:
            if known:
                raise ToolError(f"{name} has changed since you read it. Read it again first.")
            if scope.agent and path in self._written:
                raise ToolError(f"Another agent has just written {name}. Read it first.")
        if why := self._project.why_guarded(path, call.path):
            question = f"Write {shown(name)}, which {why}?"
            confirm = Confirm("write", self._redactor.redact(question), plan.diff, ctx=scope.ctx)
            await self._approvals.require(confirm, yes_answers=False)
        await scope.before_effect()
        written = await trio.to_thread.run_sync(self._commit, path, plan)
        self._written.add(path)
        # An edit shows an agent nothing of what others changed, so it does not catch it up.
        if isinstance(call, Write) or known in (None, plan.found):
            self._seen[scope.agent, path] = written
        return Outcome(plan.summary, diff=clip(plan.diff, MAX_DIFF_BYTES))

    async def _before_telling(self, path: str, call: Write | Edit, scope: CallScope) -> None:
        """Why a change to a secrets file came to nothing says something of what is in it."""
        if self._project.is_secret(path, call.path) and os.path.lexists(path):
            await self._approvals.require_reading(self._project.name(path), scope.ctx)

    def _plan(self, path: str, call: Write | Edit) -> Plan:
        name = self._project.name(path)
        try:
            with self._project.open(path) as (file, status):
                if status.st_size > MAX_FILE_BYTES:
                    raise ToolError(
                        f"{name} has {status.st_size:,} bytes, and file tools change files of up"
                        f" to {MAX_FILE_BYTES:,}. Use a command."
                    )
                found, old = stamp(status), os.pread(file, status.st_size, 0)
        except FileNotFoundError:
            if isinstance(call, Edit):
                raise self._project.missing(path) from None
            found, old = None, None
        if old is not None:
            require_text(old, name, len(old))
            if not os.access(path, os.W_OK):
                raise ToolError(f"{name} is read-only.")
        document = Document(old or b"", self._redactor)
        if isinstance(call, Edit):
            hunks, rows = document.replace(call.old, call.new, bool(call.all))
            line = document.line_number(rows[0])
            where = f"in {len(rows)} places" if rows[1:] else f"at line {line}"
            new, summary = document.apply(hunks), f"Edited {name} {where}."
        else:
            hunks = document.rewrite(call.content)
            new = document.apply(hunks)
            summary = f"{'Wrote' if found else 'Created'} {name} ({len(new):,} bytes)."
        if new == old:
            summary = f"{name} already has this content."
        if old and b"\r\n" in old and b"\r\n" in new and isinstance(call, Write):
            summary += " It keeps its CRLF line endings; only a command can change them."
        diff = self._redactor.redact(document.diff(shown(name), hunks))
        return Plan(found, old, new, list(map(encode, document.secrets)), diff, summary)

    def _commit(self, path: str, plan: Plan) -> Stamp:
        try:
            now = stamp(os.lstat(path))
        except FileNotFoundError:
            now = None
        if now != plan.found:
            name = self._project.name(path)
            raise ToolError(f"{name} changed meanwhile, so nothing was written. Read it again.")
        with self._journal.keeping(path, plan.old, plan.new, plan.secrets):
            return self._project.replace(path, plan.new)
