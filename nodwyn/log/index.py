"""Find sessions, reading only the head of each log."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from nodwyn.errors import UsageError
from nodwyn.log.codec import decode_line
from nodwyn.log.events import SessionStart, UserMsg
from nodwyn.log.moves import present_place
from nodwyn.log.store import log_path

TITLE_CHARS = 100


class Summary(Struct):
    id: str
    updated: float
    repo: str = ""
    title: str = ""  # empty until there is a user message
    started: float = 0
    model: str | None = None  # the one that it opened on
    damaged: bool = False


def title_of(text: str) -> str:
    return " ".join(text.strip()[: 2 * TITLE_CHARS].split())[:TITLE_CHARS]


def list_sessions(sessions_dir: Path, repo: Path | str | None = None) -> list[Summary]:
    """Newest first."""
    return list(each_session(sessions_dir, repo))


def each_session(sessions_dir: Path, repo: Path | str | None = None) -> Iterator[Summary]:
    wanted = None if repo is None else os.path.realpath(repo)
    logs = sorted((log.stat().st_mtime, log.name, log.path) for log in _logs(sessions_dir))
    for updated, name, path in reversed(logs):
        summary = Summary(name.removesuffix(".jsonl"), updated)
        try:
            if not _read_head(sessions_dir, path, summary, wanted):
                continue
        except (OSError, ValueError):
            summary.damaged = True
        yield summary


def resolve_id(sessions_dir: Path, given: str, repo: Path | str) -> str:
    """`given` is an id, the start of one, or `last`."""
    if given == "last":
        for summary in each_session(sessions_dir, repo):
            if summary.title or (summary.damaged and summary.repo):  # never quietly an older one
                return summary.id
        raise UsageError(f"{repo} has no session yet; nodwyn sessions --all lists every project's")
    if log_path(sessions_dir, given).exists():
        return given
    found = sorted(log.name for log in _logs(sessions_dir) if log.name.startswith(given))
    if len(found) != 1:
        count = f"{len(found)} sessions begin with" if found else "there is no session"
        raise UsageError(f"{count} {given}; nodwyn sessions lists them")
    return found[0].removesuffix(".jsonl")


def _logs(sessions_dir: Path) -> list[os.DirEntry[str]]:
    if not sessions_dir.is_dir():
        return []
    with os.scandir(sessions_dir) as entries:
        logs = [entry for entry in entries if entry.name.endswith(".jsonl") and entry.is_file()]
    return [log for log in logs if log.stat().st_size]  # an empty one is only being created


def _read_head(sessions_dir: Path, path: str, summary: Summary, repo: str | None) -> bool:
    """Fill in the summary; False if the session is another project's."""
    with open(path, "rb") as file:  # noqa: PTH123 - a Path for each of thousands of logs is slow
        start = decode_line(file.readline())
        if not isinstance(start, SessionStart):
            raise ValueError("no session.start")
        place = present_place(sessions_dir, start, repo)
        if repo not in (None, place):
            return False
        summary.repo, summary.started = place, start.ts
        summary.model = start.model.model if start.model else None
        for line in file:
            wanted = b'"user.msg"' in line and line.endswith(b"\n")
            if wanted and isinstance(event := decode_line(line), UserMsg):
                summary.title = title_of(event.text)
                break
    return True
