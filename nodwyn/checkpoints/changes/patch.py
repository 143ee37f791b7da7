"""Changes as people read them, and as `git apply` takes them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby

from nodwyn.checkpoints.changes.reports import Listing
from nodwyn.checkpoints.changes.reversal import is_minor, is_noteworthy
from nodwyn.checkpoints.store.objects import Objects
from nodwyn.checkpoints.store.trees import (
    FILE,
    FOLDER,
    LINK,
    PLAIN_FOLDER,
    Delta,
    Entry,
    Step,
    git_parts,
    git_tree,
    name_of,
)
from nodwyn.egress.redact import MARKER
from nodwyn.log.events import FileChange

# Limit on the files that one change lists: the rest are counted. `nodwyn diff` has them all.
MAX_LISTED_FILES = 200
# Limit on the diff of one command: later hunks are left out. `nodwyn diff` has them all.
MAX_CHANGE_DIFF_BYTES = 64 * 2**10
# Limit on the diff that /diff or `(changes)` gives: later hunks are left out.
MAX_WHOLE_DIFF_BYTES = 2**20

_AS_BINARY_FROM = "core.bigFileThreshold=8m"
_REF = re.compile(rb"refs/(?:heads/.+|stash)")
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_HUNK_START = re.compile(r"^(?=@@ )", re.MULTILINE)
_MAY_SHOW_A_KEY = re.compile(r"[A-Za-z0-9+/]{40}|PRIVATE KEY")
_BASE64 = re.compile(r"(?!^\+)[A-Za-z0-9+/]{8,}", re.MULTILINE)  # not an added line's mark


def names_of(delta: Mapping[bytes, Step]) -> dict[str, Step]:
    """The paths worth naming, in order. Of git's files, only the folder, branches and the stash."""
    named: dict[str, Step] = {}
    filled = {path.rpartition(b"/")[0] for path in delta}
    for path in sorted(delta):
        step = delta[path]
        if parts := git_parts(path):
            named[f"{name_of(parts[0])}/"] = _without_diff(
                delta.get(parts[0]) or (PLAIN_FOLDER, PLAIN_FOLDER)
            )
            if _REF.fullmatch(parts[1]) and is_noteworthy(path, step):
                named[name_of(path)] = _without_diff(step)
        elif is_noteworthy(path, step):
            named[name_of(path)] = step
        elif path not in filled and any(entry and entry.kind == FOLDER for entry in step):
            named[f"{name_of(path)}/"] = step
    return named


def _without_diff(step: Step) -> Step:
    return step[0] and PLAIN_FOLDER, step[1] and PLAIN_FOLDER


def significant(objects: Objects, delta: Delta) -> Delta:
    """Nothing, if tools only changed what they keep for themselves."""
    in_git = {path: step for path, step in delta.items() if git_parts(path)}
    # The index comes last, since telling whether it has really changed takes two processes.
    ordered = sorted(in_git, key=lambda path: path.endswith(b"/index"))
    if all(is_minor(objects, path, delta[path]) for path in ordered):
        in_git = {}
    others = (path for path in delta if not git_parts(path))
    return in_git | {p: delta[p] for p in others if not is_minor(objects, p, delta[p])}


def describe(objects: Objects, delta: Delta, clean: Callable[[str], str], room: int) -> Listing:
    """`room` is for all of the diffs, in bytes."""
    named = names_of(delta)
    listed = dict(list(named.items())[:MAX_LISTED_FILES])
    patches, files = dict(file_patches(objects, listed, "-c", _AS_BINARY_FROM, "diff-tree")), []
    for name, (before, after) in listed.items():
        file = FileChange(clean(name), "modified" if before and after else "added")
        file.kept = all(entry.is_held for entry in (before, after) if entry)
        if after is None:
            file.change = "removed"
        if patch := patches.get(name):
            body = b"".join(part.partition(b"\n@@ ")[2] for part in _FILE_START.split(patch))
            file.added, file.removed = body.count(b"\n+"), body.count(b"\n-")
            file.binary = b"\nBinary files " in patch
            # More than will be shown, since half of a secret is not recognised.
            text = clean(patch[: room + MAX_CHANGE_DIFF_BYTES].decode(errors="replace"))
            if _MAY_SHOW_A_KEY.search(text):
                text = _without(text, _key_lines(objects, (before, after), clean))
            file.cut = len(patch) > room
            file.diff = _first_hunks(text, room) if file.cut else text
            room = max(room - len(file.diff.encode()), 0)
        files.append(file)
    return Listing(files, len(named) - len(listed))


def _key_lines(objects: Objects, step: Step, clean: Callable[[str], str]) -> str:
    """What is redacted of the file's two versions, if they hold a private key. A hunk or its
    heading may have such lines without the first, by which a key is recognised."""
    hidden: set[str] = set()
    for entry in step:
        data = objects.read(entry.id) if entry and entry.kind == FILE else b""
        if b"PRIVATE KEY" in data:
            text = data.decode(errors="replace")
            whole, shown = (_BASE64.findall(one.replace("\n", " ")) for one in (text, clean(text)))
            hidden |= {*whole} - {*shown}
    return "\n".join(hidden)


def _without(patch: str, hidden: str) -> str:
    if not hidden:
        return patch
    return _BASE64.sub(lambda found: MARKER if found[0] in hidden else found[0], patch)


def _first_hunks(patch: str, room: int) -> str:
    """Whole hunks if any fits, and else whole lines."""
    head = patch.encode()[:room].decode(errors="ignore")
    header, *hunks = _HUNK_START.split(head)
    return header + "".join(hunks[:-1]) if hunks[1:] else head[: head.rfind("\n") + 1]


def file_patches(
    objects: Objects, named: Mapping[str, Step], *command: str
) -> Iterator[tuple[str, bytes]]:
    """Each file's name, and its part of the output of this `git diff-tree`."""
    sides: list[dict[bytes, tuple[bytes, str]]] = [{}, {}]
    names = {}
    for name, step in named.items():
        rows = [_git_row(entry) for entry in step]
        if rows[0] != rows[1] and all(entry.is_held for entry in step if entry):
            names[key := os.fsencode(name).lstrip(b"/")] = name
            for side, row in zip(sides, rows, strict=True):
                side.update({key: row} if row else {})
    if not names:
        return
    trees = [_write_plain_tree(objects, side) for side in sides]
    output = objects.git("-c", "core.quotePath=false", *command, "-p", "--no-renames", *trees)
    # A file that became a link has two parts, under one heading.
    parts = groupby(_FILE_START.split(output)[1:], lambda part: part.partition(b"\n")[0])
    for key, (_, same) in zip(sorted(names), parts, strict=False):
        yield names[key], b"".join(same)


def _git_row(entry: Entry | None) -> tuple[bytes, str] | None:
    if entry and entry.kind == FILE:
        return b"100755" if entry.mode & 0o100 else b"100644", entry.id
    return (b"120000", entry.id) if entry and entry.kind == LINK else None


def _write_plain_tree(objects: Objects, files: Mapping[bytes, tuple[bytes, str]]) -> str:
    rows, folders = [], dict[bytes, dict[bytes, tuple[bytes, str]]]()
    for path, (mode, blob) in files.items():
        name, slash, rest = path.partition(b"/")
        if slash:
            folders.setdefault(name, {})[rest] = mode, blob
        else:
            rows.append((mode, name, blob))
    rows += [(b"40000", name, _write_plain_tree(objects, inner)) for name, inner in folders.items()]
    return objects.add("tree", git_tree(rows))
