"""What a session's events say, apart from its contexts."""

from nodwyn.log import events as ev
from nodwyn.log.index import title_of


class State:
    def __init__(self) -> None:
        self.repo = ""
        self.title = ""
        self.cost = 0.0
        self.turn_start: int | None = None  # the seq that began the open turn
        self.model: ev.ModelInForce | None = None
        self.chosen = False  # a person picked the model, so [control] is not in force
        self.queued_choice: ev.ModelQueued | None = None
        self.judge: str | None = None
        self.delegates: list[str] = []
        self.opened_with_delegates = False
        self.mode: ev.Mode | None = None  # with none, the config's is in force
        self.folders: tuple[str, ...] = ()  # added for this session
        self.strategy: ev.SessionStrategy | None = None
        self.confirms: dict[int, ev.Confirm] = {}
        self.own_calls: dict[str, ev.ToolCall] = {}  # the strategy's, until each has its result
        self.queue: dict[int, ev.UserQueued] = {}

    @property
    def choice(self) -> ev.Choice | None:
        """What a resume restores; with none, [control] is in force."""
        return self.model if self.chosen else None

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.LlmReq() | ev.EgressCheck() | ev.ToolStart():
                pass  # most events are these, so they are matched first
            case ev.ToolResult():
                if event.by == "strategy":
                    del self.own_calls[event.call]
            case ev.ToolCall():
                self.own_calls[event.call.id] = event
            case ev.LlmResp() | ev.LlmError():  # a reply that was cut off is paid for
                self.cost += (event.usage and event.usage.cost) or 0
            case ev.UserMsg():
                self.title = self.title or title_of(event.text)
                self.turn_start = self.turn_start or event.seq
                self.queue.pop(event.queued or 0, None)
            case ev.Eval():
                self.turn_start = self.turn_start or event.seq
            case ev.TurnEnd():
                self.turn_start = None
            case ev.UserQueued():
                self.queue[event.seq] = event
            case ev.UserDropped():
                for seq in event.queued:
                    del self.queue[seq]
            case ev.Confirm():
                self.confirms[event.seq] = event
            case ev.ConfirmAnswer():
                del self.confirms[event.confirm]
            case ev.SessionStart():
                self.repo, self.model, self.judge = event.repo, event.model, event.judge
            case ev.SessionResume():
                self.model, self.judge = event.model, event.judge
                self.repo = event.repo or self.repo
            case ev.SessionModel():
                self.model, self.chosen, self.queued_choice = event.model, True, None
            case ev.ModelQueued():
                self.queued_choice = event if event.choice else None
            case ev.SessionDelegates():
                self.delegates, self.opened_with_delegates = event.names, True
            case ev.SessionMode():
                self.mode = event.mode
            case ev.SessionFolders():
                self.folders += tuple(event.folders)
            case ev.SessionStrategy():
                self.strategy = event
