"""Whether an agent has seen a file as it is now, which it must have before fs-write replaces it.

A model has seen what is in its context. That is a function of the log, so the answer is the same
after a resume or in a fork, and a helper knows just what it inherited. A strategy has seen what it
has read or written since it was loaded, as its own variables last no longer.
"""

import math
from collections import deque
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from nodwyn.log.events import FileSeen
from nodwyn.tools.call import CallScope, Outcome
from nodwyn.window.context import NOTHING_ELIDED, Context
from nodwyn.window.entries import Replied, Said

# Limit on a file that project-read gives, or that fs-write replaces: the call fails.
MAX_WHOLE_BYTES = 4 * 2**20
_RELAYED_RESULTS = 200
_OWN_CHANGES = ("fs-write", "fs-edit")


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]


class Present(NamedTuple):
    """A file as it is now."""

    name: str
    digest: str
    modified: float
    text: str  # as a model would see it


class _Shown(NamedTuple):
    text: str
    seen: FileSeen | None
    time: float


class Sightings:
    def __init__(self) -> None:
        self._by_strategy: set[tuple[str, str]] = set()  # names and digests
        # A strategy that wraps a file tool hands these results on to a model, as plain text.
        self._relayed: deque[tuple[str, FileSeen]] = deque(maxlen=_RELAYED_RESULTS)

    def strategy_saw(self, seen: FileSeen) -> None:
        is_caught_up = seen.edited is None or (seen.path, seen.edited) in self._by_strategy
        if seen.parts is None and is_caught_up:
            self._by_strategy.add((seen.path, seen.digest))

    def note(self, outcome: Outcome, scope: CallScope) -> None:
        if outcome.seen and _is_strategy(scope):
            self.strategy_saw(outcome.seen)
            if scope.context and scope.context.waiting():
                self._relayed.append((outcome.text, outcome.seen))

    def why_unseen(self, file: Present, scope: CallScope) -> str | None:
        """A sentence for the caller, unless it has seen all of the file's present text."""
        if _is_strategy(scope) and (file.name, file.digest) in self._by_strategy:
            return None
        digest, parts = file.digest, list[tuple[int, int]]()
        lines = "\n" + file.text.removesuffix("\n") + "\n"
        relayed = [each for each in list(self._relayed) if each[1].path == file.name][::-1]
        for text, seen, time in _newest_first(scope.context) if scope.context else ():
            seen = seen or next((seen for result, seen in relayed if result in text), None)
            if seen is None:
                # All of it, from a command such as cat or in a message, and not changed since.
                if time >= file.modified and lines in f"\n{text}\n":
                    return None
            elif seen.path == file.name:
                if seen.digest != digest:
                    return "has changed since you read it. Read it again first"
                if seen.edited:
                    digest, parts = seen.edited, []
                elif seen.parts is None or _cover(parts := parts + seen.parts, seen.size):
                    return None
        if parts:
            return "has more than the part that you read. Read the rest first, or use fs-edit"
        return "exists, and you have not seen its present text. Read it first"


def _is_strategy(scope: CallScope) -> bool:
    return scope.by_strategy or scope.context is None


def _newest_first(context: Context) -> Iterator[_Shown]:
    """What the model had before it, as it wrote its newest reply, and that reply's own changes."""
    newest = context.newest_reply()
    last = context.entries[newest] if newest is not None else None
    results_from, replies_from = (
        last.request.elided if isinstance(last, Replied) else NOTHING_ELIDED
    )
    for index in reversed(range(len(context.entries))):
        entry = context.entries[index]
        if isinstance(entry, Said):
            yield _Shown(entry.text, None, entry.attachment.ts if entry.attachment else math.inf)
        elif index >= replies_from:
            were_sent = index >= results_from and entry is not last
            for call, result in reversed([*zip(entry.reply.calls, entry.results, strict=True)]):
                if result and (were_sent or call.name in _OWN_CHANGES):
                    yield _Shown(result.text, result.seen, result.ts)


def _cover(parts: list[tuple[int, int]], size: int) -> bool:
    reached = 0
    for start, end in sorted(parts):
        if start <= reached:
            reached = max(reached, end)
    return reached >= size
