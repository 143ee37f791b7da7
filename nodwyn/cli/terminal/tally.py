"""What a stretch of work took, for its closing line."""

from nodwyn.cli.terminal.summaries import counted, dollars, short_number
from nodwyn.cli.terminal.transcript import Item
from nodwyn.log.events import Event, LlmResp, ToolResult


class Tally:
    def __init__(self) -> None:
        self.calls = self.prompt_tokens = self.output_tokens = 0
        self.cost = self._first = self._last = 0.0

    def add(self, item: Item) -> None:
        if not isinstance(item, Event):
            return
        self._first = self._first or item.ts
        self._last = item.ts
        if isinstance(item, LlmResp):
            self.prompt_tokens += item.usage.prompt_tokens
            self.output_tokens += item.usage.output_tokens
            self.cost += item.usage.cost or 0
        elif isinstance(item, ToolResult):
            self.calls += 1

    def summary(self) -> str:
        parts = [duration(self._last - self._first)]
        if self.calls:
            parts.append(counted(self.calls, "call"))
        if self.prompt_tokens:
            tokens = short_number(self.prompt_tokens), short_number(self.output_tokens)
            parts.append("{} tokens in, {} out".format(*tokens))
        if self.cost:
            parts.append(dollars(self.cost))
        return " · ".join(parts)


def duration(seconds: float, *, rough: bool = False) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes:
        return f"{minutes}m {rest:02}s"
    return f"{seconds:.1f}s" if seconds < 10 and not rough else f"{rest}s"
