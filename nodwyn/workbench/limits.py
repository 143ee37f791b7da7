"""Write the table of limits: `python -m nodwyn.workbench.limits > docs/limits.md`.

A limit is a constant under a comment of the form "Limit on WHAT: what happens past it."
"""

import re
import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from nodwyn.interpreter.sources import scheme_dir

_INTRODUCTION = """\
# Limits

<!-- Generated: python -m nodwyn.workbench.limits > docs/limits.md -->

Every fixed limit of size, nesting, time and rate. The limits on a turn's requests, tool calls,
tokens, cost and time are yours to set, under `[limits]` in the [config](config.md). Those of the
library are variables that a strategy can redefine. [log.md](log.md#the-window) has the sizes of
the window.
"""

# By the start of a file's path; the first that fits. The sections come in this order.
_SECTIONS = {
    "Turns": ("session/", "scripting/", "journal/", "log/", "workbench/"),
    "Scheme": ("interpreter/", "scheme/runtime/"),
    "The library": ("scheme/",),
    "Tools": ("tools/",),
    "Checkpoints": ("checkpoints/",),
    "Servers": ("models/", "window/", "egress/"),
    "Config": ("config/", "cli/setup/"),
    "The daemon": ("daemon/",),
    "Screens": ("",),
}
_MARK = re.compile(r"(?m)^ *(?:#|//|;;) Limit on ")
_LIMIT = re.compile(
    _MARK.pattern + r"(?P<text>.*\n(?: *(?:#|//|;;) .*\n)*)(?:;;>.*\n)*"
    r" *(?:\(define |(?:export )?const )?(?P<name>[\w-]+)(?::[^=\n]+)? (?:= )?"
    r"(?P<value>[\d(][\d_ .*/+<()-]*)"
)
_UNITS = {
    "bytes": [(2**30, "GB"), (2**20, "MB"), (2**10, "KB"), (1, "bytes")],
    "seconds": [(86400, "d"), (3600, "h"), (60, "min"), (1, "s")],
    "chars": [(1, "characters")],
    "lines": [(1, "lines")],
    "tokens": [(1, "tokens")],
}


def limits() -> str:
    rows: dict[str, list[str]] = {section: [] for section in _SECTIONS}
    for path, source in _sources():
        section = next(name for name, starts in _SECTIONS.items() if path.startswith(starts))
        found = list(_LIMIT.finditer(source))
        if len(found) != len(_MARK.findall(source)):
            raise ValueError(f"{path}: a limit's comment is not followed by a plain number")
        rows[section] += (_row(path, *limit.group("text", "name", "value")) for limit in found)
    head = "| what | limit | past it | set in |\n|---|---|---|---|\n"
    tables = (f"\n## {name}\n\n{head}{''.join(each)}" for name, each in rows.items() if each)
    return _INTRODUCTION + "".join(tables)


def _sources() -> Iterator[tuple[str, str]]:
    package = Path(__file__).parents[1]
    for file in sorted([*package.rglob("*.py"), *package.rglob("*.js")]):
        yield str(file.relative_to(package)), file.read_text()
    for file in sorted(scheme_dir().rglob("*.scm")):
        yield f"scheme/{file.relative_to(scheme_dir())}", file.read_text()


def _row(path: str, comment: str, name: str, arithmetic: str) -> str:
    text = " ".join(re.sub(r"(?m)^ *(#|//|;;) ", "", comment).split()).replace("|", r"\|")
    what, _, past = text.removesuffix(".").partition(": ")
    if path.endswith(".scm"):
        value: float | Fraction = Fraction(arithmetic.strip(" )"))
    else:
        value = eval(arithmetic, {"__builtins__": {}})  # the pattern admits only arithmetic
    return f"| {what} | {_amount(value, name)} | {past} | `{path}` `{name}` |\n"


def _amount(value: float | Fraction, name: str) -> str:
    units = _UNITS.get(re.split("[_-]", name.lower())[-1], [(1, "")])
    size, unit = next((unit for unit in units if value and value % unit[0] == 0), units[-1])
    number = f"{int(value // size):,}" if value % size == 0 else str(value)
    return f"{number} {unit}".strip()


if __name__ == "__main__":
    sys.stdout.write(limits())
