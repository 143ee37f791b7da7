"""Read the files in which people instruct an agent. A project's never lead outside it."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from nodwyn.tools.project import Project, user_home

# Limit on AGENTS.md, a file that it imports, a skill or a prompt file: it is refused.
MAX_INSTRUCTIONS_BYTES = 256 * 1024
# Limit on the skills or prompt files in one folder: the rest are left out.
MAX_MATCHING_FILES = 500

_OUTSIDE = "it leads outside the project"


class Found(Struct):
    path: str
    text: str | None = None
    problem: str | None = None


def in_project(project: Project, pattern: str) -> Iterator[Found]:
    """A stranger's clone must not send a file from elsewhere to a model by naming or linking it."""

    def why_closed(file: Path) -> str | None:
        real = os.path.realpath(file)
        if not Path(real).is_relative_to(project.root) or project.is_own(real):
            return _OUTSIDE
        why = project.why_guarded(real, str(file))
        return why and f"it {why}"

    root = Path(project.root)
    if pattern.startswith("~") or not Path(os.path.normpath(root / pattern)).is_relative_to(root):
        yield Found(pattern, problem=_OUTSIDE)
    # When the project is the home folder, its hidden files are the user's own.
    elif not project.is_private(str(root / pattern)):
        yield from _matching(root, os.path.relpath(root / pattern, root), "", why_closed)


def of_user(config_dir: Path, pattern: str) -> Iterator[Found]:
    def why_closed(file: Path) -> str | None:
        return None if file.resolve().suffix == ".md" else "it is not a .md file"

    if pattern.startswith("~/"):
        return _matching(Path(user_home()), pattern[2:].lstrip("/"), "~/", why_closed)
    if pattern.startswith("/"):
        return _matching(Path("/"), pattern.lstrip("/"), "/", why_closed)
    return _matching(config_dir, pattern, "", why_closed)


def _matching(
    base: Path, pattern: str, prefix: str, why_closed: Callable[[Path], str | None]
) -> Iterator[Found]:
    """Only `*` is special: `app/[id]/` is a real folder."""
    glob = pattern.replace("[", "[[]").replace("?", "[?]")
    try:
        files = sorted(base.glob(glob)) if "*" in pattern else [base / pattern]
    except (OSError, ValueError, RecursionError):
        yield Found(prefix + pattern, problem="it is too long, or has ** within a name; use one *")
        return
    for file in islice(filter(os.path.isfile, files), MAX_MATCHING_FILES):
        name = prefix + str(file.relative_to(base))
        why = why_closed(file)
        yield Found(name, problem=why) if why else _read(name, file)


def _read(name: str, file: Path) -> Found:
    try:
        if file.stat().st_size > MAX_INSTRUCTIONS_BYTES:
            return Found(name, problem=f"it is over {MAX_INSTRUCTIONS_BYTES >> 10} KB; shorten it")
        return Found(name, file.read_text("utf-8-sig").strip())
    except OSError as error:
        return Found(name, problem=f"it cannot be read: {error.strerror}")
    except UnicodeDecodeError:
        return Found(name, problem="it is not UTF-8; save it again in that encoding")
