"""What fs-search runs where ripgrep cannot: the same files, and hits in the same format.

It is a process of its own, so that a runaway pattern costs the others no time and no memory.
"""

import os
import re
import resource
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

import regex

from nodwyn.tools.files.globs import compile_glob
from nodwyn.tools.files.search.patterns import read_pattern
from nodwyn.tools.files.walk import Area

BLOCK_BYTES = 64 * 1024
# Limit on the memory of a search that ripgrep does not run: the call fails.
MAX_MEMORY_BYTES = 512 * 2**20

_ODD = re.compile("[\r\udc80-\udcff]")


class Matcher:
    def __init__(self, pattern: str) -> None:
        text, is_plain, careful, _ = read_pattern(pattern)
        self._usual, self._careful = regex.compile(text), regex.compile(careful)
        # A plain pattern that matches a line also matches the block around it.
        self._anywhere = regex.compile(text if is_plain else "", regex.MULTILINE)

    def hits(self, path: str) -> Iterator[bytes]:
        """`line:column:offset:` for each matching line, up to the block with the first NUL."""
        number, offset = 1, 0
        with suppress(OSError), open(path, "rb", buffering=BLOCK_BYTES) as stream:  # noqa: PTH123
            while (block := stream.read(BLOCK_BYTES)) and b"\0" not in block:
                block += stream.readline()
                if number == 1:
                    block = block.removeprefix(BOM_UTF8)
                yield from self._hits_in(block, number, offset)
                number, offset = number + block.count(b"\n"), offset + len(block)

    def _hits_in(self, block: bytes, first: int, offset: int) -> Iterator[bytes]:
        text = block.decode(errors="surrogateescape").replace("\r\n", "\n")
        if not text or not self._anywhere.search(text):
            return
        search = (self._careful if _ODD.search(text) else self._usual).search
        starts = accumulate((len(raw) + 1 for raw in block.split(b"\n")), initial=offset)
        lines = text.removesuffix("\n").split("\n")
        for number, (line, start) in enumerate(zip(lines, starts, strict=False), first):
            if found := search(line):
                column = len(line[: found.start()].encode(errors="surrogateescape")) + 1
                yield b"%d:%d:%d:" % (number, column, start)


def search(pattern: str, glob: str, area: Area) -> None:
    wanted, matcher, out = compile_glob(glob), Matcher(pattern), sys.stdout.buffer
    for name in area.names():
        if not area.is_one_file and not wanted(name[len(area.inside) :]):
            continue
        label = b"./" + os.fsencode(name) + b"\0"
        if not pattern:
            out.write(label)
        elif found := b"".join(label + hit + b"\n" for hit in matcher.hits(area.top + name)):
            out.write(found)
            out.flush()


def main() -> None:
    pattern, glob, ignoring, depth, top, inside, *skipped = sys.argv[1:]
    with suppress(ValueError):  # the user's own limit is lower
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    try:
        search(pattern, glob, Area(top, inside, bool(ignoring), skipped, int(depth)))
    except (regex.error, RecursionError, OverflowError) as error:
        sys.exit(
            f"pattern is not a regular expression: {error}. Put \\ before a literal ( [ * or +."
        )
    except MemoryError:
        sys.exit("The search ran out of memory. Use smaller counts in the pattern's {...}.")
