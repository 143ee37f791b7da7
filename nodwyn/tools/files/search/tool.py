"""fs-search. An engine only says where the hits are; their text is read and redacted here."""

import os
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

import trio

from nodwyn.checkpoints.system import find_program
from nodwyn.egress.redact import Redactor
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.encoding import SNIFF_BYTES, require_text, shown
from nodwyn.tools.files.excerpts import Excerpts
from nodwyn.tools.files.globs import alternatives
from nodwyn.tools.files.places import Places, holds_secrets
from nodwyn.tools.files.search.patterns import Pattern, read_pattern
from nodwyn.tools.files.search.secret_lines import visible_column
from nodwyn.tools.files.search.selection import Selection
from nodwyn.tools.shell.processes import spawn, tethered
from nodwyn.tools.specs import Search

# Limit on a search's time: it stops, and says so.
SEARCH_SECONDS = 30
# Limit on a search's hits: it stops, and says so.
MAX_HITS = 2000
# Limit on a line in a search's result: the part around the match is shown.
MAX_LINE_BYTES = 240
# Limit on the context lines before and after a hit: no more are shown.
MAX_CONTEXT_LINES = 100
FOOTER_BYTES = 130

_FILE = re.compile(rb"\./([^\0]*)\0()()()")
# ripgrep 13 gives no column for an empty match at the end of a last line that has no newline.
_HIT = re.compile(rb"\./([^\0]*)\0(\d+):(?:(\d+):)?(\d+):.*\n")


class Hit(NamedTuple):
    name: str
    line: int
    column: int  # in bytes, from 1; 0 for a context line
    offset: int  # of the line, not counting a BOM


class EngineOutput:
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
        """ripgrep also exits with 2, but silently, for a closed folder."""
        has_complaint = bool(self.last_words) and b"\0" not in self.last_words
        return self.status not in (None, 0, 1) and has_complaint and not self.hits

    def take(self, chunk: bytes) -> None:
        whole, ending, self._rest = (self._rest + chunk).rpartition(self._ending)
        self.last_words = (self.last_words + chunk)[-1000:]
        for path, records in groupby(self._record.findall(whole + ending), lambda r: r[0]):
            if self._wanted(name := os.fsdecode(path)):
                self.hits += (
                    Hit(name, int(n or 0), int(c or 1), int(o or 0)) for _, n, c, o in records
                )
        if len(self.hits) > MAX_HITS:
            self.enough.cancel()


