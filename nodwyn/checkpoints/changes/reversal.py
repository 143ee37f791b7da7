"""Work out how to take changes back, and keep all that has been done to the files since."""

import re
from collections.abc import Collection, Iterable

from msgspec import Struct

from nodwyn.checkpoints.changes.merge import is_half_written, merge_index, merge_text, same_index
from nodwyn.checkpoints.disk import Disk
from nodwyn.checkpoints.omissions import BYTECODE
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.checkpoints.store.trees import (
    CACHE,
    FILE,
    FOLDER,
    PLAIN_FOLDER,
    Delta,
    Entry,
    Step,
    contents,
    difference,
    git_parts,
    kind_of,
    parent_of,
)

Trees = tuple[str, str]  # before and after one change

# A submodule's or a worktree's git folder lies inside the main one.
_INNER = rb"(?:(?:modules/.+?|worktrees/[^/]+)/)?"
_OBJECTS = re.compile(rb"(?:modules/.+?/)?(?:lfs/)?objects(/|$)")
_INDEX = re.compile(_INNER + rb"index")
_REFS = re.compile(rb"(?:refs/.*|packed-refs|HEAD|logs/refs/stash)")
# What git notes down for itself. The stash's log is the list of stashes, and so is work.
_RECORDS = re.compile(
    _INNER + rb"(?:logs(?!/refs/stash)(?:/.*)?|(?:ORIG|FETCH)_HEAD|COMMIT_EDITMSG|info/refs|gc\..*)"
)


class Plan(Struct):
    delta: Delta = {}  # from what is there now
    conflicts: list[bytes] = []
    left: list[bytes] = []  # changed, but in no checkpoint


class _Conflict(Exception):
    pass


def _in_git(pattern: re.Pattern[bytes], path: bytes) -> bool:
    parts = git_parts(path)
    return bool(parts and pattern.fullmatch(parts[1]))


def _is_object(path: bytes) -> bool:
    parts = git_parts(path)
    return bool(parts and _OBJECTS.match(parts[1]))


def is_minor(objects: Objects, path: bytes, step: Step) -> bool:
    """Whether a tool made this change for itself, as `git status` and Python's imports do."""
    before, after = step
    if {kind_of(before), kind_of(after)} <= {None, CACHE}:
        return True
    if before and after and _in_git(_INDEX, path):
        return same_index(objects, before.id, after.id)
    is_added = before is None and _is_object(path)
    return is_added or (after is not None and _in_git(_RECORDS, path))


def steps_by_path(objects: Objects, changes: Iterable[Trees]) -> dict[bytes, list[Step]]:
    """Each path's changes, oldest first. Those with no one else's edit between them are joined."""
    by_path: dict[bytes, list[Step]] = {}
    for trees in changes:
        for path, (before, after) in difference(objects, *trees).items():
            steps = by_path.setdefault(path, [])
            if steps and steps[-1][1] == before:
                before = steps.pop()[0]
            if before != after:
                steps.append((before, after))
    return {path: steps for path, steps in by_path.items() if steps}


def net_change(objects: Objects, changes: Iterable[Trees]) -> Delta:
    """What these changes come to, without the edits that others made between them."""
    delta: Delta = {}
    for path, steps in steps_by_path(objects, changes).items():
        before, after = steps[0][0], steps[-1][1]
        try:
            before = _take_back(objects, path, steps, after)
        except _Conflict:
            before = steps[0][0]
        if before != after:
            delta[path] = before, after
    return delta


def _take_back(objects: Objects, path: bytes, steps: list[Step], now: Entry | None) -> Entry | None:
    for before, after in reversed(steps):
        if now == after:
            now = before
        elif now != before:
            now = _merge(objects, path, after, now, before)
    return now


def _merge(
    objects: Objects, path: bytes, base: Entry | None, now: Entry | None, wanted: Entry | None
) -> Entry | None:
    if kind_of(base) == kind_of(wanted) == FOLDER and kind_of(now) in (FOLDER, None):
        return now  # only its mode had changed
    # What is in a folder decides its fate. Nothing is there if a restore stopped between removing
    # a file and making the folder that replaces it, or the reverse.
    if FOLDER in (kind_of(base), kind_of(wanted)) and kind_of(now) in (FOLDER, None):
        return wanted
    if _is_object(path) or _in_git(_RECORDS, path):
        return now or wanted
    if not (base and now and base.kind == now.kind == FILE):
        raise _Conflict
    is_index = _in_git(_INDEX, path)
    if is_index and wanted is None and same_index(objects, base.id, now.id):
        return None
    if wanted is None or wanted.kind != FILE:
        raise _Conflict
    content = wanted.id if now.id == base.id else now.id
    if len({base.id, now.id, wanted.id}) == 3:
        merged = (merge_index if is_index else merge_text)(objects, base.id, now.id, wanted.id)
        if merged is None:
            raise _Conflict
        content = merged
    return Entry(FILE, wanted.mode if now.mode == base.mode else now.mode, content)


