"""Rebuild requests from a log alone: no config, key, strategy or network."""

from collections.abc import Iterator
from pathlib import Path

from nodwyn.errors import ModelError, UsageError
from nodwyn.log.codec import reading
from nodwyn.log.events import Event, LlmError, LlmReq, LlmResp
from nodwyn.log.store import Blobs
from nodwyn.models.protocols.decoder import Reply
from nodwyn.models.request_body import Bodies, Body
from nodwyn.window.conversation import Conversation


def each_request(events: list[Event], blobs_dir: Path) -> Iterator[tuple[LlmReq, Body]]:
    """A body is valid only until the next is asked for."""
    conversation, bodies = Conversation(), Bodies(Blobs(blobs_dir).get)
    with reading(events) as in_order:
        for event in in_order:
            if isinstance(event, LlmReq):
                yield event, bodies.build(conversation, event)
            conversation.apply(event)


def request_at(events: list[Event], seq: int) -> LlmReq:
    """The request at `seq`, or the one that the reply at `seq` answers."""
    event = events[seq - 1] if 0 < seq <= len(events) else None
    if isinstance(event, LlmResp) and 0 < event.req < seq:
        event = events[event.req - 1]
    if not isinstance(event, LlmReq):
        raise UsageError(f"event {seq} is not a request; nodwyn log --json shows each llm.req")
    return event


def rebuild(events: list[Event], seq: int, blobs_dir: Path) -> bytes:
    request, conversation = request_at(events, seq), Conversation()
    with reading(events[: request.seq - 1]) as in_order:
        for event in in_order:
            conversation.apply(event)
        return bytes(Bodies(Blobs(blobs_dir).get).build(conversation, request))


def relive(outcome: LlmResp | LlmError) -> Reply:
    """Give the reply that was recorded, or raise the error."""
    if isinstance(outcome, LlmError):
        raise ModelError(
            outcome.message,
            complaint=outcome.complaint,
            kind=outcome.error,
            retryable=outcome.retryable or outcome.retry_in is not None,
            retry_after=outcome.retry_after,
            status=outcome.status,
        )
    shared = set(Reply.__struct_fields__) & set(LlmResp.__struct_fields__)
    return Reply(**{field: getattr(outcome, field) for field in shared})
