"""Narrowing, folding and widening."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import UNSPECIFIED, Record
from nodwyn.journal import closing
from nodwyn.log.events import ContextNarrow, ContextWiden, HarnessMsg
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.primitives.arguments import convert
from nodwyn.scripting.primitives.registry import primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.window.context import Context
from nodwyn.window.entries import Said

# Limit on contexts open inside one another (each compaction in a turn is one more): error.
MAX_CONTEXT_DEPTH = 2000


class MessageRecord(Struct):
    text: str
    origin: str = "strategy"


class NarrowOptions(Struct, forbid_unknown_fields=True):
    lasting: bool = False
    folds: bool = False
    inherit: bool = False
    call: str | None = None
    messages: list[object] = []


@primitive(acts=True)
async def narrow_context(
    branch: Branch,
    /,
    system: str | None,
    agent: str | None = None,
    options: NarrowOptions | None = None,
) -> int:
    """Open an empty context inside the current one, and return its handle. Models then see only
    what follows, under SYSTEM (#f is the session's prompt). AGENT names it on the screens.

    It ends with `fold-context`, with `widen`, or with the turn, which widens it. Options:
    `(folds . #t)` has the turn's end fold it instead, a crash included; `(lasting . #t)` makes it
    the start of the conversation from then on, if every context around it is lasting too;
    `(messages "a" "b")` opens it with those, so that no stop or crash can leave it half made, and
    takes what `message-records` gives as well; `(inherit . #t)` starts it with all that the
    current context holds, and under its prompt if SYSTEM is #f, so that their requests share a
    cached prefix (a reply whose calls still wait is left out); `(call . ID)` tells the screens
    which tool call the work here answers."""
    if branch.context.depth >= MAX_CONTEXT_DEPTH:
        raise UsageError(
            f"narrow-context: {MAX_CONTEXT_DEPTH} contexts are open inside one another; "
            "end some with fold-context or widen"
        )
    options, clean = options or NarrowOptions(), branch.clean
    if options.lasting and options.folds:
        raise UsageError("narrow-context: a context cannot both last and fold; choose one")
    messages: list[MessageRecord] = [
        MessageRecord(one) if isinstance(one, str) else convert(one, MessageRecord, "messages")
        for one in options.messages
    ]
    if not all(message.text.strip() for message in messages):
        raise UsageError("narrow-context: servers refuse an empty message; give each some text")
    narrow = ContextNarrow(
        system and clean(system),
        agent and clean(agent),
        options.lasting,
        options.folds,
        branch.path if branch.context is branch.outer else "",
        len(messages),
        options.inherit,
        options.call and clean(options.call),
        ctx=branch.context.id,
    )
    branch.journal.append(narrow)
    branch.context = branch.journal.conversation.contexts[narrow.seq]
    for message in messages:  # this does not wait, so nothing comes between
        await add_message(branch, message.text, message.origin)
    return narrow.seq


@primitive(acts=True)
async def fold_context(branch: Branch, /, handle: int | None = None) -> object:
    """End the innermost context, or all down to and including HANDLE. Later windows skip what
    happened there, and the log keeps it. Calls waiting there are answered as not executed."""
    context, around = _opened_here(branch, "fold-context", handle)
    closing.fold(branch.journal, context)
    branch.context = around
    return UNSPECIFIED


@primitive(acts=True)
async def widen(branch: Branch, /, handle: int | None = None) -> object:
    """End the context HANDLE and those inside it, or else all of this turn's narrowings. The
    context around them takes in what happened there. An earlier turn's lasting narrowing stays.
    It is an error to widen a context that folds: a helper's, or the first that a branch opens."""
    around = branch.outer if handle is None else _opened_here(branch, "widen", handle)[1]
    ending = branch.narrowed()[: branch.context.depth - around.depth]
    if any(context.folds for context in ending) or (branch.path and not ending):
        raise UsageError(
            "widen: a helper's or a branch's work must stay out of the conversation; "
            "use fold-context, or give the handle of a context that was opened inside it"
        )
    if ending:
        for context in [*ending, around]:
            if waiting := context.waiting():
                raise UsageError(
                    f"widen: the call to {waiting[0].name} has no result yet; "
                    "answer it first, or use fold-context"
                )
        branch.journal.append(ContextWiden(ctx=around.id))
        branch.context = around
    return UNSPECIFIED


@primitive(acts=True)
async def add_message(branch: Branch, /, text: str, origin: str = "strategy") -> object:
    """Add a user-role message to the current context, which must have no unanswered calls.
    ORIGIN is a label by which `message-records` knows it later. No model sees the label."""
    context = branch.writable_context("add-message")
    if not text.strip():
        raise UsageError("add-message: servers refuse an empty message; give it some text")
    branch.journal.append(HarnessMsg(branch.clean(text), branch.clean(origin), ctx=context.id))
    return UNSPECIFIED


@primitive(acts=True)
async def message_records(branch: Branch, /) -> list[dict[str, Any]]:
    """The current context's user-role messages, oldest first. Each has `text`, `image` (whether
    an attached image goes with it) and `origin`: "user", "steering", "attachment", "notice" (from
    nodwyn itself), or what `add-message` was given."""
    return [
        Record(
            {
                "text": said.text,
                "origin": said.origin,
                "image": bool(said.attachment and said.attachment.digest),
            }
        )
        for said in branch.context.said()
    ]


@primitive(acts=True)
async def context_info(branch: Branch, strategy: Strategy, /) -> dict[str, Any]:
    """The current context's `system`, `agent`, `depth`, `handle`, `entries` (how many it holds),
    `messages` (the texts from the user and the strategy, oldest first), `task` (the first of
    them) and `helper` (#t inside a context that folds, or a branch)."""
    await strategy.fix_prompt()
    context, prompt = branch.context, branch.journal.conversation.prompt
    messages = [said.text for said in context.said()]
    return Record(
        {
            "system": prompt and prompt.system(context),
            "agent": context.agent,
            "task": messages[0] if messages else None,
            "depth": context.depth,
            "handle": context.id,
            "helper": bool(context.helper or branch.path),
            "entries": len(context.entries) - len(context.said_at) + len(messages),
            "messages": messages,
        }
    )


@primitive(acts=True)
async def context_transcript(
    branch: Branch, /, count: Annotated[int, Meta(gt=0)] | None = None
) -> list[dict[str, str]]:
    """What the current context holds, untrimmed and oldest first; with COUNT, only its last
    COUNT entries. An item has `role` ("user", "assistant" or "tool") and `text`. A reply's text
    ends with a line for each call, and its results follow it as part of the same entry. A message
    also has its `origin`, and a result its call's `id`, `name` and `args`, and its `status`."""
    entries = [e for e in branch.context.entries if not isinstance(e, Said) or e.text]
    items = []
    for entry in entries[-count:] if count else entries:
        if isinstance(entry, Said):
            items.append({"role": "user", "text": entry.text, "origin": entry.origin})
            continue
        lines = [entry.reply.content, *(f"{c.name} {c.args}" for c in entry.reply.calls)]
        items.append({"role": "assistant", "text": "\n".join(filter(None, lines))})
        for call, result in zip(entry.reply.calls, entry.results, strict=True):
            if result:
                made = {"id": call.id, "name": call.name, "args": call.args}
                items.append({"role": "tool", "text": result.text, **made, "status": result.status})
    return items


def _opened_here(branch: Branch, who: str, handle: int | None) -> tuple[Context, Context]:
    """The branch's context with this handle, or else its innermost, and the one around that."""
    context = next((open_ for open_ in branch.narrowed() if handle in (None, open_.id)), None)
    if context is None or context.parent is None:
        what = "no context" if handle is None else f"no context {handle}"
        raise UsageError(
            f"{who}: this {'branch' if branch.path else 'turn'} has {what} open; "
            "end each narrow-context once, where it was opened"
        )
    return context, context.parent
