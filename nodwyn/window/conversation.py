"""The tree of open contexts, as a fold over a session's events.

Live work, resume and replay all feed the same events to `apply`, so they cannot disagree.
Every end of a context is an event of its own. The one rule that is implied: a context still
open at `turn.end` is a lasting one, and becomes the conversation.
"""

from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from nodwyn.log import events as ev
from nodwyn.window.context import Context
from nodwyn.window.entries import Replied, Said, result_size
from nodwyn.window.prompt import Prompt
from nodwyn.window.sizing import Window, observed_ratio


class WaitingCall(Struct):
    call: ev.Call
    context: Context
    entry: Replied
    position: int
    started: bool = False
    helped: bool = False  # a helper, or a call of the strategy's, has been at work on it


class Conversation:
    def __init__(self) -> None:
        self.prompt: Prompt | None = None
        self.call_ids: set[str] = set()
        self._begin()

    def _begin(self) -> None:
        self._line: list[ev.Event] = []  # all that has been applied, less what was rewound
        self.base = Context(ev.ContextNarrow(), None)
        self.contexts = {self.base.id: self.base}
        self.waiting: dict[str, WaitingCall] = {}
        self.requests: list[Said] = []  # the user's messages
        self._files: list[Said] = []  # the text attachments
        self.turns: list[ev.UserMsg] = []  # the message that began each, commands too
        self.last_added: dict[str, int] = {}  # by origin, the seq of the newest `harness.msg`
        self._turn_request: Said | None = None
        self._unanswered: dict[int, ev.LlmReq] = {}

    def apply(self, event: ev.Event) -> None:
        """Raises LookupError for an event that names something which is not there."""
        self._line.append(event)
        match event:
            case ev.EgressCheck() | ev.ToolStart(by="strategy") | ev.ToolResult(by="strategy"):
                pass
            case ev.LlmReq():
                self._unanswered[event.seq] = event
                if event.water:
                    self.contexts[event.ctx].elided[event.water] = event.elided
            case ev.LlmResp():
                self._replied(event)
            case ev.ToolStart():
                self.waiting[event.call].started = True
            case ev.ToolResult():
                waiting = self.waiting.pop(event.call)
                waiting.entry.results[waiting.position] = event
                waiting.context.size += result_size(event)
                if event.images:
                    waiting.context.illustrated.append(event)
            case ev.UserMsg():
                origin = "steering" if event.steer else "user"
                self.requests.append(said := Said(event.seq, event.text, None, origin))
                self.contexts[event.ctx].add(said)
                if not event.steer:
                    self._turn_request = said
                    self.turns.append(event)
            case ev.HarnessMsg():
                self.last_added[event.origin] = event.seq
                copied = self._attachment_in(event.text)
                self.contexts[event.ctx].add(Said(event.seq, event.text, copied, event.origin))
            case ev.Attach():
                said = Said(event.seq, _introduce(event), event, "attachment")
                self.contexts[event.ctx].add(said)
                if event.text is not None:
                    self._files.append(said)
            case ev.AttachRemoved():
                self.contexts[event.ctx].take_back(event.attach)
            case ev.UserWithdrawn():
                self._withdraw()
            case ev.ContextNarrow():
                parent = self.contexts[event.ctx]
                self.contexts[event.seq] = child = Context(event, parent)
                parent.children.append(child)
                self._mark_helped(parent, event.call)
            case ev.ToolCall():
                self._mark_helped(self.contexts[event.ctx], None)
            case ev.ContextFold():
                self._close(self.contexts[event.ctx])
            case ev.ContextWiden():
                self._widen(self.contexts[event.ctx])
            case ev.ContextElide():
                self._elide(event)
            case ev.LlmRevised():
                self._revise(event)
            case ev.Rewind():
                self._rewind(event.messages)
            case ev.SessionPrompt():
                self.prompt = Prompt(event)
            case ev.TurnEnd():
                self._end_turn()

    def window(
        self, context: Context, model: str, marks: ev.Marks, tools: list[str] | None = None
    ) -> Window:
        fixed_size = self.prompt.size(context, tools) if self.prompt else 0
        return Window(context, marks, fixed_size, context.ratio(model))

    def _attachment_in(self, text: str) -> ev.Attach | None:
        """A strategy's copy of an attached file, whole or clipped, is bound to the same host."""
        copies = [said for said in self._files if text.startswith(said.text.partition("\n")[0])]
        best = max(reversed(copies), key=lambda said: said.text == text, default=None)
        return best.attachment if best else None

    def _replied(self, reply: ev.LlmResp) -> None:
        request, context = self._unanswered.pop(reply.req), self.contexts[reply.ctx]
        if self.prompt and reply.usage.prompt_tokens:
            sent = self.prompt.size(context, request.tools) + context.size_after(request.elided)
            context.ratios[request.shape.model] = observed_ratio(sent, reply.usage.prompt_tokens)
        context.add(entry := Replied(request, reply, [None] * len(reply.calls)))
        self._await_calls(context, entry)

    def _await_calls(self, context: Context, entry: Replied) -> None:
        for position, call in enumerate(entry.reply.calls):
            if waiting := self.waiting.get(call.id):
                waiting.entry = entry
            elif entry.results[position] is None:
                self.waiting[call.id] = WaitingCall(call, context, entry, position)
                self.call_ids.add(call.id)

    def _mark_helped(self, context: Context, only: str | None) -> None:
        for call in context.waiting():
            self.waiting[call.id].helped |= only in (None, call.id)

    def _elide(self, event: ev.ContextElide) -> None:
        context = self.contexts[event.ctx]
        for index, entry, found in context.results_of(event.calls):
            stubs = {result.call: _stubbed(result, event.stub) for result in found}
            results = [result and stubs.get(result.call, result) for result in entry.results]
            context.replace(index, entry := replace(entry, results=results))
            self._await_calls(context, entry)

    def _revise(self, event: ev.LlmRevised) -> None:
        context = self.contexts[event.ctx]
        entry = context.entries[-1]
        if not isinstance(entry, Replied) or entry.reply.seq != event.reply:
            raise LookupError(f"reply {event.reply} is not the newest entry")
        reply = replace(
            entry.reply,
            content=event.content,
            thinking=event.thinking,
            calls=event.calls,
            blocks=[],
        )
        answered = {result.call: result for result in entry.results if result}
        entry = replace(entry, reply=reply, results=[answered.get(c.id) for c in reply.calls])
        context.replace(len(context.entries) - 1, entry)
        self._await_calls(context, entry)

    def _rewind(self, turns: int) -> None:
        """Start again from the events before that message. The prompt stays as it is now."""
        seq, line, prompt = self.turns[-turns].seq, self._line, self.prompt
        self._begin()
        kept = list(takewhile(lambda event: event.seq != seq, line))
        ends = (at for at, event in enumerate(kept) if isinstance(event, ev.TurnEnd))
        last_end = max(ends, default=0)
        for at, event in enumerate(kept):
            came_with_it = at > last_end and isinstance(event, ev.Attach | ev.AttachRemoved)
            if not came_with_it:
                self.apply(event)
        if prompt:
            self.apply(prompt.event)

    def _withdraw(self) -> None:
        if said := self._turn_request:
            self._turn_request = None
            self.requests.remove(said)
            self.base.size -= said.size
            said.text = ""
            for context in self.contexts.values():
                context.revision += 1

    def _close(self, context: Context) -> None:
        if context.parent is None:
            raise LookupError("the conversation itself cannot be folded")
        context.parent.children.remove(context)
        for inner in context.subtree():
            del self.contexts[inner.id]

    def _widen(self, context: Context) -> None:
        for inner in list(context.subtree())[1:]:
            for entry in inner.entries[inner.inherited :]:
                context.add(entry)
            context.ratios |= inner.ratios
            del self.contexts[inner.id]
        context.children = []

    def _end_turn(self) -> None:
        *_, base = self.base.subtree()
        base.parent, base.system, base.depth = None, None, 0
        self.base, self.contexts = base, {base.id: base}
        self._turn_request = None
        self._unanswered.clear()


def _stubbed(result: ev.ToolResult, stub: str) -> ev.ToolResult:
    """A stub that only adds to the result still shows the model all that the result did."""
    if result.text in stub:
        return replace(result, text=stub)
    return replace(result, text=stub, seen=None, images=[])


def _introduce(attachment: ev.Attach) -> str:
    if attachment.text is None:
        return f"[Attached image: {attachment.name}]"
    return f"[Attached file: {attachment.name}]\n{attachment.text}"
