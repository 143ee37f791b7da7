"""Find and read the files that a strategy includes, without running any of it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nodwyn.errors import UsageError
from nodwyn.interpreter.failures import error_at
from nodwyn.interpreter.sources import SHIPPED, Source, included_name, read_source, scheme_dir

# Limit on includes within includes: the strategy does not load.
MAX_INCLUDE_DEPTH = 16
# Limit on the files that one strategy file includes, at all depths: the strategy does not load.
MAX_INCLUDES = 200

# Enough of Scheme's syntax to see the top-level forms. Chibi's reader is not memory-safe, so it
# never reads a project's file that is not trusted yet. It can include only what is found here.
_TOKEN = re.compile(
    r"""(?P<comment>;[^\n]*) | \#\| | \#; | \#\\. | "(?:\\.|[^"\\])*+"? | \|(?:\\.|[^|\\])*+\|?
        | [()'`] | [^\s()";|]+""",
    re.VERBOSE | re.DOTALL,
)
_BLOCK_COMMENT_MARK = re.compile(r"#\||\|#")


def read_strategy(path: Path | str) -> Source:
    return with_includes(read_source(path))


def with_includes(source: Source, project: Path | None = None) -> Source:
    """`source` with every file that it includes, which must lie in `project` if that is given."""
    found: dict[str, Source] = {}

    def follow(includer: Source, chain: list[str]) -> None:
        for line, path in _includes(includer.text):
            name = included_name(includer.name, path)
            try:
                _check_chain(name, chain)
                if name in found:
                    continue
                if len(found) == MAX_INCLUDES:
                    raise UsageError(f"a strategy includes at most {MAX_INCLUDES} files")
                found[name] = _read(name, project)
            except UsageError as error:
                raise error_at(includer.name, line, f"include: {error}", "usage") from None
            follow(found[name], [*chain, name])

    follow(source, [source.name])
    return source._replace(includes=tuple(found.values()))


def shipped_strategies() -> list[str]:
    return sorted(file.stem for file in (scheme_dir() / "strategies").glob("*.scm"))


def _read(name: str, project: Path | None) -> Source:
    if name.startswith(SHIPPED):
        file = scheme_dir() / "strategies" / name.removeprefix(SHIPPED)
        if not file.is_file():
            known = ", ".join(shipped_strategies())
            raise UsageError(f"give a file's name with its .scm, or one of: {known}")
        return Source(name, read_source(file).text)
    real = Path(os.path.realpath(name))
    if project and not (
        Path(name).absolute().is_relative_to(project) and real.is_relative_to(project.resolve())
    ):
        raise UsageError(f"{name} is outside the project; copy it into .nodwyn/")
    if real.suffix != ".scm":
        raise UsageError(f"{real} is no Scheme file; its name must end in .scm")
    if os.path.lexists(real) and not real.is_file():
        raise UsageError(f"{name} is not a plain file")
    return read_source(name)


def _check_chain(name: str, chain: list[str]) -> None:
    if not name.isprintable() or "\\" in name:
        raise UsageError("write the file's name with no backslash and no control character")
    if os.path.realpath(name) in map(os.path.realpath, chain):
        circle = " -> ".join(Path(each).name for each in [*chain, name])
        raise UsageError(f"a file cannot include itself: {circle}")
    if len(chain) > MAX_INCLUDE_DEPTH:
        raise UsageError(f"includes nest at most {MAX_INCLUDE_DEPTH} deep")


def _includes(text: str) -> Iterator[tuple[int, str]]:
    """The line and the path of each string in a top-level (include ...)."""
    if "include" not in text:
        return
    depth, previous, live, including = 0, "", False, False
    for token in _tokens(text):
        word = token[0]
        if word == "(":
            live = depth == 0 and previous not in ("#;", "'", "`")
            depth += 1
        elif word == ")":
            depth, including = depth - 1, False
        elif previous == "(":
            including = live and word == "include"
        elif including and word.startswith('"') and previous != "#;":
            yield text.count("\n", 0, token.start()) + 1, word[1:-1]
        previous = word


def _tokens(text: str) -> Iterator[re.Match[str]]:
    at = 0
    while token := _TOKEN.search(text, at):
        at = token.end()
        if token[0] == "#|":
            at = _end_of_block_comment(text, at)
        elif not token["comment"]:
            yield token


def _end_of_block_comment(text: str, at: int) -> int:
    depth = 1
    for mark in _BLOCK_COMMENT_MARK.finditer(text, at):
        depth += 1 if mark[0] == "#|" else -1
        if depth == 0:
            return mark.end()
    return len(text)
