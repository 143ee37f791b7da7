"""Keeping masks out of git's index, and so out of stashes and commits.

Inside the sandbox git ignores a masked file. If it is forced to add one, a filter refuses.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from nodwyn.tools.sandbox.git import find_repository, last_named
from nodwyn.tools.sandbox.mounts import Mounts
from nodwyn.tools.sandbox.scratch import Scratch

_SETTINGS = """\
[core]
excludesFile = {place}.excludes
attributesFile = {place}.attributes
[filter "nodwyn-mask"]
required = true
smudge = cat
clean = "echo %f has stand-ins for its secrets in the sandbox, so git must not store it. >&2; false"
"""


def keep_out_of_git(
    masked: Iterable[str],
    root: str,
    users: list[Path],
    home: Path,
    mounts: Mounts,
    scratch: Scratch,
) -> dict[str, str]:
    """Gives git's settings for that. `users` are the files of the user's own, which still apply."""
    patterns: dict[tuple[Path, Path], list[str]] = {}
    for path in map(Path, sorted(masked)):
        found = find_repository(path.parent)
        top = found.top if found else Path(root)  # where a command may yet make a repository
        if path.is_relative_to(top):
            folders = (found.own, found.common) if found else (top / ".git", top / ".git")
            patterns.setdefault(folders, []).append(_pattern(f"/{path.relative_to(top)}"))
    settings = {}
    for number, ((own, common), names) in enumerate(patterns.items()):
        place, theirs = f"/run/nodwyn/git-{number}", [*users, common / "config"]
        contents = {"": _SETTINGS.format(place=place)}
        for kind, ending in (("excludes", ""), ("attributes", " filter=nodwyn-mask")):
            lines = [last_named(kind, theirs, home), *(name + ending for name in names), ""]
            contents[f".{kind}"] = "\n".join(lines)
        for suffix, content in contents.items():
            mounts.stand_in(place + suffix, scratch.file(os.fsencode(content)))
        settings[f"includeIf.gitdir:{_pattern(str(own))}.path"] = place
    return settings


def _pattern(path: str) -> str:
    """A space would end the pattern of an attribute."""
    return re.sub(r"\s", "?", re.sub(r"[*?\[\\]", r"\\\g<0>", path))
