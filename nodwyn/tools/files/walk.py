"""What fs-search runs where there is no ripgrep: the same files, in the same format.

It is a process of its own, because that is the only way to stop a runaway regular expression.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import msgspec
from pathspec import GitIgnoreSpec

from nodwyn.tools.files.globs import compile_glob, compile_pattern
from nodwyn.tools.sandbox.git import find_repository

BLOCK_BYTES = 64 * 1024

Rules = list[tuple[int, re.Pattern[str], bool]]  # the length of its folder; whether it ignores


def _rules(file: Path, folder: str) -> Rules:
    """The rules of one ignore file, the strongest first."""
    rules: Rules = []
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises in a closed folder
        return rules
    with suppress(OSError):
        for line in file.read_text("utf-8-sig", "replace").split("\n"):
            # Each folder is judged as it is entered, so a rule is about the last name alone.
            line = re.sub(r"/\*\*$", "/**/*", line.rstrip("\r"))
            with suppress(ValueError, re.error):  # git skips a malformed line too
                for rule in GitIgnoreSpec.from_lines([line]).patterns:
                    if rule.include is not None and rule.regex:
                        rules.append((len(folder), _exact(rule.regex.pattern), rule.include))
    return rules[::-1]


def _exact(regex: str) -> re.Pattern[str]:
    """pathspec marks the slash after which a rule goes on to match a folder's contents."""
    regex = regex.replace("(?P<ps_d>/).*", "(?P<ps_d>/)").replace("(?P<ps_d>/)", "/$")
    return re.compile(regex, re.DOTALL)


def _inherited(root: Path) -> Rules:
    repository = find_repository(root)
    if repository is None:
        return []
    rules = _rules(repository.common / "info/exclude", f"{repository.top}/")
    for folder in reversed(root.parents):
        if folder.is_relative_to(repository.top):
            rules = _rules(folder / ".gitignore", f"{folder}/") + rules
    return rules


def files(folder: str, rules: Rules, skipped: list[str], nested: bool) -> Iterator[str]:
    """In sorted order. `nested`: a repository below starts its rules afresh."""
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: os.fsencode(entry.name))
    except OSError:
        return
    if any(entry.name == ".gitignore" for entry in entries):
        rules = _rules(Path(folder, ".gitignore"), folder) + rules
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        path = entry.path + "/" * is_folder
        ignored = next((ignores for at, rule, ignores in rules if rule.search(path[at:])), False)
        if ignored or entry.name == ".git" or entry.path in skipped:
            continue
        if is_folder:
            afresh = nested and os.path.lexists(path + ".git")
            yield from files(path, _inherited(Path(path)) if afresh else rules, skipped, nested)
        elif entry.is_file(follow_symlinks=False):
            yield path


def hits(path: str, pattern: re.Pattern[str]) -> Iterator[bytes]:
    """`line:column:offset:` for each matching line, up to the block with the first NUL."""
    anywhere = re.compile(pattern.pattern, re.MULTILINE)
    sees_lines = re.search(r"\\[AZ]|\(\?<?[!=]", pattern.pattern)  # may match a line alone only
    number, offset = 1, 0
    with suppress(OSError), open(path, "rb", buffering=BLOCK_BYTES) as stream:  # noqa: PTH123
        while (block := stream.read(BLOCK_BYTES)) and b"\0" not in block:
            block += stream.readline()
            if number == 1:
                block = block.removeprefix(b"\xef\xbb\xbf")
            text = block.decode(errors="surrogateescape").replace("\r\n", "\n")
            if sees_lines or anywhere.search(text):
                starts = accumulate((len(raw) + 1 for raw in block.split(b"\n")), initial=offset)
                lines = text.removesuffix("\n").split("\n")
                for at, (line, start) in enumerate(zip(lines, starts, strict=False), number):
                    if found := pattern.search(line):
                        column = len(line[: found.start()].encode(errors="surrogateescape")) + 1
                        yield b"%d:%d:%d:" % (at, column, start)
            number, offset = number + block.count(b"\n"), offset + len(block)


def main() -> None:
    pattern, glob = msgspec.json.decode(sys.argv[1], type=tuple[str, str])
    root, skipped = Path.cwd(), sys.argv[2:]
    wanted, regex = compile_glob(glob), compile_pattern(pattern)
    start, out = str(root).rstrip("/") + "/", sys.stdout.buffer
    for path in files(start, _inherited(root), skipped, find_repository(root) is not None):
        name = path[len(start) :]
        if not wanted(name):
            continue
        label = b"./" + os.fsencode(name) + b"\0"
        if not pattern:
            out.write(label)
        elif found := b"".join(label + hit + b"\n" for hit in hits(path, regex)):
            out.write(found)
            out.flush()
