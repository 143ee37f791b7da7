"""Complete commands, models, Scheme names and paths in the chat's message."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from nodwyn.cli.chat.commands import COMMANDS, Commands, describe
from nodwyn.cli.chat.picker import session_line
from nodwyn.cli.render.summaries import one_line
from nodwyn.errors import NodwynError

MAX_COMPLETIONS = 200
# Limit on the files that `@` searches in the chat: the rest are not offered.
MAX_PROJECT_FILES = 50_000

_WORD_LIMIT = 1000
_LAST_WORD = re.compile(r"\S*\Z")
_LAST_NAME = re.compile(r"[^\s()'`,\"]*\Z")

Offers = Iterable[tuple[str, str]]  # what to insert, and a few words about it


class ChatCompleter(Completer):
    """Runs in a thread, so it asks the daemon nothing: `refresh` fetches ahead."""

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._slash: dict[str, str] = {}
        self._models: list[dict[str, Any]] = []
        self._names: list[str] = []
        self._files: list[str] | None = None
        self._sessions: list[dict[str, Any]] = []

    async def refresh(self) -> None:
        link, self._files = self._commands.link, None
        with suppress(NodwynError):
            self._slash = await link.call("session.commands")
            self._names = sorted(await link.call("session.names"))
            self._models = await link.client.call("models.status", probe=False)

    async def fetch_sessions(self, buffer: Buffer) -> None:
        """Only when they are wanted, since there may be thousands."""
        link = self._commands.link
        with suppress(NodwynError):
            self._sessions = await link.client.call("session.list", repo=link.details.repo)
            buffer.start_completion()

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        word, offers = self._offers(document.text_before_cursor, event.completion_requested)
        for text, about in islice(offers, MAX_COMPLETIONS):
            if text.isprintable():
                yield Completion(text, -len(word), display_meta=one_line(about, 80))

    def _offers(self, typed: str, asked: bool) -> tuple[str, Offers]:
        word = _ending(_LAST_WORD, typed)
        before = typed[: len(typed) - len(word)].split(maxsplit=3)
        models = {row["name"]: row for row in self._models}
        named = [(name, describe(row)) for name, row in models.items()]
        match before:
            case [] if word.startswith(":"):
                return word, _starting(word, ((f":{n}", c.doc) for n, c in COMMANDS.items()))
            case [] if word.startswith("/") and word.count("/") == 1:
                return word, _starting(word, ((f"/{n}", d) for n, d in self._slash.items()))
            case [":model"]:
                offered = ((name, "") for name in self._commands.offered if word in name)
                return word, [*_starting(word, named), *offered]
            case [":model", name] if name in models:
                return word, _starting(word, ((e, "") for e in models[name]["efforts"]))
            case [":effort"]:
                now = self._commands.link.details.model
                efforts = models.get(now.name if now else None, {}).get("efforts", ())
                return word, _starting(word, ((effort, "") for effort in efforts))
            case [":delegates", *_]:
                return word, _starting(word, [*named, ("none", "")])
            case [":resume"]:
                lines = ((row["id"], session_line(row)) for row in self._sessions if row["title"])
                return word, (each for each in lines if word.lower() in " ".join(each).lower())
            case [":eval", *_] if asked:
                word = _ending(_LAST_NAME, typed)
                return word, _starting(word, ((name, "") for name in self._names))
            case [":attach"]:
                return word, _paths(word)
            case _ if word.startswith("@"):
                return word, self._project_files(word[1:].lower())
        return word, _paths(word) if asked else ()

    def _project_files(self, part: str) -> Offers:
        from nodwyn.tools.files.walk import files

        names = self._files
        if names is None:
            root = self._commands.link.details.repo.rstrip("/") + "/"
            found = islice(files(root, [], [], True), MAX_PROJECT_FILES)
            names = self._files = [path[len(root) :] for path in found]
        matches = [name for name in names if part in name.lower()]
        matches.sort(key=lambda name: (part not in name.rpartition("/")[2].lower(), len(name)))
        return ((name, "") for name in matches)


def _ending(pattern: re.Pattern[str], typed: str) -> str:
    found = pattern.search(typed[-_WORD_LIMIT:])
    return found[0] if found else ""


def _starting(word: str, offers: Offers) -> Offers:
    return (offer for offer in offers if offer[0].startswith(word))


def _paths(word: str) -> Offers:
    folder, slash, start = word.rpartition("/")
    try:
        with os.scandir(Path(folder + slash).expanduser()) as entries:
            names = [each.name + "/" * each.is_dir() for each in entries]
    except (OSError, RuntimeError, ValueError):
        return ()
    wanted = (n for n in sorted(names) if n.startswith(start) and (start or n[0] != "."))
    return ((folder + slash + name, "") for name in wanted)
