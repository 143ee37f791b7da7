"""`[limits]`: one budget for a turn and all its branches."""

from nodwyn.config.schema import Limits
from nodwyn.errors import Halt
from nodwyn.log.events import Usage

# Limit on primitives called in a row, with no request or tool call among them: the turn ends.
MAX_IDLE_HOST_CALLS = 100_000


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._requests = self._tool_calls = self._tokens = self._idle_calls = 0
        self._cost = 0.0

    def before_host_call(self) -> None:
        self._idle_calls += 1
        if self._idle_calls > MAX_IDLE_HOST_CALLS:
            raise Halt(
                f"the strategy called {MAX_IDLE_HOST_CALLS:,} primitives in a row without asking "
                "a model or running a tool; look for an endless loop"
            )

    def before_request(self) -> None:
        _check("requests", self._requests, self.limits.requests)
        _check("tokens", self._tokens, self.limits.tokens)
        _check("cost", self._cost, self.limits.cost)
        self._requests += 1
        self._idle_calls = 0

    def before_tool_call(self) -> None:
        _check("tool_calls", self._tool_calls, self.limits.tool_calls)
        self._tool_calls += 1
        self._idle_calls = 0

    def charge(self, usage: Usage, estimated_tokens: int) -> None:
        self._tokens += (usage.prompt_tokens or estimated_tokens) + usage.output_tokens
        self._cost += usage.cost or 0


def spent(key: str, limit: float) -> Halt:
    return Halt(
        f"the turn reached its limit, {key} = {limit}. Send another message to go on, "
        f"or raise {key} under [limits] in config.toml"
    )


def _check(key: str, used: float, limit: float | None) -> None:
    if limit is not None and used >= limit:
        raise spent(key, limit)
