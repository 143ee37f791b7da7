"""fs-search. An engine only says where the hits are; their text is read and redacted here."""

import os
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec
import trio

from nodwyn.egress.redact import Redactor
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.excerpts import (
    CONTEXT_BYTES,
    SNIFF_BYTES,
    Excerpts,
    character_start,
    require_text,
    shown,
)
from nodwyn.tools.files.globs import MAX_GLOB, alternatives, compile_glob, compile_pattern
from nodwyn.tools.project import Project, within
from nodwyn.tools.sandbox.git import find_repository
from nodwyn.tools.shell.processes import find_program, spawn, tethered
from nodwyn.tools.specs import Search

SEARCH_SECONDS = 30
MAX_HITS = 2000
MAX_LINE_BYTES = 240  # of a longer line, the part around the match is shown
MAX_SKIPPED = 300
FOOTER_BYTES = 130

_PLAIN_NAME = re.compile(r"[\w.@-]+")
_FILE = re.compile(rb"\./([^\0]*)\0()()()")
_HIT = re.compile(rb"(?m)^\./([^\0\n]*)\0(\d+):(\d+):(\d+):")


class Hit(NamedTuple):
    name: str
    line: int
    column: int  # in bytes, from 1
    offset: int  # of the line, not counting a BOM


class Findings:
    """Reads an engine's output, and stops it once there is enough."""

    def __init__(self, listing: bool, wanted: Callable[[str], bool]) -> None:
        self.hits: list[Hit] = []
        self.enough = trio.CancelScope()
        self.status: int | None = None
        self.last_words = b""
        self._record, self._ending = (_FILE, b"\0") if listing else (_HIT, b"\n")
        self._wanted = wanted
        self._rest = b""

    @property
    def was_refused(self) -> bool:
        """Ripgrep has no look-ahead. It also exits with 2, but silently, for a closed folder."""
        has_complaint = bool(self.last_words) and b"\0" not in self.last_words
        return self.status not in (None, 0, 1) and has_complaint and not self.hits

    def take(self, chunk: bytes) -> None:
        whole, ending, self._rest = (self._rest + chunk).rpartition(self._ending)
        self.last_words = chunk
        for path, records in groupby(self._record.findall(whole + ending), lambda r: r[0]):
            if self._wanted(name := os.fsdecode(path)):
                self.hits += (Hit(name, *(int(n or 0) for n in record[1:])) for record in records)
        if len(self.hits) > MAX_HITS:
            self.enough.cancel()


def _nothing_found(pattern: str) -> str:
    if not pattern:
        return "No files. Ignored files are left out."
    if "\n" in pattern or "\\n" in pattern:
        return "No matches. Each line is matched alone, so a pattern cannot span lines."
    if "\\|" in pattern:
        return "No matches. \\| is a literal bar here; write a|b for alternatives."
    return "No matches. Ignored, binary and secrets files are left out."


