"""A log cut into turns, and indexed by what a strategy may ask for."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import chain, islice

from nodwyn.journal.state import State
from nodwyn.log import events as ev
from nodwyn.scripting.strategy import PROMPT_BRANCH

RAN = ("ok", "error", "declined")  # the statuses of a call that got to its end


class RecordedTurn:
    """One turn, with the events between it and the turn before."""

    def __init__(self, prompt: ev.SessionPrompt | None) -> None:
        self.before: list[ev.Event] = []
        self.openers: list[ev.UserMsg | ev.Eval] = []
        self.end: ev.TurnEnd | None = None
        self.last_seq = 0
        self.reloaded = False
        self.strategy: ev.SessionStrategy | None = None
        self.prompt = prompt
        self.prompted = False  # it got as far as fixing the prompt
        self.state = State()  # as the turn began
        self.unasked: dict[str, deque[ev.LlmReq]] = defaultdict(deque)  # by branch
        self.uncalled: list[ev.ToolCall] = []  # the strategy's own calls
        self.outcomes: dict[int, ev.LlmResp | ev.LlmError] = {}  # by the request's seq
        self.unwritten: set[str] = set()  # what the strategy put into a context
        self.started: set[str] = set()
        self.results: dict[str, ev.ToolResult] = {}
        self.observed: dict[str, list[ev.Observed]] = defaultdict(list)

    @property
    def cut_short(self) -> bool:
        """Something outside the strategy ended it, so the strategy might have gone further."""
        if self.end is None or self.end.error_kind == "log":
            return True
        return self.end.outcome in ("stopped", "limit", "crashed")

    def take(self, request: ev.LlmReq) -> ev.LlmReq | None:
        """Its recorded twin: its own branch's next, or any other branch's, if work has moved."""
        own = self.unasked[request.branch]
        others = (r for queue in self.unasked.values() if queue is not own for r in queue)
        for recorded in chain(islice(own, 1), others):
            if (recorded.sha256, recorded.shape.url) == (request.sha256, request.shape.url):
                self.unasked[recorded.branch].remove(recorded)
                return recorded
        return None

    def take_call(self, call: ev.Call, branch: str) -> ev.Call | None:
        """The recorded twin of the strategy's own call: its branch's next, else another's."""
        own = (made for made in self.uncalled if made.branch == branch)
        others = (made for made in self.uncalled if made.branch != branch)
        for made in chain(islice(own, 1), others):
            if (made.call.name, made.call.args) == (call.name, call.args):
                self.uncalled.remove(made)
                return made.call
        return None

    def first_uncalled(self) -> ev.ToolCall | None:
        """Of those that ran to their end; a cancelled branch may not have got as far again."""
        ended = {call for call, result in self.results.items() if result.status in RAN}
        return next((made for made in self.uncalled if made.call.id in ended), None)

    def first_unasked(self) -> ev.LlmReq | None:
        """Whether a branch got as far as asking before it was cancelled was a matter of timing."""
        heads = (queue[0] for queue in self.unasked.values() if queue)
        due = (request for request in heads if request.seq in self.outcomes or not request.branch)
        return min(due, key=lambda request: request.seq, default=None)

    def ended_by(self, steps: int) -> bool:
        """Whether a strategy that has taken this many steps has got to where the turn was cut."""
        if self.end is None or self.end.steps is None or steps < self.end.steps:
            return False
        return not self.unwritten and not self.uncalled and not any(self.unasked.values())

    def add(self, event: ev.Event) -> None:
        self.last_seq = event.seq
        match event:
            case ev.LlmReq():
                self.unasked[event.branch].append(event)
                self.prompted = True
            case ev.LlmResp() | ev.LlmError():
                self.outcomes[event.req] = event
            case ev.ToolCall():
                self.uncalled.append(event)
            case ev.ToolStart():
                self.started.add(event.call)
            case ev.ToolResult():
                self.results[event.call] = event
                if event.status == "answered":
                    self.unwritten.add(event.text)
            case ev.HarnessMsg() | ev.UserMsg(steer=True) if self.openers:
                self.unwritten.add(event.text)
            case ev.Observed():
                self.observed[event.key].append(event)
                self.prompted |= event.branch == PROMPT_BRANCH
            case ev.SessionStrategy():
                self.reloaded = True
            case ev.SessionPrompt():
                self.prompt, self.prompted = event, True
            case ev.UserMsg(steer=False) | ev.Eval():
                self.openers.append(event)
                self.end = None
            case ev.TurnEnd():
                self.end = event
            case _ if not self.openers:
                self.before.append(event)


def each_turn(events: Iterable[ev.Event]) -> Iterator[RecordedTurn]:
    state, turn = State(), RecordedTurn(None)
    for event in events:
        goes_on = isinstance(event, ev.Eval) and not event.name  # after (end-turn)
        if turn.end and not goes_on:
            yield turn
            turn = RecordedTurn(turn.prompt)
        state.apply(event)
        if not turn.openers:
            turn.state = copy(state)
        turn.add(event)
        turn.strategy = state.strategy
    if turn.openers:
        yield turn


def last_strategy(events: list[ev.Event]) -> ev.SessionStrategy | None:
    return next((e for e in reversed(events) if isinstance(e, ev.SessionStrategy)), None)
