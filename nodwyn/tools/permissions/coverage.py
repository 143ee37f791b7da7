"""What "always" covers for a command.

By default that is the same command, letter for letter. Only the families listed here are wider,
since none of their members can destroy what another would leave alone.
"""

import re
import shlex
from itertools import pairwise

from nodwyn.tools.permissions.command_line import Command, read_command_line

# Limit on a command for which "always" is offered: it can be allowed only once.
MAX_REMEMBERED_CHARS = 300

_WITH_ANY_ARGUMENTS = re.compile(
    r"(cat|cd|cut|df|diff|du|echo|grep|head|ls|mkdir|nl|pwd|stat|tail|tr|wc|which|git status)"
    r"(?= |$)"
)
_WITH_THE_SAME_OPTIONS = re.compile(
    r"(git (add|blame|commit|diff|grep|log|show|checkout -b|switch -c)|rg"
    r"|(uv run |poetry run |[\w./-]*python[\d.]* -m |[\w./-]+/)?(pytest|unittest|mypy|ruff check)"
    r"|(npm|pnpm|yarn|bun) test|(cargo|go) (build|check|clippy|test|vet))(?= |$)"
)


def coverage(text: str) -> list[str]:
    """The grants that together allow this line. "..." stands for the words that may differ.

    A line with any other part is covered only whole: `cd build && rm -r *` is not `rm -r *`.
    """
    line = read_command_line(text)
    families = [family(command) for command in line.commands]
    if line.is_plain and families and None not in families:
        return list(dict.fromkeys(filter(None, families)))
    return exactly(text)


def exactly(text: str) -> list[str]:
    text = text.strip()
    return [text] if len(text) <= MAX_REMEMBERED_CHARS and text.isprintable() else []


def is_family(grant: str) -> bool:
    return grant.endswith(" ...")


def family(command: Command) -> str | None:
    words = [word or "" for word in command.words]
    text = shlex.join(words)
    if found := _WITH_ANY_ARGUMENTS.match(text):
        return f"{found[0]} ..."
    if not (found := _WITH_THE_SAME_OPTIONS.match(text)):
        return None
    rest = words[len(found[0].split()) :]
    for word, following in pairwise(rest):
        if re.fullmatch(r"--[\w-]+|-o|-[a-z]{5,}", word) and not following.startswith("-"):
            return None  # the next word may be its value, as in `--output FILE`
    options = [word for word in rest if word.startswith("-")]
    return " ".join([found[0], *map(shlex.quote, options), "..."])
