"""The files that git does not ignore, in sorted order."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from nodwyn.tools.files.globs import any_rule, compile_rule
from nodwyn.tools.sandbox.git import find_repository

# The length of its folder, or None if it needs only a name; its pattern; whether it ignores.
Rules = list[tuple[int | None, re.Pattern[str], bool]]

_TRAILING_SPACE = re.compile(r"(?<![\\ ]) +\Z")


class Area(Struct):
    """Where a search looks."""

    top: str  # ends in a slash. No ignore file above it counts.
    inside: str = ""  # a folder, which ends in a slash, or one file; from `top`
    ignoring: bool = True
    skipped: list[str] = []  # absolute
    depth: int = -1  # how many folders deep, if not all

    @property
    def is_one_file(self) -> bool:
        return not (self.top + self.inside).endswith("/")

    @property
    def is_repository(self) -> bool:
        found = find_repository(Path(self.top))
        return found is not None and found.top == Path(self.top)

    def names(self) -> Iterator[str]:
        """From `top`."""
        if self.is_one_file:
            return iter([self.inside])
        rules = (self._rules_above() or []) if self.ignoring else None
        paths = files(
            self.top + self.inside, rules, {*self.skipped}, self.is_repository, self.depth
        )
        return (path[len(self.top) :] for path in paths)

    def is_ignored(self) -> bool:
        """Whether the folder `inside` is, or one above it."""
        return self._rules_above() is None

    def ignores_all(self) -> bool:
        """As a virtual environment does, with a .gitignore of its own."""
        folder = self.top + self.inside
        rules = _rules_in(folder, self._rules_above() or [], self.is_repository)
        return bool(rules) and all(_ignores(rules, path) for path, _ in _entries(folder))

    def _rules_above(self) -> Rules | None:
        rules: Rules = []
        folder, nested = self.top, self.is_repository
        for step in self.inside.split("/")[:-1]:
            rules, folder = _rules_in(folder, rules, nested), f"{folder}{step}/"
            if step == ".git" or _ignores(rules, folder):
                return None
        return rules


def files(
    folder: str, rules: Rules | None, skipped: Collection[str], nested: bool, depth: int = -1
) -> Iterator[str]:
    """`rules` are those from above, or None to ignore nothing. `nested`: a repository that is met
    starts its rules afresh."""
    entries = _entries(folder)
    if rules is not None and any(e.name in (".git", ".gitignore") for _, e in entries):
        rules = _rules_in(folder, rules, nested)
    for path, entry in entries:
        if entry.name == ".git" or entry.path in skipped or (rules and _ignores(rules, path)):
            continue
        if path[-1] == "/":
            yield from files(path, rules, skipped, nested, depth - 1) if depth else ()
        elif entry.is_file(follow_symlinks=False):
            yield path


def _entries(folder: str) -> list[tuple[str, os.DirEntry[str]]]:
    """Each with its path, which for a folder ends in a slash."""
    with suppress(OSError), os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: os.fsencode(entry.name))
        return [(e.path + "/" * e.is_dir(follow_symlinks=False), e) for e in entries]
    return []


def _ignores(rules: Rules, path: str) -> bool:
    name_at = path.rfind("/", 0, -1) + 1
    return next((ignores for at, rule, ignores in rules if rule.match(path, at or name_at)), False)


def _rules_in(folder: str, above: Rules, nested: bool) -> Rules:
    """The strongest first."""
    if nested and os.path.lexists(folder + ".git"):
        repository = find_repository(Path(folder))
        is_its_top = repository and repository.top == Path(folder)
        above = (
            _read(repository.common / "info/exclude", folder) if repository and is_its_top else []
        )
    return _read(Path(folder, ".gitignore"), folder) + above


def _read(file: Path, folder: str) -> Rules:
    rules: Rules = []
    with suppress(OSError):
        for line in file.read_text("utf-8-sig", "replace").split("\n") if file.is_file() else ():
            line = _TRAILING_SPACE.sub("", line)
            if line.strip("!/") and line[0] != "#":
                with suppress(re.error):  # git skips a malformed line too
                    at = len(folder) if "/" in line.rstrip("/") else None
                    rules.append((at, compile_rule(line.removeprefix("!")), line[0] != "!"))
    return [  # one pattern for each run of like rules is much faster
        (at, any_rule(rule for _, rule, _ in run), ignores)
        for (at, ignores), run in groupby(reversed(rules), key=lambda rule: rule[::2])
    ]
