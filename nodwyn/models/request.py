"""Ask a model: log the request, send it, log what came of it, and try again if that may help."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Protocol

import trio
from msgspec import Struct
from msgspec.structs import replace

from nodwyn.egress.door import Record
from nodwyn.egress.origin import host_of
from nodwyn.egress.retry import delay_before
from nodwyn.errors import Halt, ModelError, NodwynError
from nodwyn.journal.budget import Budget
from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.models.adjustments import Adjustments
from nodwyn.models.draft import Draft, Drafter
from nodwyn.models.options import AskOptions
from nodwyn.models.profile import Profile
from nodwyn.models.protocols.decoder import FILTERED, OVERFLOWED, Reply
from nodwyn.models.protocols.protocol import ANY_TOOL, NO_TOOL
from nodwyn.models.protocols.table import protocol_for
from nodwyn.models.request_body import Body
from nodwyn.text import printable
from nodwyn.window.context import Context
from nodwyn.window.sequence import portable_id

MAX_CALL_ID_CHARS = 200


class Sending(Struct):
    request: ev.LlmReq
    body: Body
    credential: str | None
    record: Record
    on_live: Callable[[str, str], None]
    where: Callable[[], str]  # the Scheme that asked


class Transport(Protocol):
    """The network and the clock, or what stands in for them in a test or a rerun."""

    async def reply(self, sending: Sending) -> Reply: ...

    async def sleep(self, seconds: float) -> None: ...


class Requester:
    """What one session's requests share."""

    def __init__(self, journal: Journal, transport: Transport) -> None:
        self.journal = journal
        self.transport = transport
        self.adjustments = Adjustments()
        self.drafter = Drafter(journal, self.adjustments)


class Asker(Struct):
    """The line of a strategy that wants a reply."""

    context: Context
    budget: Budget
    branch: str
    record: Record
    where: Callable[[], str]
    profile: Callable[[], Awaitable[Profile]]  # of the model that it asks, as the config is now


