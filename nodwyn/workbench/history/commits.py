"""Finding the commits that fix a bug and test the fix, and copying one with no history."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from nodwyn.checkpoints.store.git import Git, Unavailable
from nodwyn.errors import UsageError
from nodwyn.tools.sandbox.git import find_repository

# Limit on the commits that `nodwyn tasks` reads: older ones need --from.
MAX_COMMITS = 5000
# Limit on the files, tests and docs aside, that a commit changes: it makes no task.
MAX_SOURCE_FILES = 5

FIX = r"\b(fix(e[sd]|ing)?|bug(fix)?|regression|crash(es)?|resolve[sd]?|closes)\b"

_TEST_NAME = re.compile(
    r"(^|/)(test[_-][^/]*|tests?\.\w+|[^/]*[._-](test|spec)s?\.\w+|[^/]*[a-z\d]Tests?\.\w+)$"
)
_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|testdata|__tests__|__snapshots__|conftest\.py)(/|$)"
)
_PROSE = re.compile(r"(?i)(^|/)(docs?/|change(s|log)|history\b|news\b|authors\b)|\.(md|rst|adoc)$")
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|exs?|c|cc|cpp|sh|scm|lua)$")
_NO_TESTS = re.compile(r"(^|/)(conftest\.py|__init__\.py|(fixtures?|testdata|helpers?|support)/)")
_TRAILER = re.compile(r"(?im)^([\w-]+-by|cc|change-id):.*\n?")
_CHANGE = re.compile(rb":\d+ (\d+) \w+ (\w+) \w\0([^\0]*)\0")
_ABSENT = b"000000"


class Fix(Struct):
    commit: str
    parent: str
    message: str
    tests: list[str]  # added or changed, with their data and helpers

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def runnable_tests(self) -> list[str]:
        """Those that a test runner takes as arguments."""
        code = [path for path in self.tests if _CODE.search(path) and not _NO_TESTS.search(path)]
        return [path for path in code if _TEST_NAME.search(path)] or code


def is_test(path: str) -> bool:
    return bool(_TEST_NAME.search(path) or _TEST_FOLDER.search(path))


class History:
    def __init__(self, folder: Path) -> None:
        repository = find_repository(folder)
        if repository is None:
            raise UsageError(f"{folder} is in no git repository; run this in one")
        self.top = repository.top
        self._git = Git(repository.top / ".git", str(repository.top))

    def fixes(
        self, start: str, says: re.Pattern[str], tests: Callable[[str], bool]
    ) -> Iterator[Fix]:
        """Newest first. A merge counts as its whole branch, whose own commit is then no news."""
        try:
            log = self._git.run(
                *("log", f"--max-count={MAX_COMMITS}", "--format=%x01%H %P%x02%B%x02", "-z"),
                *("--raw", "--no-abbrev", "--no-renames", "--diff-merges=first-parent"),
                *("--no-show-signature", "--encoding=UTF-8", "--end-of-options", start, "--"),
            )
        except Unavailable as error:
            raise UsageError(f"cannot read the history from {start}: {error}") from None
        known: set[frozenset[tuple[str, bytes]]] = set()
        for found in re.finditer(rb"(?s)\x01([\w ]+)\x02(.*?)\x02([^\x01]*)", log):
            commit, *parents = found[1].decode().split()
            message = _TRAILER.sub("", found[2].decode(errors="replace").replace("\r", "")).strip()
            changes = [(os.fsdecode(p), mode, blob) for mode, blob, p in _CHANGE.findall(found[3])]
            added = [path for path, mode, _ in changes if mode != _ABSENT and tests(path)]
            source = frozenset(
                (path, blob)
                for path, _, blob in changes
                if not (tests(path) or _PROSE.search(path))
            )
            is_new = 0 < len(source) <= MAX_SOURCE_FILES and source not in known
            if parents and added and is_new and says.search(message):
                known.add(source)
                yield Fix(commit, parents[0], message, added)

    def copy(self, commit: str, folder: Path) -> None:
        """A repository that holds that commit's objects and no others."""
        folder.mkdir(parents=True)
        git, work = Git(folder / ".git", str(self.top)), {"GIT_WORK_TREE": str(folder)}
        git.run("init", "--quiet", "--template=", "--initial-branch=main")
        objects = self._git.run("rev-list", "--objects", "--no-walk", commit)
        self._send(objects, git)
        (folder / ".git/shallow").write_text(f"{commit}\n")
        git.run("update-ref", "refs/heads/main", commit)
        git.run("read-tree", "--reset", "-u", commit, env=work)

    def _send(self, objects: bytes, target: Git) -> None:
        with self._git.start("pack-objects", "--quiet", "--stdout") as packing:
            output = packing.stdout
            assert packing.stdin and output
            packing.stdin.write(objects)
            packing.stdin.close()
            target.run("index-pack", "--stdin", given=iter(lambda: output.read(1 << 16), b""))
