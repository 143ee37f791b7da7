"""Decide what one request holds: its options, its tools, and what of the history is left out."""

import hashlib
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nodwyn.egress.origin import host_of
from nodwyn.errors import ModelError
from nodwyn.journal.journal import Journal
from nodwyn.log.events import LlmReq, Shape
from nodwyn.models.adjustments import Adjustments
from nodwyn.models.options import AskOptions
from nodwyn.models.profile import Profile
from nodwyn.models.protocols.protocol import Settings
from nodwyn.models.protocols.table import protocol_for
from nodwyn.models.request_body import Bodies, Body
from nodwyn.window.context import Context, Elided
from nodwyn.window.sizing import MOST_BYTES_PER_TOKEN, Window
from nodwyn.window.withholding import withheld


class Draft(Struct):
    request: LlmReq
    body: Body
    profile: Profile
    settings: Settings  # the profile's, with the request's options over them
    lacking: list[str]  # the options for which the protocol has no place
    history_changed: bool  # so reasoning is left out that the last request still had


class _Wish(NamedTuple):
    """What a request would be, had the server refused nothing."""

    tools: list[str] | None
    offered: list[str]
    settings: Settings
    shape: Shape
    lacking: list[str]


class Drafter:
    def __init__(self, journal: Journal, adjustments: Adjustments) -> None:
        self._journal = journal
        self._adjustments = adjustments
        self._bodies = Bodies(journal.blobs.get)
        self._wishes: dict[str, tuple[object, _Wish]] = {}  # the last of each model, and its causes

    def draft(
        self,
        context: Context,
        name: str,
        profile: Profile,
        options: AskOptions,
        *,
        without_reasoning: bool,
    ) -> Draft:
        conversation = self._journal.conversation
        tools, offered, settings, wanted, lacking = self._wish(name, profile, options)
        if refused := self._adjustments.refused_tools(wanted).intersection(offered):
            tools = [tool for tool in offered if tool not in refused]
        window = conversation.window(context, settings.model, profile.marks, tools)
        elided, water = _trim(window, options, settings.model)
        request = LlmReq(
            name,
            sha256="",
            bytes=0,
            tokens=window.tokens(elided),
            result_cap=window.marks.max_result_tokens,
            shape=self._adjustments.shape(wanted),
            tools=tools,
            water=water,
            num_ctx=profile.num_ctx,
            keep_alive=settings.keep_alive,
            reasoning_from=context.reasoning_from(wanted.url, wanted.model),
            ctx=context.id,
        )
        if any(elided):
            request.elided = elided
        if context.attached or context.illustrated:
            request.withheld = withheld(context, host_of(wanted.url), profile.vision)
        body = self._bodies.build(conversation, request)
        changed = body.is_outdated
        if changed or without_reasoning:
            request.reasoning_from = len(self._journal.events) + 1
            body = self._bodies.build(conversation, request)
        request.sha256, request.bytes = body.sha256(), len(body)
        return Draft(request, body, profile, settings, lacking, changed)

    def _wish(self, name: str, profile: Profile, options: AskOptions) -> _Wish:
        """Most rounds want just what the one before did."""
        conversation = self._journal.conversation
        prompt, first = conversation.prompt, next(iter(conversation.requests), None)
        assert prompt
        given = (profile, options, prompt, first)
        if (known := self._wishes.get(name)) and known[0] == given:
            return known[1]
        protocol, tools = protocol_for(profile.provider), options.chosen_tools(prompt)
        settings = replace(profile.settings, cache_key=_cache_key(first.text if first else ""))
        settings = options.laid_over(settings, offered := prompt.names(tools))
        shape = protocol.shape(settings)
        wish = _Wish(tools, offered, settings, shape, protocol.unsent(shape, settings))
        self._wishes[name] = given, wish
        return wish


def _trim(window: Window, options: AskOptions, model: str) -> tuple[Elided, int | None]:
    """The elisions, and the high water that keeps them if they are to be kept."""
    marks, water = window.marks, None
    if options.fit:
        elided = window.trimmed(high=options.fit, low=options.fit)
    elif options.headroom:
        # Where the context is unknown, it is taken to be as far above the high water as usual.
        room = marks.ceiling or marks.high_water * 4 // 3
        elided = window.trimmed(high=room, low=marks.high_water)
    else:
        elided = window.trimmed()
        water = marks.high_water if any(elided) else None
    # Some servers cut a long prompt without a word, so one that cannot fit is not sent.
    if marks.ceiling and window.size(elided) / MOST_BYTES_PER_TOKEN > marks.ceiling:
        raise ModelError(
            f"the request needs about {window.tokens(elided):,} tokens even when trimmed, and "
            f"{model} has room for {marks.ceiling:,}. "
            "Compact (/compact), raise num_ctx, or choose a model with a larger context",
            kind="overflow",
        )
    return elided, water


def _cache_key(first_message: str) -> str:
    """So a resume, a fork and a rerun all have the same."""
    return "nodwyn-" + hashlib.sha256(first_message[:4096].encode()).hexdigest()[:16]