class ModelTurn:
    """One `model-turn`. Each attempt at it is a request of its own."""

    def __init__(self, requester: Requester, asker: Asker, name: str, options: AskOptions) -> None:
        self._requester = requester
        self._asker = asker
        self._journal = requester.journal
        self._name = name
        self._options = options
        self._failures = Counter[str]()  # by kind
        self._is_reasoning_refused = False

    async def draft(self) -> Draft:
        return self._requester.drafter.draft(
            self._asker.context,
            self._name,
            await self._asker.profile(),
            self._options,
            without_reasoning=self._is_reasoning_refused,
        )

    async def ask(self) -> ev.LlmResp:
        attempt = 0
        while True:
            attempt += 1
            self._asker.budget.before_request()
            draft, usage = await self.draft(), None
            draft.request.attempt, draft.request.branch = attempt, self._asker.branch
            self._tell_what_is_withheld(draft.request)
            self._journal.append(draft.request)
            try:
                reply = await self._send(draft)
                usage = self._charge(draft, reply.usage)
                _require_whole(draft.settings.model, reply)
            except Halt:
                raise
            except NodwynError as error:
                delay = self._record_failure(draft, error, usage)
                if delay is None:
                    raise
            else:
                return self._record_reply(draft, reply, usage)
            await self._requester.transport.sleep(delay)

    async def _send(self, draft: Draft) -> Reply:
        asker, request, credential = self._asker, draft.request, draft.profile.credential

        streamed: list[str] = []

        def on_live(text: str, thinking: str) -> None:
            streamed.append(text)
            self._journal.publish(ev.Live(request.seq, request.ctx, text, thinking))

        sending = Sending(request, draft.body, credential, asker.record, on_live, asker.where)
        try:
            return await self._requester.transport.reply(sending)
        except trio.Cancelled:
            if text := "".join(streamed):
                self._journal.append(ev.LlmCut(request.seq, text, ctx=request.ctx))
            raise

    def _tell_what_is_withheld(self, request: ev.LlmReq) -> None:
        for said in self._asker.context.attached if request.withheld else ():
            if said.attachment and (why := request.withheld.get(said.seq)):
                name, host = said.attachment.name, host_of(request.shape.url)
                again = " Attach it again to send it there." * (host != said.attachment.host)
                where = f"{request.shape.model} at {host}"
                self._journal.note_once(f"{name} is withheld from {where}: {why}.{again}")

    def _charge(self, draft: Draft, usage: ev.Usage) -> ev.Usage:
        usage = replace(usage, cost=draft.profile.cost(usage))
        self._asker.budget.charge(usage, draft.request.tokens)
        if usage.cost is None and self._asker.budget.limits.cost is not None:
            self._journal.note_once(
                f"the cost limit cannot count {draft.settings.model}; give its table price_input "
                "and price_output"
            )
        return usage

    def _record_failure(
        self, draft: Draft, error: NodwynError, usage: ev.Usage | None
    ) -> float | None:
        """The seconds to wait before the next attempt, if there is to be one."""
        request, cure = draft.request, None
        failure = ev.LlmError(request.seq, error.kind, str(error), usage=usage, ctx=request.ctx)
        if isinstance(error, ModelError):
            failure.status, failure.retry_after = error.status, error.retry_after
            failure.complaint = error.complaint if error.complaint != failure.message else ""
            if cure := self._cure(draft, error):
                failure.retry_in = 0
            else:
                self._failures[error.kind] += 1
                delay = delay_before(self._failures[error.kind], error)
                if self._options.retry:
                    failure.retry_in = delay
                else:
                    failure.retryable = delay is not None
        self._journal.append(failure)
        if cure:
            self._journal.append(ev.Note(cure, ctx=request.ctx))
        return failure.retry_in

    def _cure(self, draft: Draft, error: ModelError) -> str | None:
        """Leave what was refused out of the next attempt, and say so."""
        if error.kind == "signature" and draft.body.has_reasoning:
            self._is_reasoning_refused = True
            return f"{draft.settings.model} refused its earlier reasoning, which is now left out."
        return self._requester.adjustments.learn(draft.request.shape, draft.body.tools, error)

    def _record_reply(self, draft: Draft, reply: Reply, usage: ev.Usage) -> ev.LlmResp:
        request = draft.request
        self._journal.note_once(reply.warning)
        if draft.history_changed:
            text = "The history has changed, so the model's earlier reasoning is left out."
            facts = {"reasoning_from": request.reasoning_from}
            self._journal.append(ev.Note(text, facts, ctx=request.ctx))
        is_bound = protocol_for(request.shape.provider).is_bound(reply)
        return self._journal.append(
            ev.LlmResp(
                request.seq,
                reply.done,
                reply.content,
                reply.thinking,
                reply.thinking_field,
                reply.opaque,
                self._with_unique_ids(reply.calls, request),
                usage,
                reply.blocks,
                draft.body.history_digest() if is_bound else None,
                self._ignored(draft, reply),
                ctx=request.ctx,
            )
        )

    def _ignored(self, draft: Draft, reply: Reply) -> list[str]:
        """The options that were not honoured. The user is told of each, once."""
        model, protocol = draft.settings.model, protocol_for(draft.profile.provider)
        for option in draft.lacking:
            why = f"{model} does not take it on {protocol.title}"
            self._journal.note_once(f"{option} is ignored: {why}.")
        ignored = protocol.unsent(draft.request.shape, draft.settings)
        choice, called = draft.settings.tool_choice, {call.name for call in reply.calls}
        obeyed = {NO_TOOL: not called, ANY_TOOL: bool(called)}.get(choice or "", choice in called)
        if choice and not obeyed and "tool-choice" not in ignored:
            self._journal.note_once(f"{model} was sent a tool-choice, and did not keep to it.")
            ignored.append("tool-choice")
        return ignored

    def _with_unique_ids(self, calls: list[ev.Call], request: ev.LlmReq) -> list[ev.Call]:
        taken, unique = self._journal.conversation.call_ids, dict[str, ev.Call]()
        for call in calls:
            call_id = call.id
            while (
                not 0 < len(call_id) <= MAX_CALL_ID_CHARS or call_id in taken or call_id in unique
            ):
                call_id = portable_id(f"{request.seq}.{len(unique)}.{call_id}")
            unique[call_id] = replace(call, id=call_id)
        return list(unique.values())


def _require_whole(model: str, reply: Reply) -> None:
    if reply.done == FILTERED:
        why = f" ({printable(reply.why_cut)})" if reply.why_cut else ""
        raise ModelError(
            f"the provider's content filter stopped the reply of {model}{why}. "
            "Reword the request, or choose another model",
            kind="filtered",
        )
    if reply.done == OVERFLOWED:
        raise ModelError(
            f"the reply of {model} was cut off, because its context was full. "
            "Use /compact, or correct the model's num_ctx",
            kind="overflow",
        )
