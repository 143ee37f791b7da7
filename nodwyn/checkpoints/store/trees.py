"""Checkpoints as git trees, and the difference between two.

Git's own trees cannot hold a full mode, nor a `.git`. So each name here begins with its entry's
kind and mode, as in `f644 main.py`. The top tree has an entry for each folder that tools can
write: `.` for the project, so that it can be moved, and else the folder's path, quoted.

A path, in this package, is the bytes of such a label and of the names below it: `./src/main.py`.
"""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

from nodwyn.checkpoints.store.objects import Objects

PROJECT = b"."

FILE, LINK, FOLDER = "f", "l", "d"
# These only mark the place of what a checkpoint leaves out.
CACHE, DEPENDENCIES, SECRET, UNCOPIED = "c", "p", "s", "u"

_ROW = re.compile(rb"\d+ (.)([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_IN_GIT = re.compile(rb"((?:^[^/]*|.*?/)\.git|^[^/]*\.git%2F[^/]*)(?:/(.*))?", re.DOTALL)


class Entry(NamedTuple):
    kind: str
    mode: int
    id: str = ""  # in a Delta a folder has none, since its entries are listed by themselves

    @property
    def is_held(self) -> bool:
        return self.kind in (FILE, LINK, FOLDER)


Step = tuple[Entry | None, Entry | None]  # before and after; None: nothing was there
Delta = dict[bytes, Step]

PLAIN_FOLDER = Entry(FOLDER, 0o755)


def kind_of(entry: Entry | None) -> str | None:
    return entry.kind if entry else None


def label_of(folder: bytes) -> bytes:
    return quote_from_bytes(folder, safe="").encode()


def name_of(path: bytes) -> str:
    """As people know it: relative to the project, or else absolute."""
    label, slash, rest = path.partition(b"/")
    return os.fsdecode(
        rest or label if label == PROJECT else unquote_to_bytes(label) + slash + rest
    )


def parent_of(path: bytes) -> bytes:
    """Empty for a label."""
    return path.rpartition(b"/")[0]


def git_parts(path: bytes) -> tuple[bytes, bytes] | None:
    """For a path in a git folder: that folder, and the rest."""
    found = _IN_GIT.fullmatch(path) if b".git" in path else None
    return (found[1], found[2] or b"") if found else None


def git_tree(rows: Iterable[tuple[bytes, bytes, str]]) -> bytes:
    """The bytes of a tree with these modes, names and ids."""
    ordered = sorted(rows, key=lambda row: row[1] + b"/" if row[0] == b"40000" else row[1])
    return b"".join(b"%b %b\0%b" % (mode, name, bytes.fromhex(id_)) for mode, name, id_ in ordered)


def write_tree(objects: Objects, entries: Iterable[tuple[bytes, Entry]], stored: str = "") -> str:
    rows = (
        (b"40000" if kind == FOLDER else b"100644", b"%b%o %b" % (kind.encode(), mode, name), id_)
        for name, (kind, mode, id_) in entries
    )
    return objects.add("tree", git_tree(rows), stored)


def read_tree(objects: Objects, tree: str) -> dict[bytes, Entry]:
    rows = _ROW.findall(objects.read(tree)) if tree else []
    return {name: Entry(kind.decode(), int(mode, 8), id_.hex()) for kind, mode, name, id_ in rows}


def difference(objects: Objects, before: str, after: str) -> Delta:
    """Every path that differs. A folder that only one of the two covers is passed over."""
    delta: Delta = {}
    old, new = read_tree(objects, before), read_tree(objects, after)
    for label in old.keys() & new.keys():
        _compare(objects, label, old[label], new[label], delta)
    return delta


def contents(objects: Objects, tree: str, folder: bytes) -> Delta:
    """What removing all of `folder` from this checkpoint would change."""
    entry: Entry | None = Entry(FOLDER, 0, tree)
    for name in folder.split(b"/"):
        entry = read_tree(objects, _inside(entry)).get(name)
    delta: Delta = {}
    _compare(objects, folder, entry, None, delta)
    return delta


def _inside(entry: Entry | None) -> str:
    return entry.id if entry and entry.kind == FOLDER else ""


def _compare(
    objects: Objects, path: bytes, old: Entry | None, new: Entry | None, delta: Delta
) -> None:
    before, after = (one._replace(id="") if one and _inside(one) else one for one in (old, new))
    if before != after:
        delta[path] = before, after
    # What was in a folder that was left out is not known, so nothing in it counts as new.
    if _inside(old) != _inside(new) and kind_of(old) not in (CACHE, DEPENDENCIES):
        olds, news = read_tree(objects, _inside(old)), read_tree(objects, _inside(new))
        for name in {name for name, _ in olds.items() ^ news.items()}:
            _compare(objects, path + b"/" + name, olds.get(name), news.get(name), delta)


def write_delta(objects: Objects, delta: Delta) -> tuple[str, str]:
    """Two trees that hold only these paths, and whose `difference` is `delta`."""
    whole = dict(delta)
    for path in delta:
        while (path := parent_of(path)) and path not in whole:
            whole[path] = PLAIN_FOLDER, PLAIN_FOLDER
    before, after = ({path: step[side] for path, step in whole.items()} for side in (0, 1))
    return write_paths(objects, before), write_paths(objects, after)


def write_paths(objects: Objects, entries: Mapping[bytes, Entry | None]) -> str:
    inside: dict[bytes, list[tuple[bytes, Entry]]] = {}
    for path in sorted(entries, reverse=True):  # what is in a folder comes before the folder
        if entry := entries[path]:
            if entry.kind == FOLDER:
                entry = entry._replace(id=write_tree(objects, inside.pop(path, [])))
            folder, _, name = path.rpartition(b"/")
            inside.setdefault(folder, []).append((name, entry))
    return write_tree(objects, inside.get(b"", []))