class Searcher:
    def __init__(self, project: Project, redactor: Redactor) -> None:
        self._project = project
        self._redactor = redactor
        self._own = [own for own in project.own_folders if within(own, project.start)]

    async def search(self, call: Search, max_bytes: int) -> str:
        pattern, glob = call.pattern or "", self._relative(call.glob or "")
        compile_pattern(pattern)
        matches, root = compile_glob(glob), self._project.start

        def wanted(name: str) -> bool:
            if not matches(name) or self._project.is_own(path := f"{root}/{name}"):
                return False
            return not (pattern and self._project.is_secret(path))

        runs = [Findings(not pattern, wanted)]  # the last one counts, even if time runs out in it

        async def run(argv: list[str]) -> Findings:
            runs.append(found := Findings(not pattern, wanted))
            with found.enough:
                async with spawn(tethered(argv), cwd=root) as child:
                    found.status = await child.follow(found.take)
            return found

        with trio.move_on_after(SEARCH_SECONDS) as deadline:
            skipped = self._own + await trio.to_thread.run_sync(self._beside, glob)
            ripgrep = self._ripgrep(pattern, glob, skipped)
            if ripgrep and len((await run(ripgrep)).hits) > MAX_HITS:
                await run([*ripgrep, "--sort=path"])  # slower, but the first hits are the first
            if not ripgrep or runs[-1].was_refused:
                walked = await run(self._walker(pattern, glob, skipped))
                if walked.status:
                    raise ToolError(f"The search failed: {walked.last_words[-300:]!r}")
        found = runs[-1]
        hits = sorted(found.hits, key=lambda hit: (os.fsencode(hit.name).split(b"/"), hit.line))
        lines, complete = await trio.to_thread.run_sync(self._lines, hits[:MAX_HITS], max_bytes)
        what = "matches" if pattern else "files"
        if deadline.cancelled_caught:
            lines.append(f"[stopped after {SEARCH_SECONDS} s; narrow the pattern or the glob]")
        elif not complete or len(hits) > MAX_HITS:
            total = f"over {MAX_HITS}" if len(hits) > MAX_HITS else len(hits)
            lines.append(f"[{len(lines)} of {total} {what}; narrow the pattern or the glob]")
        return "\n".join(lines) or _nothing_found(pattern)

    def _relative(self, glob: str) -> str:
        root = self._project.start
        if within(glob, root):
            glob = glob[len(root) :]
        if ".." in glob.split("/") or "\0" in glob or len(glob) > MAX_GLOB:
            raise ToolError("glob must be a short pattern inside the project, such as src/**/*.py.")
        return "" if glob in (".", "./", "/") else re.sub(r"^\./", "/", glob)

    def _beside(self, glob: str) -> list[str]:
        """The folders off the way to the one that the glob starts with, which need no visit.

        Starting an engine in that folder instead would change which ignore rules it applies.
        """
        folder = Path(self._project.start)
        beside: list[str] = []
        for step in [] if glob.startswith("!") else glob.strip("/").split("/")[:-1]:
            if not _PLAIN_NAME.fullmatch(step):
                break
            with suppress(OSError), os.scandir(folder) as entries:
                others = (e for e in entries if e.name != step and e.is_dir(follow_symlinks=False))
                beside += (entry.path for entry in others if _PLAIN_NAME.fullmatch(entry.name))
            folder /= step
        return beside[:MAX_SKIPPED]

    def _ripgrep(self, pattern: str, glob: str, skipped: list[str]) -> list[str] | None:
        root = self._project.start
        program = find_program("rg", root)
        if program is None:
            return None
        argv = [program, "--no-config", "--no-messages", "--no-ignore-messages", "--null"]
        argv += ["--hidden", "--no-ignore-global", "--no-ignore-dot", "--glob=!.git"]
        if not find_repository(Path(root)):
            argv += ["--no-require-git", "--no-ignore-parent", "--no-ignore-exclude"]
        for folder in skipped:
            argv.append("--glob=!/" + re.sub(r"([][*?{}\\])", r"\\\1", self._project.name(folder)))
        # A --glob would bring ignored files back. A type does not, and spares most of the reading.
        endings = [re.fullmatch(r"(?:[^!].*/)?(\*\.\w+)", line) for line in alternatives(glob)]
        if all(endings):
            argv += [f"--type-add=wanted:{ending[1]}" for ending in endings if ending]
            argv.append("--type=wanted")
        if not pattern:
            return [*argv, "--files", "./"]
        argv += ["--no-heading", "--with-filename", "--line-number", "--column", "--byte-offset"]
        return [*argv, "--crlf", "--no-mmap", "--max-columns=1", f"--regexp={pattern}", "./"]

    def _walker(self, pattern: str, glob: str, skipped: list[str]) -> list[str]:
        # With -P, nothing in the project is imported.
        package = str(Path(__file__).resolve().parents[3])
        module = "nodwyn.tools.files.walk"
        start = f"import sys; sys.path.append({package!r}); import {module} as w; w.main()"
        request = msgspec.json.encode([pattern, glob]).decode()
        return [sys.executable, "-P", "-c", start, request, *skipped]

    def _lines(self, hits: list[Hit], max_bytes: int) -> tuple[list[str], bool]:
        """As many as fit, and whether that is all."""
        lines: list[str] = []
        room = max_bytes - FOOTER_BYTES
        for name, group in groupby(hits, lambda hit: hit.name):
            with suppress(OSError, ToolError):  # it is binary, or has gone
                for line in self._describe(name, list(group)):
                    room -= len(line.encode()) + 1
                    if room < 0:
                        return lines, False
                    lines.append(line)
        return lines, True

    def _describe(self, name: str, hits: list[Hit]) -> Iterator[str]:
        if not hits[0].line:
            yield shown(name)
            return
        path = self._project.resolve(name)
        with self._project.open(path) as (file, status):
            head = os.pread(file, SNIFF_BYTES, 0)
            require_text(head, name, status.st_size)
            bom = len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0
            excerpts, reach = None, 0
            for hit in hits:
                skip = (
                    hit.column - 1 - MAX_LINE_BYTES // 4 if hit.column > MAX_LINE_BYTES // 2 else 0
                )
                start = hit.offset + bom + skip
                data = os.pread(file, MAX_LINE_BYTES + 4, start)
                first = character_start(data, 3) if skip else 0
                length = len(data.partition(b"\n")[0].removesuffix(b"\r"))
                end = character_start(data, min(length, MAX_LINE_BYTES))
                if excerpts is None or start + end > reach:
                    reach = start + CONTEXT_BYTES
                    excerpts = Excerpts(file, start, reach, self._redactor)
                text = excerpts.part(start + first, start + end)
                yield f"{shown(name)}:{hit.line}:{'…' * bool(skip)}{text}{'…' * (end < length)}"
