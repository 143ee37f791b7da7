"""A log cut into turns, and indexed by what a strategy may ask for."""

from collections import defaultdict, deque
from collections.abc import Iterator

from nodwyn.log import events as ev
from nodwyn.session.state import State

Outcome = ev.LlmResp | ev.LlmError


class RecordedTurn:
    """One turn, with the events between it and the turn before."""

    def __init__(self) -> None:
        self.before: list[ev.Event] = []
        self.openers: list[ev.UserMsg | ev.Eval] = []
        self.end: ev.TurnEnd | None = None
        self.last_seq = 0
        self.reloaded = False
        self.strategy: ev.SessionStrategy | None = None
        self.core_tools: list[ev.ToolSpec] = []
        self.judge: str | None = None
        self.delegates: list[str] = []
        self.unasked: dict[str, deque[ev.LlmReq]] = defaultdict(deque)  # by hash
        self.outcomes: dict[int, Outcome] = {}  # by the request's seq
        self.started: set[str] = set()
        self.results: dict[str, ev.ToolResult] = {}
        self.observed: dict[str, list[ev.Observed]] = defaultdict(list)

    @property
    def cut_short(self) -> bool:
        """Something outside the strategy ended it, so the strategy might have gone further."""
        if self.end is None or self.end.error_kind == "log":
            return True
        return self.end.outcome in ("stopped", "limit", "crashed")

    def first_unasked(self, branch: str | None = None) -> ev.LlmReq | None:
        """Of that branch, if it has any.

        Whether a branch got as far as asking before it was cancelled was a matter of timing.
        """
        unasked = (request for same in self.unasked.values() for request in same)
        left = [
            request for request in unasked if request.seq in self.outcomes or not request.branch
        ]
        return min(left, key=lambda request: (request.branch != branch, request.seq), default=None)

    def add(self, event: ev.Event) -> None:
        self.last_seq = event.seq
        match event:
            case ev.LlmReq():
                self.unasked[event.sha256].append(event)
            case ev.LlmResp() | ev.LlmError():
                self.outcomes[event.req] = event
            case ev.ToolStart():
                self.started.add(event.call)
            case ev.ToolResult():
                self.results[event.call] = event
            case ev.Observed():
                self.observed[event.key].append(event)
            case ev.SessionStrategy():
                self.reloaded = True
            case ev.SessionPrompt():
                self.core_tools = [tool for tool in event.tools if not tool.agent]
            case ev.UserMsg(steer=False) | ev.Eval():
                self.openers.append(event)
                self.end = None
            case ev.TurnEnd():
                self.end = event
            case _ if not self.openers:
                self.before.append(event)


def each_turn(events: list[ev.Event]) -> Iterator[RecordedTurn]:
    state, turn = State(), RecordedTurn()
    for event in events:
        goes_on = isinstance(event, ev.Eval) and not event.name  # after (end-turn)
        if turn.end and not goes_on:
            yield turn
            core_tools, turn = turn.core_tools, RecordedTurn()
            turn.core_tools = core_tools
        state.apply(event)
        turn.add(event)
        turn.strategy = state.strategy
        if not turn.openers:
            turn.judge, turn.delegates = state.judge, state.delegates
    if turn.openers:
        yield turn


def last_strategy(events: list[ev.Event]) -> ev.SessionStrategy | None:
    return next((e for e in reversed(events) if isinstance(e, ev.SessionStrategy)), None)
