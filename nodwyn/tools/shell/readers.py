"""Which command lines have no need to write, and so none of a checkpoint.

Nothing rests on this being right: such a line runs with the project mounted read-only. git is not
here, as even `git status` may write, through a filter such as LFS.
"""

import re
from collections.abc import Callable

from nodwyn.tools.permissions.command_line import read_command_line

_LONGEST_LINE = 4000  # a longer one is a script, which is slow to take apart

_NEVER_WRITE = """
    basename cat cd cmp comm cut df diff dirname du echo egrep fgrep grep head ls md5sum nl od
    printf pwd readlink realpath sha1sum sha256sum stat tac tail tr true wc which
"""
_PRINTS_LINES = re.compile(r"((\d+|\$)(,(\+?\d+|\$))?p;?)+")


def _without(option: str) -> Callable[[list[str]], bool]:
    return lambda arguments: not any(re.match(option, word) for word in arguments)


def _sed_prints_lines(arguments: list[str]) -> bool:
    flag, script, *files = [*arguments, "", ""]
    return flag == "-n" and bool(_PRINTS_LINES.fullmatch(script)) and _without("-")(files)


# Given its arguments, whether the program only reads.
_PROGRAMS: dict[str, Callable[[list[str]], bool]] = {
    **dict.fromkeys(_NEVER_WRITE.split(), lambda _: True),
    "find": _without("-(delete|exec|ok|fls|fprint|writable)"),
    "rg": _without("--(pre|hostname-bin)"),
    "sed": _sed_prints_lines,
    "sort": _without(r"-\w*[oT]|--[otc]"),  # its output, its temporary folder, a compressor
    "tree": _without(r"-\w*[oR]"),
    "uniq": _without("(?!-.)"),  # a second file would be its output
}


def only_reads(text: str) -> bool:
    first = text.split(maxsplit=1)[0] if text.strip() else ""
    if first not in _PROGRAMS or len(text) > _LONGEST_LINE:  # spares loading the grammar
        return False
    line = read_command_line(text)
    return line.is_plain and all(_reads(command.words) for command in line.commands)


def _reads(words: list[str | None]) -> bool:
    program, *arguments = [word or "" for word in words or [""]]
    return program in _PROGRAMS and _PROGRAMS[program](arguments)