class Searcher:
    def __init__(self, places: Places, selection: Selection, redactor: Redactor) -> None:
        self._places = places
        self._selection = selection
        self._area = selection.area
        self._redactor = redactor

    async def search(self, call: Search, max_bytes: int) -> str:
        pattern, selection, top = call.pattern or "", self._selection, self._area.top
        if pattern and self._places.is_secret(selection.place):
            raise ToolError(
                f"{selection.place.name} may hold secrets. Only fs-read can ask for it."
            )

        if selection.is_empty:
            return self._nothing_found(call)

        def wanted(name: str) -> bool:
            return selection.wants(name) and not (pattern and holds_secrets(top + name))

        runs = [EngineOutput(not pattern, wanted)]  # the last one counts, even if time runs out

        async def run(argv: list[str]) -> EngineOutput:
            runs.append(found := EngineOutput(not pattern, wanted))
            with found.enough:
                async with spawn(tethered(argv), cwd=top) as child:
                    found.status = await child.follow(found.take)
            return found

        with trio.move_on_after(SEARCH_SECONDS) as deadline:
            ripgrep = await trio.to_thread.run_sync(self._ripgrep, pattern)
            if ripgrep and len((await run(ripgrep)).hits) > MAX_HITS:
                await run([*ripgrep, "--sort=path"])  # slower, but the first hits are the first
            needs_matcher = not ripgrep or runs[-1].was_refused
            if needs_matcher and (await run(self._matcher(pattern))).status:
                raise ToolError(runs[-1].last_words.decode(errors="replace").strip())
        hits = sorted(runs[-1].hits, key=lambda h: (os.fsencode(h.name).split(b"/"), h.line))
        lines, count, total = await trio.to_thread.run_sync(self._lines, hits, call, max_bytes)
        if deadline.cancelled_caught:
            lines.append(f"[stopped after {SEARCH_SECONDS} s; narrow the pattern or the glob]")
        elif count < total or len(hits) > MAX_HITS:
            whole = f"over {MAX_HITS}" if len(hits) > MAX_HITS else total
            what = "matches" if pattern else "files"
            lines.append(f"[{count} of {whole} {what}; narrow the pattern or the glob]")
        return "\n".join(lines) or self._nothing_found(call)

    def _nothing_found(self, call: Search) -> str:
        pattern, project = call.pattern or "", self._places.project
        if "\n" in pattern or "\\n" in pattern:
            return "No matches. Each line is matched alone, so a pattern cannot span lines."
        if "\\|" in pattern:
            return "No matches. \\| is a literal bar here; write a|b for alternatives."
        no_matches = "No matches. Binary files and secrets are left out, and ignored"
        text = no_matches if pattern else "No files. Ignored"
        text += " files need a path that names them or their folder."
        if not call.path and project.start != project.root:
            text += f' path="{project.name(project.root)}" takes in the whole repository.'
        if not pattern.isascii():
            text += " In a file that is not UTF-8, only ASCII can match."
        return text

    def _ripgrep(self, pattern: str) -> list[str] | None:
        area, (text, is_plain, *_) = self._area, read_pattern(pattern)
        program = find_program("rg", self._places.project.root)
        if program is None or not is_plain:
            return None
        argv = [program, "--no-config", "--no-messages", "--no-ignore-messages", "--null"]
        argv += ["--hidden", "--no-ignore-global", "--no-ignore-dot", "--no-ignore-parent"]
        argv += ["--glob=!.git"] if area.ignoring else ["--glob=!.git", "--no-ignore"]
        if not area.is_repository:
            argv += ["--no-require-git", "--no-ignore-exclude"]
        for folder in [*area.skipped, *self._selection.beside()]:
            if (name := folder[len(area.top) :]).isprintable():
                argv.append("--glob=!/" + re.sub(r"([][*?{}\\ ])", r"\\\1", name))
        # A --glob would bring ignored files back. A type does not, and spares most of the reading.
        globs = alternatives(self._selection.glob)
        endings = [re.fullmatch(r"(?:(?!!).*/)?(\*\.\w+)", glob) for glob in globs]
        if all(endings):
            argv += [f"--type-add=wanted:{ending[1]}" for ending in endings if ending]
            argv.append("--type=wanted")
        where = "./" + area.inside * area.is_one_file
        if not pattern:
            return [*argv, "--files", where]
        argv += ["--no-heading", "--with-filename", "--line-number", "--column", "--byte-offset"]
        return [*argv, "--crlf", "--no-mmap", "--max-columns=1", "--regexp", text, where]

    def _matcher(self, pattern: str) -> list[str]:
        # With -P, nothing in the project is imported.
        package, area = str(Path(__file__).resolve().parents[4]), self._area
        module = "nodwyn.tools.files.search.matcher"
        start = f"import sys; sys.path.append({package!r}); import {module} as m; m.main()"
        request = [pattern, self._selection.glob, "1" * area.ignoring, str(area.depth)]
        return [sys.executable, "-P", "-c", start, *request, area.top, area.inside, *area.skipped]

    def _lines(self, hits: list[Hit], call: Search, max_bytes: int) -> tuple[list[str], int, int]:
        """As many as fit, how many hits they show, and how many there are."""
        pattern = read_pattern(call.pattern) if call.pattern else None
        context = min(call.context or 0, MAX_CONTEXT_LINES)
        lines: list[str] = []
        room, count, total = max_bytes - FOOTER_BYTES, 0, 0
        for name, group in groupby(hits[:MAX_HITS], lambda hit: hit.name):
            # The file may be binary, or have gone.
            with suppress(OSError, ToolError), ExitStack() as held:
                path, found = self._selection.path(name), list(group)
                label = shown(self._places.project.name(path))
                rows: Iterable[tuple[str, bool]] = [(label, True)]
                if pattern:
                    file = held.enter_context(self._text_file(path))
                    found = _visible(file, found, pattern)
                    rows = _rows(file, label, found, context)
                total += len(found)
                for line, is_hit in rows if room >= 0 else ():
                    if (room := room - len(line.encode()) - 1) < 0:
                        break
                    lines += [line] if lines or line != "--" else []
                    count += is_hit
        return lines, count, total

    @contextmanager
    def _text_file(self, path: str) -> Iterator[Excerpts]:
        place = self._places.find(path)
        if place.path != path:
            raise ToolError(f"{path} has just become a link.")
        with place.open() as (descriptor, status):
            file = Excerpts(descriptor, status.st_size, self._redactor)
            require_text(file.read(0, SNIFF_BYTES), path, file.size)
            yield file


def _visible(file: Excerpts, hits: list[Hit], pattern: Pattern) -> list[Hit]:
    """Those that owe nothing to a secret, with offsets that count a BOM."""
    bom, kept = len(BOM_UTF8) * (file.read(0, len(BOM_UTF8)) == BOM_UTF8), []
    for hit in hits:
        if column := visible_column(file, hit.offset + bom, hit.column, pattern):
            kept.append(hit._replace(column=column, offset=hit.offset + bom))
    return kept


def _rows(file: Excerpts, label: str, hits: list[Hit], context: int) -> Iterator[tuple[str, bool]]:
    """Lines as grep prints them, each with whether it is a hit."""
    previous = -1
    for row in _with_context(file, hits, context):
        if context and row.line != previous + 1:
            yield "--", False
        sign, previous = ":" if row.column else "-", row.line
        yield f"{label}{sign}{row.line}{sign}{_text(file, row)}", bool(row.column)


def _with_context(file: Excerpts, hits: list[Hit], context: int) -> Iterator[Hit]:
    done = 0  # the last line given
    for hit, following in zip_longest(hits, hits[1:]):
        line = max(hit.line - context, done + 1)
        last = min(hit.line + context, following.line - 1 if following else hit.line + context)
        at = file.lines_back(hit.offset, hit.line - line + 1) if line < hit.line else hit.offset
        while line <= last and at < file.size:
            yield hit if line == hit.line else Hit(hit.name, line, 0, at)
            done, line, at = line, line + 1, file.line_end(at) if line < last else at


def _text(file: Excerpts, row: Hit) -> str:
    start = row.offset
    if row.column > MAX_LINE_BYTES // 2:
        start += row.column - 1 - MAX_LINE_BYTES // 4
        start = file.whole_end(max(start - MAX_LINE_BYTES, row.offset), start)
    line = file.read(start, start + MAX_LINE_BYTES + 2).partition(b"\n")[0].removesuffix(b"\r")
    is_cut = len(line) > MAX_LINE_BYTES
    end = file.whole_end(start, start + MAX_LINE_BYTES) if is_cut else start + len(line)
    return "…" * (start > row.offset) + file.text(start, end) + "…" * is_cut
