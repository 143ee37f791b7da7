"""One context: its entries, and what has been learned about their size."""

from collections.abc import Iterable, Iterator

from nodwyn.log.events import Call, ContextNarrow, LlmResp, ToolResult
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
        self.depth: int = parent.depth + 1 if parent else 0
        # The helper that works here; 0 is the conversation itself.
        self.helper: int = self.id if self.folds else parent.helper if parent else 0

        self.entries: list[Entry] = []
        self.said_at: list[int] = []  # the indexes of the entries that are never trimmed
        self.attached: list[Said] = []
        self.illustrated: list[ToolResult] = []  # the results that came with images
        self.size = 0  # in bytes, untrimmed
        self.encoded = 0  # how many entries a request has been built from
        self.revision = 0  # counts changes to those entries
        self.elided: dict[int, Elided] = {}  # by high water
        # Copied, not shared: a sibling's timing must not change what this context is sent.
        self.ratios: dict[str, float] = dict(parent.ratios) if parent else {}  # by model id
        self._savings = [(0, 0)]  # running totals for eliding results, and then replies
        if parent and narrow.inherit:
            self._inherit(parent)
        self.inherited = len(self.entries)
        self._opens_with = narrow.messages

    def _inherit(self, parent: "Context") -> None:
        """The trims come too, so that a request from here repeats the parent's prefix."""
        for entry in parent.entries[: -1 if parent.waiting() else None]:
            self.add(entry)
        self.elided = dict(parent.elided)
        if self.system is None:
            self.system = parent.system

    @property
    def half_made(self) -> bool:
        """A crash came before all the messages that it was to open with."""
        return len(self.entries) - self.inherited < self._opens_with

    def add(self, entry: Entry) -> None:
        self.size += entry.size
        if isinstance(entry, Said):
            self.said_at.append(len(self.entries))
            if entry.attachment:
                self.attached.append(entry)
        else:
            self.illustrated += [result for result in entry.results if result and result.images]
            self.size += entry.results_size(elided=False)
        self.entries.append(entry)

    def take_back(self, seq: int) -> None:
        """Remove an attachment that only messages have followed."""
        (said,) = (said for said in self.attached if said.seq == seq)
        self.attached.remove(said)
        self.entries.remove(said)
        self.said_at.pop()  # those after it each move up one
        self.size -= said.size
        self.revision += 1

    def replace(self, index: int, entry: Replied) -> None:
        """An entry is never edited in place, as other contexts may have inherited it."""
        old = self.entries[index]
        assert isinstance(old, Replied)
        self.size += entry.size + entry.results_size(elided=False)
        self.size -= old.size + old.results_size(elided=False)
        self.entries[index] = entry
        del self._savings[index + 1 :]
        self.revision += index < self.encoded

    def results_of(self, calls: Iterable[str]) -> Iterator[tuple[int, Replied, list[ToolResult]]]:
        """Each reply here that holds a result of these calls: its index, itself, and those."""
        wanted = set(calls)
        for index in reversed(range(len(self.entries))):
            if not wanted:
                return
            if isinstance(entry := self.entries[index], Replied):
                found = [result for result in entry.results if result and result.call in wanted]
                if found:
                    wanted -= {result.call for result in found}
                    yield index, entry, found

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

    def reasoning_from(self, url: str, model: str) -> int:
        """As in the last request here that this model answered."""
        for entry in reversed(self.entries):
            if isinstance(entry, Replied) and entry.is_from(url, model):
                return entry.request.reasoning_from
        return 0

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