def plan_reversal(
    objects: Objects,
    disk: Disk,
    changes: list[Trees],
    keep: Collection[bytes] = (),
    *,
    cut_short: bool = False,
) -> Plan:
    """`changes` are oldest first. What is to be replaced is copied to the store meanwhile.

    `cut_short` says that a restore between these very trees did not finish.
    """
    plan, by_path = Plan(), steps_by_path(objects, changes)
    # Later commits may need git's objects, so these go only with the whole repository.
    made = {
        parent_of(path)
        for path, steps in by_path.items()
        if path.endswith(b".git/objects") and steps[0][0] is None
    }
    for path, steps in by_path.items():
        if _is_within(path, keep):
            continue
        if _is_object(path) and steps[0][0] is None and not _is_within(path, made):
            continue
        if cut_short and (torn := _torn_file(objects, disk, path, steps[0])):
            plan.delta[path] = torn, steps[0][0]
        else:
            _plan_path(objects, disk, plan, path, steps)
    _add_lost_objects(objects, disk, plan, changes[0][0] if changes else "")
    _spare_folders_in_use(objects, disk, plan)
    _add_missing_folders(objects, disk, plan)
    for folder in made:  # half a repository is no use to someone who has worked in it since
        inside = (path for path in by_path if _is_within(path, [folder]) and path != folder)
        stays = any(path not in plan.delta and disk.status(path) for path in inside)
        if stays and not _is_within(folder, keep):
            plan.conflicts.append(folder)
    return plan


def _is_within(path: bytes, folders: Collection[bytes]) -> bool:
    return any(path == folder or path.startswith(folder + b"/") for folder in folders)


def _torn_file(objects: Objects, disk: Disk, path: bytes, step: Step) -> Entry | None:
    """A file with hard links or an ACL is restored in place, so a crash can leave it neither."""
    ids = [entry.id for entry in step if entry and entry.kind == FILE]
    now = disk.read(objects, path, ids) if len(ids) == 2 else None
    if now is None or now.kind != FILE or now.id in ids:
        return None
    data, wanted, replaced = map(objects.read, [now.id, *ids])
    return now if is_half_written(data, replaced, wanted) else None


def _plan_path(objects: Objects, disk: Disk, plan: Plan, path: bytes, steps: list[Step]) -> None:
    entries = [entry for step in reversed(steps) for entry in reversed(step) if entry]
    wanted: Entry | None
    if all(entry.is_held for entry in entries):
        now = disk.read(objects, path, [entry.id for entry in entries])
        try:
            wanted = _take_back(objects, path, steps, now)
        except _Conflict:
            plan.conflicts.append(path)
            return
    else:
        now, wanted = None, steps[0][0]
        if not (wanted and wanted.is_held) or disk.status(path):
            if any(entry.kind != CACHE for entry in entries):
                plan.left.append(path)
            return
    if wanted != now:
        plan.delta[path] = now, wanted


def _add_lost_objects(objects: Objects, disk: Disk, plan: Plan, before: str) -> None:
    """A ref that comes back may name commits that `git gc` has dropped since."""
    moved = (git_parts(path) for path in plan.delta if _in_git(_REFS, path))
    for folder in {parts[0] for parts in moved if parts}:
        for path, (entry, _) in contents(objects, before, folder + b"/objects").items():
            if entry and entry.is_held and path not in plan.delta and not disk.status(path):
                plan.delta[path] = None, entry


def _spare_folders_in_use(objects: Objects, disk: Disk, plan: Plan) -> None:
    """A folder stays if anything in it does, except Python's bytecode."""
    for path in sorted(plan.delta, reverse=True):
        now, wanted = plan.delta[path]
        if kind_of(now) != FOLDER or kind_of(wanted) == FOLDER:
            continue
        inside = (path + b"/" + name for name in disk.names(path))
        staying = [one for one in inside if one not in plan.delta or plan.delta[one][1]]
        if staying == [cache := path + b"/" + BYTECODE] and _remove_bytecode(
            objects, disk, plan, cache
        ):
            continue
        if staying:
            del plan.delta[path]
            if wanted:
                plan.conflicts.append(path)


def _remove_bytecode(objects: Objects, disk: Disk, plan: Plan, cache: bytes) -> bool:
    folder = disk.read(objects, cache)
    names = disk.names(cache) if kind_of(folder) == FOLDER else [b""]
    if not all(name.endswith(b".pyc") for name in names):
        return False
    for path in [cache, *(cache + b"/" + name for name in names)]:
        plan.delta[path] = disk.read(objects, path), None
    return True


def _add_missing_folders(objects: Objects, disk: Disk, plan: Plan) -> None:
    checked = set[bytes]()
    for path in [path for path, (_, wanted) in plan.delta.items() if wanted]:
        while (path := parent_of(path)) and path not in checked:
            checked.add(path)
            now, wanted = plan.delta.get(path) or (disk.read(objects, path),) * 2
            if wanted is None:
                plan.delta[path] = now, now if kind_of(now) == FOLDER else PLAIN_FOLDER
            elif wanted.kind != FOLDER:
                plan.conflicts.append(path)


def is_noteworthy(path: bytes, step: Step) -> bool:
    """Whether people would count this path among those that changed."""
    kinds = {kind_of(step[0]), kind_of(step[1])} - {None}
    return not kinds <= {FOLDER, CACHE} and b"/" + BYTECODE + b"/" not in path
