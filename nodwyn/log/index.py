"""Find sessions. A list reads only the head of each log; a search reads what was said in it."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from nodwyn.errors import UsageError
from nodwyn.log.codec import decode_line
from nodwyn.log.events import AttemptAt, LlmResp, SessionStart, UserMsg
from nodwyn.log.moves import present_place
from nodwyn.log.store import log_path

TITLE_CHARS = 100

_CHARS_BEFORE_MATCH = 30
_SAID = (b'{"kind":"user.msg"', b'{"kind":"llm.resp"')


class Summary(Struct):
    id: str
    updated: float
    repo: str = ""
    title: str = ""  # empty until there is a user message
    started: float = 0
    model: str | None = None  # the one that it opened on
    damaged: bool = False
    forked_from: str | None = None
    match: str | None = None  # in a search: the text around one of the words
    attempt: AttemptAt | None = None


class Scope:
    """Whose sessions are wanted: those that began in a folder with the same root as `folder`.
    Without `root_of`, each folder is its own root."""

    def __init__(self, folder: Path | str, root_of: Callable[[str], str] = str) -> None:
        self._root_of = cache(root_of)
        self.root = root_of(real := os.path.realpath(folder))
        self.near = tuple(dict.fromkeys((real, self.root)))

    def holds(self, place: str) -> bool:
        return place.startswith(self.root) and self._root_of(place) == self.root


def title_of(text: str) -> str:
    return " ".join(text.strip()[: 2 * TITLE_CHARS].split())[:TITLE_CHARS]


def given_title(blobs: Path | str) -> str:
    """`blobs` is the session's folder of images. Empty if it was never renamed."""
    try:
        with open(f"{blobs}/title", encoding="utf-8", errors="replace") as file:  # noqa: PTH123
            return title_of(file.read(2 * TITLE_CHARS))
    except OSError:
        return ""


def give_title(blobs: Path, title: str) -> None:
    """It lies beside the log, so this needs no lock. An empty one brings back the first message."""
    blobs.mkdir(0o700, exist_ok=True)
    draft = blobs / f"title.{os.getpid()}"
    draft.write_text(title_of(title), "utf-8", "replace")
    draft.replace(blobs / "title")


def list_sessions(sessions_dir: Path, scope: Scope | None = None) -> list[Summary]:
    """Newest first."""
    return list(each_session(sessions_dir, scope))


def search_sessions(
    sessions_dir: Path, scope: Scope | None, query: str, *, attempts: bool = False
) -> list[Summary]:
    """Those that have every word, in any case, in their title or in what either side said."""
    words, found = query.lower().split(), []
    for summary in each_session(sessions_dir, scope, attempts=attempts):
        missing = [word for word in words if word not in f"{summary.id} {summary.title}".lower()]
        for text in _said(sessions_dir / f"{summary.id}.jsonl", missing) if missing else ():
            lowered = text.lower()
            if places := [at for word in missing if (at := lowered.find(word)) >= 0]:
                start = max(min(places) - _CHARS_BEFORE_MATCH, 0)
                summary.match = summary.match or "…" * bool(start) + title_of(text[start:])
                missing[:] = [word for word in missing if word not in lowered]
            if not missing:
                break
        if not missing:
            found.append(summary)
    return found


def _said(log: Path, words: list[str]) -> Iterator[str]:
    """The messages and replies that may have one of the words. A damaged line is passed over."""
    # Most lines need no decoding: in JSON, these characters stand for themselves.
    plain = all(word.isascii() and word.isprintable() and not {*word} & {*'"\\'} for word in words)
    wanted = [word.encode() for word in words] if plain else [b""]
    with suppress(OSError), log.open("rb") as file:
        for line in file:
            if line.startswith(_SAID) and any(map(line.lower().__contains__, wanted)):
                with suppress(ValueError):
                    event = decode_line(line)
                    if isinstance(event, UserMsg | LlmResp):
                        yield event.text if isinstance(event, UserMsg) else event.content


def each_session(
    sessions_dir: Path, scope: Scope | None = None, *, attempts: bool = False
) -> Iterator[Summary]:
    """A comparison's attempts would crowd out the rest, so it gives either those or the others."""
    logs = sorted((log.stat().st_mtime, log.name, log.path) for log in _logs(sessions_dir))
    for updated, name, path in reversed(logs):
        summary = Summary(name.removesuffix(".jsonl"), updated)
        try:
            if not _read_head(sessions_dir, path, summary, scope):
                continue
        except (OSError, ValueError):
            summary.damaged = True
        if bool(summary.attempt) == attempts:
            yield summary


def summary_of(sessions_dir: Path, session_id: str) -> Summary:
    log = log_path(sessions_dir, session_id)
    summary = Summary(session_id, log.stat().st_mtime, damaged=True)
    with suppress(ValueError):
        summary.damaged = not _read_head(sessions_dir, str(log), summary, None)
    return summary


def resolve_id(sessions_dir: Path, given: str, scope: Scope) -> str:
    """`given` is an id, the start of one, or `last`."""
    if given == "last":
        for summary in each_session(sessions_dir, scope):
            if summary.title or (summary.damaged and summary.repo):  # never quietly an older one
                return summary.id
        raise UsageError(
            f"{scope.root} has no session yet; nodwyn sessions --all lists every project's"
        )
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


def _read_head(sessions_dir: Path, path: str, summary: Summary, scope: Scope | None) -> bool:
    """Fill in the summary; False if the session is another project's."""
    with open(path, "rb") as file:  # noqa: PTH123 - a Path for each of thousands of logs is slow
        start = decode_line(file.readline())
        if not isinstance(start, SessionStart):
            raise ValueError("no session.start")
        place = present_place(sessions_dir, start, *(scope.near if scope else ()))
        if scope and not scope.holds(place):
            return False
        summary.repo, summary.started = place, start.ts
        summary.model = start.model.model if start.model else None
        summary.forked_from, summary.attempt = start.forked_from, start.attempt
        summary.title = given_title(f"{path.removesuffix('.jsonl')}.blobs")
        for line in () if summary.title else file:
            wanted = b'"user.msg"' in line and line.endswith(b"\n")
            if wanted and isinstance(event := decode_line(line), UserMsg):
                summary.title = title_of(event.text)
                break
    return True
