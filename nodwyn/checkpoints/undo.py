"""Undo, redo and rewind: which changes each takes back, and what it tells the user."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from functools import partial

import trio
from msgspec import Struct

from nodwyn.checkpoints import migration
from nodwyn.checkpoints.changes.history import History
from nodwyn.checkpoints.changes.patch import MAX_LISTED_FILES, names_of
from nodwyn.checkpoints.changes.reports import UndoReport
from nodwyn.checkpoints.changes.reversal import Plan, Trees, plan_reversal, steps_by_path
from nodwyn.checkpoints.recorder import Recorder
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.checkpoints.store.trees import name_of
from nodwyn.errors import Refused
from nodwyn.log.events import FilesChanged, FilesRestored, FilesUndo, UndoAction, UserMsg
from nodwyn.log.index import title_of

_NAMED_IN_TEXT = 12
_BRANCH = re.compile(r"\.git/refs/heads/(.+)")
_IN_GIT = re.compile(r"(.*?/)??\.git(?=/)")


class _Task(Struct):
    changes: list[FilesChanged]
    trees: list[Trees]  # to be taken back
    is_resumed: bool = False  # an earlier attempt was cut short


def some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_IN_TEXT
    return ", ".join(names[:_NAMED_IN_TEXT]) + (f" and {more:,} more" if more > 0 else "")


def conflict(names: Sequence[str], consequence: str) -> Refused:
    return Refused(f"{_in_the_way(names)}, so {consequence}", kind="conflict")


def _in_the_way(names: Sequence[str]) -> str:
    branches = [found[1] for name in names if (found := _BRANCH.search(name))]
    # Once a branch has moved on, the index and the rest of git's files say nothing more.
    files = [name for name in names if not (branches and _IN_GIT.match(name))]
    verb = "has" if len(files) == 1 else "have"
    clauses = [f"the branch {branch} has moved on since" for branch in branches]
    clauses += [f"{some(files)} {verb} been changed since in the same places"] * bool(files)
    return ", and ".join(clauses)


async def take_back(
    recorder: Recorder,
    action: UndoAction,
    *,
    seq: int = 0,
    keep: Sequence[str] = (),
    dry_run: bool = False,
    expect: str | None = None,
) -> UndoReport:
    """A rewind goes back to before the event at `seq`. `expect` is the token of a dry run."""
    try:
        async with recorder.paused():
            stuck = await migration.take_over(recorder)
            task = _task(History(recorder.journal.events), action, seq)
            if task is None and stuck and action == "undo":
                raise conflict([stuck], "nothing was undone")
            if task is None:
                return UndoReport(f"Nothing to {'redo' if action == 'redo' else 'undo'}.")
            work = partial(_plan, recorder, task, recorder.paths_of(keep))
            plan, report = await recorder.place.using_store(work)
            if not dry_run:
                _check(recorder, report, action, expect)
                await _carry_out(recorder, action, task, plan, report)
    except Unavailable as error:
        raise Refused(f"cannot {action}: {error}", kind="checkpoint") from None
    report.text = _text(report, action, dry_run=dry_run, keeps=bool(keep))
    for names in (report.paths, report.restored, report.removed, report.left, report.unclear):
        del names[MAX_LISTED_FILES:]
    return report


def _task(history: History, action: UndoAction, seq: int) -> _Task | None:
    if history.unfinished and (history.unfinished[0].action == "redo") == (action == "redo"):
        undo, changes = history.unfinished
        return _Task(changes, [(undo.after, undo.before)], is_resumed=True)
    if action == "redo":
        last = history.undone[-1:]
        return next((_Task(changes, [(u.before, u.after)]) for u, changes in last), None)
    changes = history.last_turn() if action == "undo" else history.since(seq)
    trees = [(change.before, change.after) for change in changes if change.before]
    return _Task(changes, trees) if changes else None


def _plan(
    recorder: Recorder, task: _Task, keep: list[bytes], objects: Objects
) -> tuple[Plan, UndoReport]:
    disk, shown = recorder.place.disk, recorder.shown
    disk.remove_drafts(steps_by_path(objects, task.trees))
    plan = plan_reversal(objects, disk, task.trees, keep, cut_short=task.is_resumed)
    objects.flush()
    named = names_of(plan.delta)
    doubted = ((change.before, change.after) for change in task.changes if change.unclear)
    unclear = names_of({path: steps[0] for path, steps in steps_by_path(objects, doubted).items()})
    events, turn = recorder.journal.events, task.changes[0].turn if task.changes else 0
    began = events[turn - 1] if 0 < turn <= len(events) else None
    return plan, UndoReport(
        paths=list(map(shown, named)),
        restored=[shown(name) for name, (_, wanted) in named.items() if wanted],
        removed=[shown(name) for name, (_, wanted) in named.items() if not wanted],
        left=[shown(name_of(path)) for path in sorted(plan.left)],
        unclear=[shown(name) for name in named if name in unclear],
        conflicts=[shown(name_of(path)) for path in sorted(set(plan.conflicts))],
        missed=sorted({change.missed for change in task.changes if change.missed}),
        message=title_of(began.text) if isinstance(began, UserMsg) else "",
        token=hashlib.sha256(ascii((task.trees, list(named))).encode()).hexdigest()[:16],
    )


def _check(recorder: Recorder, report: UndoReport, action: UndoAction, expect: str | None) -> None:
    if names := report.conflicts:
        kept = dict.fromkeys(found[0] if (found := _IN_GIT.match(one)) else one for one in names)
        flags = shlex.join(word for name in [*kept][:_NAMED_IN_TEXT] for word in ("--keep", name))
        way_out = f". To do the rest: nodwyn {action} {recorder.journal.id} {flags}"
        raise conflict(names, "nothing was changed" + way_out * (action != "rewind"))
    if expect not in (None, report.token):
        raise Refused("the files have changed since you were asked, so nothing was done; try again")


async def _carry_out(
    recorder: Recorder, action: UndoAction, task: _Task, plan: Plan, report: UndoReport
) -> None:
    journal, place = recorder.journal, recorder.place
    ctx = journal.conversation.base.id
    before, after = await recorder.keep(plan.delta)
    with trio.CancelScope(shield=True):
        if not task.is_resumed:
            seqs = [] if action == "redo" else [change.seq for change in task.changes]
            journal.append(FilesUndo(action, before, after, seqs, ctx=ctx))
            journal.sync()
        try:
            await place.using_store(lambda objects: place.disk.apply(objects, plan.delta))
        except Unavailable as error:
            raise Refused(
                f"{action} did not finish: {error}. Nothing is lost; fix that, and {action} again"
            ) from None
        lists = [names[:MAX_LISTED_FILES] for names in (report.restored, report.removed)]
        more = len(report.paths) - sum(map(len, lists))
        left = report.left[:MAX_LISTED_FILES]
        journal.append(FilesRestored(action, lists[0], lists[1], left, more, ctx=ctx))
        journal.sync()


def _text(report: UndoReport, action: UndoAction, *, dry_run: bool, keeps: bool) -> str:
    if report.conflicts:
        return f"Nothing will change: {_in_the_way(report.conflicts)}."
    restore, remove = ("Will restore", "Will remove") if dry_run else ("Restored", "Removed")
    back = "undo" if action == "redo" else "redo"
    lines = [
        f"{words} {some(names)}"
        for words, names in (
            (restore, report.restored),
            (remove, report.removed),
            (f"These changes may have been yours ({back} brings them back):", report.unclear),
            ("In no checkpoint, so left as they are:", report.left),
        )
        if names
    ]
    lines += [
        f"Some commands cannot be undone, as there was no checkpoint: {why}"
        for why in report.missed
    ]
    nothing = "all that differs is kept" if keeps else "the files are already as they were"
    return "\n".join(lines) or f"Nothing to change: {nothing}."
