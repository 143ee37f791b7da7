"""The glob and the pattern of fs-search, read in one way whichever engine runs."""

import re
import warnings
from collections.abc import Callable

from pathspec import GitIgnoreSpec

from nodwyn.tools.call import ToolError

MAX_ALTERNATIVES = 256
MAX_PATTERN = 4000
MAX_GLOB = 1000

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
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
            raise ToolError(f"glob has over {MAX_ALTERNATIVES} alternatives. Use a wildcard.")
    return done


def compile_glob(glob: str) -> Callable[[str], bool]:
    """As a line of .gitignore reads, with braces. A leading ! selects all other files."""
    if not glob:
        return lambda name: True
    negated = glob.startswith("!")
    lines = [re.sub(r"^([#!])", r"\\\1", line) for line in alternatives(glob.removeprefix("!"))]
    try:
        rules = [rule.regex for rule in GitIgnoreSpec.from_lines(lines).patterns if rule.regex]
    except (ValueError, re.error):
        raise ToolError(f"glob {glob!r} is malformed. An example is src/**/*.py.") from None
    return lambda name: any(rule.search(name) for rule in rules) != negated


def compile_pattern(pattern: str) -> re.Pattern[str]:
    if len(pattern) > MAX_PATTERN or "\0" in pattern:
        raise ToolError(f"pattern must be at most {MAX_PATTERN} characters, without NUL.")
    pattern = re.sub(r"\[:(\w+):\]", lambda found: _POSIX.get(found[1], found[0]), pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ToolError(
            f"pattern is not a regular expression: {error}. Put \\ before a literal ( [ * or +."
        ) from None
