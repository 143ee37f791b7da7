"""fs-write and fs-edit: work out the change, ask if that is needed, and make it under a lock."""

import math
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import trio
from msgspec import Struct

from nodwyn.checkpoints.rewrite import rewrite
from nodwyn.config.files import locked
from nodwyn.log.events import FileSeen
from nodwyn.tools.call import CallScope, Outcome, ToolError
from nodwyn.tools.files.editing.document import Document
from nodwyn.tools.files.encoding import require_text, shown
from nodwyn.tools.files.places import Place
from nodwyn.tools.files.seen import MAX_WHOLE_BYTES, Present, Sightings, digest_of
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.specs import Edit, Write

# Limit on a file that fs-edit changes: the call fails.
MAX_FILE_BYTES = 32 * 2**20
# Limit on the diff of an fs-write or fs-edit that is kept for the screens: the rest is left out.
MAX_DIFF_BYTES = 64 * 1024

# pnpm and uv hard-link these folders' files to a store that all the user's projects share.
_PACKAGE_FOLDERS = {"node_modules", "site-packages"}


class Plan(Struct):
    found: str | None  # the file's digest; None: there is no such file yet
    new: bytes | None  # None: nothing would change
    outcome: Outcome


class Writer:
    """One call."""

    def __init__(
        self,
        setting: ToolSetting,
        sightings: Sightings,
        place: Place,
        call: Write | Edit,
        scope: CallScope,
        guard: str | None,
    ) -> None:
        self._setting = setting
        self._redactor = setting.door.redactor
        self._sightings = sightings
        self._place = place
        self._call = call
        self._scope = scope
        self._guard = guard  # why only a person may allow this write, if that is so
        self._keeps_links = _PACKAGE_FOLDERS.isdisjoint(place.path.split("/"))

    async def plan(self) -> Plan:
        if self._call.path.endswith("/"):
            raise ToolError(f"{self._call.path} names a folder. Writing a file makes its folders.")
        return await trio.to_thread.run_sync(self._plan, abandon_on_cancel=True)

    async def carry_out(self, plan: Plan) -> Outcome:
        place, scope = self._place, self._scope
        if self._guard:
            name, diff = self._redactor.redact(shown(place.name)), plan.outcome.diff or ""
            await self._setting.approvals.guarded_write(name, self._guard, diff, scope.ctx)
        # The second lock keeps out other sessions, in this process or another. It is on the
        # file's folder, which a new file may not have yet. Commands hold locks on guarded folders,
        # so for those the root stands in.
        beside = Path(self._setting.project.root, ".git") if self._guard else Path(place.real)
        async with self._setting.lock:
            with ExitStack() as held:
                if plan.found is None:
                    await scope.before_effect(place.path)
                folder, name = held.enter_context(place.parent(create=True))
                await trio.to_thread.run_sync(held.enter_context, locked(beside))
                if plan.found is not None:
                    await scope.before_effect(place.path)
                return await trio.to_thread.run_sync(self._commit, plan, folder, name)

    def _commit(self, plan: Plan, folder: int, name: str) -> Outcome:
        place = self._place
        if self._digest() != plan.found:
            if self._guard:
                raise ToolError(f"{place.name} changed meanwhile, so nothing was written.")
            plan.new = None  # a large file is not to be in memory twice over
            plan = self._plan()
        try:
            if plan.new is not None:
                rewrite(folder, name, plan.new, keep_links=self._keeps_links)
        except OSError as error:  # it would name the draft
            raise OSError(error.errno, error.strerror, place.name) from None
        return plan.outcome

    def _digest(self) -> str | None:
        found = self._content()
        return digest_of(found[0]) if found else None

    def _content(self) -> tuple[bytes, os.stat_result] | None:
        is_edit = isinstance(self._call, Edit)
        most, other = (MAX_FILE_BYTES, "a command") if is_edit else (MAX_WHOLE_BYTES, "fs-edit")
        try:
            with self._place.open() as (file, status):
                if status.st_size > most:
                    raise ToolError(
                        f"{self._place.name} has {status.st_size:,} bytes, and this tool changes"
                        f" files of up to {most:,}. Use {other}."
                    )
                return os.pread(file, status.st_size, 0), status
        except FileNotFoundError:
            if is_edit:
                raise self._place.missing() from None
            return None

    def _plan(self) -> Plan:
        place, call, name = self._place, self._call, shown(self._place.name)
        old, status = self._content() or (b"", None)
        found = digest_of(old) if status else None
        require_text(old, name, len(old))
        if status and not (status.st_mode & 0o222 and os.access(place.real, os.W_OK)):
            raise ToolError(f"{name} is read-only.")
        document = Document(old, self._redactor)
        if isinstance(call, Edit):
            hunks, places, line = document.replace(call.replacements())
            new = document.apply(hunks)
            summary = f"Edited {name} {f'in {places} places' if places > 1 else f'at line {line}'}."
        else:
            hunks = document.rewrite(call.text())
            if hunks and old and status:
                file = Present(name, digest_of(old), status.st_mtime, document.view.text.decode())
                if why := self._sightings.why_unseen(file, self._scope):
                    raise ToolError(f"Nothing was written: {name} {why}.")
            new = document.apply(hunks)
            summary = f"{'Wrote' if status else 'Created'} {name} ({len(new):,} bytes)."
        is_same = status is not None and new == old
        summary = f"{name} already has this content." if is_same else summary
        if isinstance(call, Write) and document.view.has_crlf and b"\r\n" in new:
            summary += " It keeps its CRLF line endings; only a command can change them."
        if status and status.st_nlink > 1 and not self._keeps_links:
            summary += (
                " Its hard link to a package store was broken, so that the store is unchanged."
            )
        if place.is_temporary:
            summary += " This /tmp is the session's own, and goes when the session closes."
        seen = FileSeen(name, digest_of(new), edited=found if isinstance(call, Edit) else None)
        if is_same:
            return Plan(found, None, Outcome(summary, seen=seen))
        # A person who is asked sees all of the change.
        diff = _first(document.diff(name, hunks), math.inf if self._guard else MAX_DIFF_BYTES)
        return Plan(found, new, Outcome(summary, diff=self._redactor.redact(diff), seen=seen))


def _first(lines: Iterable[str], room: float) -> str:
    kept: list[str] = []
    for line in lines:
        if (room := room - len(line.encode())) < 0:
            return "".join([*kept, "[... the rest is left out ...]\n"])
        kept.append(line)
    return "".join(kept)
