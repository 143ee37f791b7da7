"""Globs and ignore rules, as git reads them.

Each becomes a regular expression that never backtracks: every `*` or `**` but the last takes the
shortest text that lets what follows it match, for good. No other choice could do better.
"""

import re
import warnings
from collections.abc import Callable, Iterable

from nodwyn.errors import UsageError

# Limit on the alternatives that a glob's braces make: the call fails.
MAX_ALTERNATIVES = 256
# Limit on a glob: the call fails.
MAX_GLOB_CHARS = 1000

WILDCARD = re.compile(r"[*?\[{\\]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^]\\])*+\]|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(\w+):\]|\\(.)|.", re.DOTALL)
_POSIX = {
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "alnum": "a-zA-Z0-9",
    "upper": "A-Z",
    "lower": "a-z",
    "space": r" \t\n\r\f\v",
    "blank": r" \t",
    "xdigit": "0-9a-fA-F",
    "punct": r"!-/:-@\[-`{-~",
}


def alternatives(glob: str) -> list[str]:
    """`*.{c,h}` is `*.c` and `*.h`."""
    done, waiting = [], [glob]
    while waiting:
        glob = waiting.pop()
        if found := _BRACES.search(glob):
            waiting += (
                glob[: found.start()] + o + glob[found.end() :] for o in found[1].split(",")
            )
        else:
            done.append(glob)
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise UsageError(f"glob has over {MAX_ALTERNATIVES} alternatives. Use a wildcard.")
    return done


def check_glob(glob: str) -> None:
    if "\0" in glob or len(glob) > MAX_GLOB_CHARS:
        raise UsageError("glob must be a short pattern, such as src/**/*.py.")


def compile_glob(glob: str) -> Callable[[str], bool]:
    """As a line of .gitignore reads, with braces. A leading ! selects all other files."""
    if not glob:
        return lambda name: True
    negated = glob.startswith("!")
    # A glob that names a folder selects the files in it.
    rules = [
        _translate(line) + ("/" if line.endswith("/") else "(?:/|\\Z)")
        for line in alternatives(glob.removeprefix("!"))
    ]
    try:
        rule = _compile("|".join(rules))
    except re.error:
        raise UsageError(f"glob {glob!r} is malformed. An example is src/**/*.py.") from None
    return lambda name: (rule.match(name) is not None) != negated


def compile_rule(line: str) -> re.Pattern[str]:
    """Matches a path from the ignore file's folder on; a folder's path ends in a slash."""
    return _compile(_translate(line) + ("/\\Z" if line.endswith("/") else "/?\\Z"))


def any_rule(rules: Iterable[re.Pattern[str]]) -> re.Pattern[str]:
    return _compile("|".join(rule.pattern for rule in rules))


def _compile(regex: str) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore"):  # of sets that a later Python may read otherwise
        return re.compile(regex, re.DOTALL)


def _translate(line: str) -> str:
    line = line.rstrip("/")
    names = line.removeprefix("/").split("/") if "/" in line else ["**", line]
    if names[-1] == "**":
        names.append("*")
    runs: list[list[str]] = [[]]  # the names between one ** and the next
    for name in names[:-1]:
        if name == "**":
            runs.append([])
        else:
            runs[-1].append(_translate_name(name) + "/")
    runs[-1].append(_translate_name(names[-1]))
    return _join(["".join(run) for run in runs], "(?:[^/]++/)*")


def _translate_name(name: str) -> str:
    runs = [""]  # the text between one * and the next
    for token in _TOKEN.findall(name):
        if token == "*":
            runs.append("")
        elif token == "?":
            runs[-1] += "[^/]"
        elif token[0] == "[" and len(token) > 1:
            negated = token[1] in "!^"
            runs[-1] += f"(?!/)[{'^' * negated}{_MEMBER.sub(_member, token[1 + negated : -1])}]"
        else:
            runs[-1] += re.escape(token[-1])
    runs[-1] += "(?![^/])"
    return f"(?=[^/])(?>{_join(runs, '[^/]*')})"


def _member(found: re.Match[str]) -> str:
    if found[1]:
        return _POSIX.get(found[1], "")
    return "-" if found[0] == "-" else re.escape(found[2] or found[0])


def _join(runs: list[str], anything: str) -> str:
    if len(runs) == 1:
        return runs[0]
    middle = "".join(f"(?>{anything}?{run})" for run in runs[1:-1])
    return f"{runs[0]}{middle}{anything}{runs[-1]}"
