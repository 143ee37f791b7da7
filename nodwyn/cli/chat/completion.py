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

from nodwyn.cli.chat.actions.context import Chat
from nodwyn.cli.chat.actions.models import describe
from nodwyn.cli.chat.session_list import resumable
from nodwyn.cli.render.summaries import one_line
from nodwyn.errors import NodwynError
from nodwyn.session.commands import Command
from nodwyn.session.mentions import Completions

MAX_COMPLETIONS = 200

_WORD_LIMIT = 1000
_LAST_WORD = re.compile(r"\S*\Z")
_LAST_NAME = re.compile(r"[^\s()'`,\"]*\Z")

Offers = Iterable[tuple[str, str]]  # what to insert, and a few words about it


class ChatCompleter(Completer):
    """Runs in a thread, so it asks the daemon nothing: `refresh` fetches ahead."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._commands: list[Command] = []
        self._models: list[dict[str, Any]] = []
        self._names: list[str] = []
        self._files = Completions()
        self._sessions: list[tuple[str, str]] = []

    async def refresh(self) -> None:
        link = self._chat.link
        with suppress(NodwynError):
            self._commands = await link.commands()
            self._names = sorted(await link.call("session.names"))
            self._models = await link.client.call("models.status", probe=False)

    async def fetch_sessions(self, buffer: Buffer) -> None:
        """Only when they are wanted, since there may be thousands."""
        link = self._chat.link
        with suppress(NodwynError):
            self._sessions = await resumable(link.client, link.details.repo)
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
        if before and before[0][0] == ":":
            before[0] = "/" + before[0][1:]
        match before:
            case [] if word[:1] in ("/", ":") and "/" not in word[1:]:
                return word, _starting(word, self._command_names(word))
            case ["/model"]:
                offered = ((name, "") for name in self._chat.offered if word in name)
                return word, [*_starting(word, named), *offered]
            case ["/model", name] if name in models:
                return word, _starting(word, ((e, "") for e in models[name]["efforts"]))
            case ["/effort"]:
                now = self._chat.link.details.model
                efforts = models.get(now.name if now else None, {}).get("efforts", ())
                return word, _starting(word, ((effort, "") for effort in efforts))
            case ["/delegates", *_]:
                return word, _starting(word, [*named, ("none", "")])
            case ["/resume"]:
                wanted = word.lower()
                return word, (each for each in self._sessions if wanted in " ".join(each).lower())
            case ["/eval", *_] if asked:
                word = _ending(_LAST_NAME, typed)
                return word, _starting(word, ((name, "") for name in self._names))
            case ["/attach"]:
                return word, _paths(word)
            case _ if word.startswith("@"):
                return word, self._project_files(word[1:])
        return word, _paths(word) if asked else ()

    def _command_names(self, word: str) -> Offers:
        """Another name for a command is offered only once it is begun."""
        for command in self._commands:
            for name in (command.name, *(command.aliases if word[1:] else ())):
                yield word[0] + name, command.doc

    def _project_files(self, part: str) -> Offers:
        return ((mention, "") for mention in self._files.of(self._chat.link.details.repo, part))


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
