"""Ask a model: size the window, log the request, send it, and log what came of it."""

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Protocol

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
from nodwyn.models.options import AskOptions
from nodwyn.models.profile import Profile
from nodwyn.models.protocols.decoder import FILTERED, OVERFLOWED, Reply
from nodwyn.models.protocols.protocol import ANY_TOOL, NO_TOOL
from nodwyn.models.protocols.table import protocol_for
from nodwyn.models.request_body import Bodies, Body
from nodwyn.text import printable
from nodwyn.window.context import Context, Elided
from nodwyn.window.conversation import Conversation
from nodwyn.window.sequence import portable_id
from nodwyn.window.sizing import MOST_BYTES_PER_TOKEN, Window
from nodwyn.window.withholding import withheld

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
        self.bodies = Bodies(journal.blobs.get)
        self.adjustments = Adjustments()


class Asker(Struct):
    """The line of a strategy that wants a reply."""

    context: Context
    budget: Budget
    branch: str
    record: Record
    where: Callable[[], str]
    profile: Callable[[], Awaitable[Profile]]  # of the model that it asks, as the config is now


class Question:
    """What a branch wants of a model. Each attempt at it is a request of its own."""

    def __init__(self, requester: Requester, asker: Asker, name: str, options: AskOptions) -> None:
        assert requester.journal.conversation.prompt
        self._requester = requester
        self._asker = asker
        self._journal = requester.journal
        self._prompt = requester.journal.conversation.prompt
        self._context = asker.context
        self._name = name
        self._options = options
        self._tools = options.chosen_tools(self._prompt)
        self._failures = Counter[str]()  # by kind
        self._is_reasoning_refused = False

    async def draft(self) -> tuple[ev.LlmReq, Body]:
        profile = self._profile = await self._asker.profile()
        context, conversation = self._context, self._journal.conversation
        shape, tools = self._shape_and_tools()
        window = conversation.window(context, shape.model, profile.marks, tools)
        elided, water = self._trim(window)
        request = ev.LlmReq(
            self._name,
            sha256="",
            bytes=0,
            tokens=window.tokens(elided),
            result_cap=profile.marks.max_result_tokens,
            shape=shape,
            tools=tools,
            water=water,
            num_ctx=profile.num_ctx,
            keep_alive=profile.settings.keep_alive,
            branch=self._asker.branch,
            reasoning_from=context.reasoning_from(shape.url, shape.model),
            ctx=context.id,
        )
        if any(elided):
            request.elided = elided
        if context.attached or context.illustrated:
            request.withheld = withheld(context, host_of(shape.url), profile.vision)
        body = self._requester.bodies.build(conversation, request)
        self._drops_reasoning = body.is_outdated or self._is_reasoning_refused
        if self._drops_reasoning:
            request.reasoning_from = len(self._journal.events) + 1
            body = self._requester.bodies.build(conversation, request)
        request.sha256, request.bytes = body.sha256(), len(body)
        return request, body

    async def ask(self) -> ev.LlmResp:
        attempt = 0
        while True:
            attempt += 1
            self._asker.budget.before_request()
            request, body = await self.draft()
            request.attempt = attempt
            self._tell_what_is_withheld(request)
            self._journal.append(request)
            usage = None
            try:
                reply = await self._send(request, body)
                usage = self._charge(request, reply.usage)
                _require_whole(request, reply)
            except Halt:
                raise
            except NodwynError as error:
                delay = self._record_failure(request, body, error, usage)
                if delay is None:
                    raise
            else:
                return self._record_reply(request, body, reply, usage)
            await self._requester.transport.sleep(delay)

    def _shape_and_tools(self) -> tuple[ev.Shape, list[str] | None]:
        """As they were asked for, less what this server has refused."""
        adjustments, offered = self._requester.adjustments, self._prompt.names(self._tools)
        self._protocol = protocol = protocol_for(self._profile.provider)
        settings = replace(self._profile.settings, cache_key=_cache_key(self._journal.conversation))
        self._settings = self._options.laid_over(settings, offered)
        shape = protocol.shape(self._settings)
        self._unsendable = protocol.unsent(shape, self._settings)
        refused = adjustments.refused_tools(shape).intersection(offered)
        tools = [name for name in offered if name not in refused] if refused else self._tools
        return adjustments.shape(shape), tools

    async def _send(self, request: ev.LlmReq, body: Body) -> Reply:
        asker, credential = self._asker, self._profile.credential

        def on_live(text: str, thinking: str) -> None:
            self._journal.publish(ev.Live(request.seq, request.ctx, text, thinking))

        sending = Sending(request, body, credential, asker.record, on_live, asker.where)
        return await self._requester.transport.reply(sending)

    def _trim(self, window: Window) -> tuple[Elided, int | None]:
        """The elisions, and the high water that keeps them if they are to be kept."""
        marks, water = window.marks, None
        if self._options.fit:
            elided = window.trimmed(high=self._options.fit, low=self._options.fit)
        elif self._options.headroom:
            elided = window.trimmed(high=marks.ceiling, low=marks.high_water)
        else:
            elided = window.trimmed()
            water = marks.high_water if any(elided) else None
        # Some servers cut a long prompt without a word, so one that cannot fit is not sent.
        if marks.ceiling and window.size(elided) / MOST_BYTES_PER_TOKEN > marks.ceiling:
            raise ModelError(
                f"the request needs about {window.tokens(elided):,} tokens even when trimmed, and "
                f"{self._profile.settings.model} has room for {marks.ceiling:,}. "
                "Compact (/compact), raise num_ctx, or choose a model with a larger context",
                kind="overflow",
            )
        return elided, water

    def _tell_what_is_withheld(self, request: ev.LlmReq) -> None:
        for said in self._context.attached if request.withheld else ():
            if said.attachment and (why := request.withheld.get(said.seq)):
                name, host = said.attachment.name, host_of(request.shape.url)
                again = " Attach it again to send it there." * (host != said.attachment.host)
                where = f"{request.shape.model} at {host}"
                self._journal.note_once(f"{name} is withheld from {where}: {why}.{again}")

    def _charge(self, request: ev.LlmReq, usage: ev.Usage) -> ev.Usage:
        usage = replace(usage, cost=self._profile.cost(usage))
        self._asker.budget.charge(usage, request.tokens)
        if usage.cost is None and self._asker.budget.limits.cost is not None:
            self._journal.note_once(
                f"the cost limit cannot count {request.shape.model}; give its table price_input "
                "and price_output"
            )
        return usage

    def _record_failure(
        self, request: ev.LlmReq, body: Body, error: NodwynError, usage: ev.Usage | None
    ) -> float | None:
        """The seconds to wait before the next attempt, if there is to be one."""
        failure = ev.LlmError(request.seq, error.kind, str(error), usage=usage, ctx=request.ctx)
        cure = None
        if isinstance(error, ModelError):
            failure.status, failure.retry_after = error.status, error.retry_after
            if cure := self._cure(request, body, error):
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

    def _cure(self, request: ev.LlmReq, body: Body, error: ModelError) -> str | None:
        """Leave what was refused out of the next attempt, and say so."""
        if error.kind == "signature" and body.has_reasoning:
            self._is_reasoning_refused = True
            return f"{request.shape.model} refused its earlier reasoning, which is now left out."
        tools = self._prompt.specs(request.tools)
        return self._requester.adjustments.learn(request.shape, tools, error)

    def _record_reply(
        self, request: ev.LlmReq, body: Body, reply: Reply, usage: ev.Usage
    ) -> ev.LlmResp:
        self._journal.note_once(reply.warning)
        if self._drops_reasoning and not self._is_reasoning_refused:
            text = "The history has changed, so the model's earlier reasoning is left out."
            facts = {"reasoning_from": request.reasoning_from}
            self._journal.append(ev.Note(text, facts, ctx=request.ctx))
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
                body.history_digest() if self._protocol.is_bound(reply) else None,
                self._ignored(request, reply),
                ctx=request.ctx,
            )
        )

    def _ignored(self, request: ev.LlmReq, reply: Reply) -> list[str]:
        """The options that were not honoured. The user is told of each, once."""
        model, title = request.shape.model, self._protocol.title
        for option in self._unsendable:
            self._journal.note_once(f"{option} is ignored: {model} has no such option on {title}.")
        ignored = self._protocol.unsent(request.shape, self._settings)
        choice, called = self._settings.tool_choice, {call.name for call in reply.calls}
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


def _cache_key(conversation: Conversation) -> str:
    """From the first message, so that a resume, a fork and a rerun all have the same."""
    first = conversation.requests[0].text[:4096] if conversation.requests else ""
    return "nodwyn-" + hashlib.sha256(first.encode()).hexdigest()[:16]


def _require_whole(request: ev.LlmReq, reply: Reply) -> None:
    model = request.shape.model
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
