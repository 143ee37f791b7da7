"""What a turn took, for its closing line, and how it ended, for the exit status."""

from nodwyn.cli.render.notices import is_refusal
from nodwyn.cli.render.summaries import counted, dollars, short_number
from nodwyn.errors import UsageError
from nodwyn.log import events as ev


class Tally:
    def __init__(self) -> None:
        self.requests = self.calls = self.refusals = self.prompt_tokens = self.output_tokens = 0
        self.cost = self._first = self._last = 0.0
        self.exit_status = 0
        self.was_command = False

    def add(self, event: ev.Event) -> None:
        self._first = self._first or event.ts
        self._last = event.ts
        match event:
            case ev.LlmReq():
                self.requests += 1
            case ev.LlmResp() | ev.LlmError() if event.usage:
                self.prompt_tokens += event.usage.prompt_tokens
                self.output_tokens += event.usage.output_tokens
                self.cost += event.usage.cost or 0
            case ev.ToolResult():
                self.calls += 1
            case ev.Note():
                self.refusals += is_refusal(event)
            case ev.UserWithdrawn():
                self.was_command = True
            case ev.TurnEnd() if event.outcome != "done":
                misused = self.was_command and event.error_kind == "usage"
                is_usage = misused or event.error_kind == "config"
                self.exit_status = UsageError.exit_status if is_usage else 1

    @property
    def seconds(self) -> float:
        return self._last - self._first

    def summary(self) -> str:
        parts = [duration(self.seconds)]
        if self.requests:
            parts.append(counted(self.requests, "request"))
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
