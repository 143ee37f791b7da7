"""One context: its entries, and what has been learned about their size."""

from collections.abc import Iterator

from nodwyn.log.events import Attach, Call, ContextNarrow, LlmResp
from nodwyn.window.entries import Entry, Replied, Said

Elided = tuple[int, int]  # entries before the first index lose results; before the second, replies
NOTHING_ELIDED: Elided = (0, 0)
BYTES_PER_TOKEN = 3.0


class Context:
    def __init__(self, narrow: ContextNarrow, parent: "Context | None") -> None:
        self.id = narrow.seq
        self.parent = parent
        self.children: list[Context] = []  # the open ones
        self.system = narrow.system
        self.agent = narrow.agent
        self.lasting = narrow.lasting
        self.folds = narrow.folds or bool(narrow.branch)
        self.opens_with = narrow.messages
        self.depth: int = parent.depth + 1 if parent else 0
        # The helper that works here; 0 is the conversation itself.
        self.helper: int = self.id if self.folds else parent.helper if parent else 0

        self.entries: list[Entry] = []
        self.said_at: list[int] = []  # the indexes of the entries that are never trimmed
        self.images: list[Attach] = []
        self.size = 0  # in bytes, untrimmed
        self.revision = 0  # counts changes other than appending
        self.elided: dict[int, Elided] = {}  # by high water
        # Copied, not shared: a sibling's timing must not change what this context is sent.
        self.ratios: dict[str, float] = dict(parent.ratios) if parent else {}  # by model id
        self._savings = [(0, 0)]  # running totals for eliding results, and then replies

    def add(self, entry: Entry) -> None:
        self.size += entry.size
        if isinstance(entry, Said):
            self.said_at.append(len(self.entries))
            if entry.attachment and entry.attachment.digest:
                self.images.append(entry.attachment)
        else:
            self.size += entry.results_size(elided=False)
        self.entries.append(entry)

    def said(self) -> Iterator[Said]:
        for index in self.said_at:
            if isinstance(entry := self.entries[index], Said) and entry.text:
                yield entry

    def waiting(self) -> list[Call]:
        """Only the newest entry can have any, since nothing is added while calls wait."""
        if self.entries and isinstance(last := self.entries[-1], Replied):
            pairs = zip(last.reply.calls, last.results, strict=True)
            return [call for call, result in pairs if result is None]
        return []

    def newest_reply(self) -> int | None:
        indexes = range(len(self.entries) - 1, -1, -1)
        return next((at for at in indexes if isinstance(self.entries[at], Replied)), None)

    def last_reply(self) -> LlmResp | None:
        return next((e.reply for e in reversed(self.entries) if isinstance(e, Replied)), None)

    def size_after(self, elided: Elided) -> int:
        results, replies = elided
        while len(self._savings) <= results:
            entry = self.entries[len(self._savings) - 1]
            by_results, by_replies = self._savings[-1]
            if isinstance(entry, Replied):
                stubs = entry.results_size(elided=True)
                by_results += entry.results_size(elided=False) - stubs
                by_replies += entry.size + stubs
            self._savings.append((by_results, by_replies))
        return self.size - self._savings[results][0] - self._savings[replies][1]

    def ratio(self, model: str) -> float:
        return self.ratios.get(model, BYTES_PER_TOKEN)

    def lineage(self) -> Iterator["Context"]:
        """This context, then each one around it."""
        context: Context | None = self
        while context:
            yield context
            context = context.parent

    def subtree(self) -> Iterator["Context"]:
        """This context, then those open inside it, outermost first."""
        found = [self]
        for context in found:
            yield context
            found += context.children
