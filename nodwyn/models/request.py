"""Ask a model: size the window, log the request, send it, and log what came of it."""

from collections.abc import Callable
from typing import Annotated, Protocol

from msgspec import Meta, Struct
from msgspec.structs import replace

from nodwyn.egress.door import Record
from nodwyn.egress.origin import host_of
from nodwyn.egress.retry import delay_before
from nodwyn.errors import Halt, ModelError, NodwynError, UsageError
from nodwyn.journal.budget import Budget
from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.log.codec import encode
from nodwyn.models.profile import Profile
from nodwyn.models.protocols.adapter import Reply, adapter_for
from nodwyn.models.request_body import Bodies, Body
from nodwyn.text import did_you_mean
from nodwyn.window.context import Context, Elided
from nodwyn.window.sequence import portable_id
from nodwyn.window.sizing import MOST_BYTES_PER_TOKEN, Window

MAX_CALL_ID_CHARS = 200


class AskOptions(Struct, forbid_unknown_fields=True):
    tools: list[str] | bool = True
    effort: str | None = None
    headroom: bool = False
    fit: Annotated[int, Meta(gt=0)] | None = None
    retry: bool = True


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
        # By provider and settings, so that a key which a server refused stays dropped.
        self.shapes: dict[bytes, ev.Shape] = {}


class Asker(Struct):
    """The line of a strategy that wants a reply."""

    context: Context
    budget: Budget
    branch: str
    record: Record
    where: Callable[[], str]


class Question:
    """What a branch wants of a model. Each attempt at it is a request of its own."""

    def __init__(
        self, requester: Requester, asker: Asker, name: str, profile: Profile, options: AskOptions
    ) -> None:
        self._requester = requester
        self._asker = asker
        self._journal = requester.journal
        self._context = asker.context
        self._name = name
        self._profile = profile
        self._options = options
        self._tools = self._chosen_tools()
        self._adapter = adapter_for(profile.provider)
        settings = profile.settings
        if options.effort:
            settings = replace(settings, effort=options.effort)
        self._shape_key = encode((profile.provider, settings))
        if self._shape_key not in requester.shapes:
            requester.shapes[self._shape_key] = self._adapter.shape(settings)

    def draft(self) -> tuple[ev.LlmReq, Body]:
        profile, context, conversation = self._profile, self._context, self._journal.conversation
        window = conversation.window(context, profile.settings.model, profile.marks, self._tools)
        elided, water = self._trim(window)
        shape = self._requester.shapes[self._shape_key]
        request = ev.LlmReq(
            self._name,
            sha256="",
            bytes=0,
            tokens=window.tokens(elided),
            result_cap=profile.marks.max_result_tokens,
            shape=shape,
            tools=self._tools,
            withheld=_withheld(context, profile),
            water=water,
            num_ctx=profile.num_ctx,
            keep_alive=profile.settings.keep_alive,
            branch=self._asker.branch,
            ctx=context.id,
        )
        if any(elided):
            request.elided = elided
        body = self._requester.bodies.build(conversation, request)
        request.sha256, request.bytes = body.sha256(), len(body)
        return request, body

    async def ask(self) -> ev.LlmResp:
        attempt = 0
        while True:
            attempt += 1
            self._asker.budget.before_request()
            request, body = self.draft()
            request.attempt = attempt
            self._journal.append(request)
            try:
                reply = await self._send(request, body)
            except Halt:
                raise
            except NodwynError as error:
                delay = self._record_failure(request, error)
                if delay is None:
                    raise
            else:
                return self._record_reply(request, reply)
            await self._requester.transport.sleep(delay)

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

    def _chosen_tools(self) -> list[str] | None:
        chosen, prompt = self._options.tools, self._journal.conversation.prompt
        assert prompt
        if isinstance(chosen, bool):
            return None if chosen else []
        for name in chosen:
            if name not in prompt.tools:
                raise UsageError(
                    f"this session has no tool {name}{did_you_mean(name, prompt.tools)}. "
                    "The list is fixed when a strategy loads; (tool-names) gives it"
                )
        return list(dict.fromkeys(chosen))

    def _record_failure(self, request: ev.LlmReq, error: NodwynError) -> float | None:
        """The seconds to wait before the next attempt, if there is to be one."""
        failure = ev.LlmError(request.seq, error.kind, str(error), ctx=request.ctx)
        adjusted = None
        if isinstance(error, ModelError):
            failure.status = error.status
            if adjusted := self._adapter.adjust(request.shape, error):
                failure.retry_in = 0
            elif self._options.retry:
                failure.retry_in = delay_before(request.attempt, error)
            else:
                failure.retryable = delay_before(request.attempt, error) is not None
        self._journal.append(failure)
        if adjusted:
            self._requester.shapes[self._shape_key] = adjusted[0]
            self._journal.append(ev.Note(adjusted[1], ctx=request.ctx))
        return failure.retry_in

    def _record_reply(self, request: ev.LlmReq, reply: Reply) -> ev.LlmResp:
        usage = replace(reply.usage, cost=self._profile.cost(reply.usage))
        self._asker.budget.charge(usage, request.tokens)
        self._journal.note_once(reply.warning)
        if usage.cost is None and self._asker.budget.limits.cost is not None:
            self._journal.note_once(
                f"the cost limit cannot count {request.shape.model}; give its table price_input "
                "and price_output"
            )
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
                ctx=request.ctx,
            )
        )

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


def _withheld(context: Context, profile: Profile) -> dict[int, str]:
    reasons = {}
    for image in context.images:
        if image.host != host_of(profile.settings.url):
            reasons[image.seq] = "it was attached for another host"
        elif not profile.vision:
            reasons[image.seq] = "it does not take images"
    return reasons
