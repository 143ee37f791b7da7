"""Narrowing, folding and widening."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import UNSPECIFIED
from nodwyn.journal import closing
from nodwyn.log.events import ContextNarrow, ContextWiden, HarnessMsg
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.primitives.registry import primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.window.entries import Said

MAX_CONTEXT_DEPTH = 2000  # each compaction within a turn is one more


class NarrowOptions(Struct, forbid_unknown_fields=True):
    lasting: bool = False
    folds: bool = False
    messages: list[str] = []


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
    `(messages "a" "b")` opens it with those, so that no stop or crash can leave it half made."""
    if branch.context.depth >= MAX_CONTEXT_DEPTH:
        raise UsageError(
            f"narrow-context: {MAX_CONTEXT_DEPTH} contexts are open inside one another; "
            "end some with fold-context or widen"
        )
    options, clean = options or NarrowOptions(), branch.clean
    if options.lasting and options.folds:
        raise UsageError("narrow-context: a context cannot both last and fold; choose one")
    if not all(text.strip() for text in options.messages):
        raise UsageError("narrow-context: servers refuse an empty message; give each some text")
    narrow = ContextNarrow(
        system and clean(system),
        agent and clean(agent),
        options.lasting,
        options.folds,
        branch.path if branch.context is branch.outer else "",
        len(options.messages),
        ctx=branch.context.id,
    )
    branch.journal.append(narrow)
    branch.context = branch.journal.conversation.contexts[narrow.seq]
    for text in options.messages:
        await add_message(branch, text)  # it does not wait, so nothing comes between
    return narrow.seq


@primitive(acts=True)
async def fold_context(branch: Branch, /, handle: int | None = None) -> object:
    """End the innermost context, or all down to and including HANDLE. Later windows skip what
    happened there, and the log keeps it. Calls waiting there are answered as not executed."""
    context = next((open_ for open_ in branch.narrowed() if handle in (None, open_.id)), None)
    if context is None or context.parent is None:
        what = "no context" if handle is None else f"no context {handle}"
        raise UsageError(
            f"fold-context: this {'branch' if branch.path else 'turn'} has {what} open; "
            "fold each narrow-context once, where it was opened"
        )
    closing.fold(branch.journal, context)
    branch.context = context.parent
    return UNSPECIFIED


@primitive(acts=True)
async def widen(branch: Branch, /) -> object:
    """End all of this turn's narrowings. Models see the whole conversation again, with what
    happened in them. An earlier turn's lasting narrowing stays."""
    if branch.path:
        raise UsageError("widen: a branch of parallel cannot widen; use fold-context")
    if branch.context is not branch.outer:
        for context in branch.context.lineage():
            if waiting := context.waiting():
                raise UsageError(
                    f"widen: the call to {waiting[0].name} has no result yet; "
                    "answer it first, or use fold-context"
                )
        branch.journal.append(ContextWiden(ctx=branch.outer.id))
        branch.context = branch.outer
    return UNSPECIFIED


@primitive(acts=True)
async def add_message(branch: Branch, /, text: str) -> object:
    """Add a user-role message to the current context, which must have no unanswered calls."""
    context = branch.writable_context("add-message")
    if not text.strip():
        raise UsageError("add-message: servers refuse an empty message; give it some text")
    branch.journal.append(HarnessMsg(branch.clean(text), ctx=context.id))
    return UNSPECIFIED


@primitive(acts=True)
async def context_info(branch: Branch, strategy: Strategy, /) -> dict[str, Any]:
    """The current context's `system`, `agent`, `depth`, `handle`, `entries` (how many it holds),
    `messages` (the texts from the user and the strategy, oldest first), `task` (the first of
    them) and `helper` (#t inside a context that folds, or a branch)."""
    await strategy.fix_prompt()
    context, prompt = branch.context, branch.journal.conversation.prompt
    messages = [said.text for said in context.said()]
    return {
        "system": prompt and prompt.system(context),
        "agent": context.agent,
        "task": messages[0] if messages else None,
        "depth": context.depth,
        "handle": context.id,
        "helper": bool(context.helper or branch.path),
        "entries": len(context.entries) - len(context.said_at) + len(messages),
        "messages": messages,
    }


@primitive(acts=True)
async def context_transcript(
    branch: Branch, /, count: Annotated[int, Meta(gt=0)] | None = None
) -> list[dict[str, str]]:
    """What the current context holds, untrimmed and oldest first; with COUNT, only its last
    COUNT entries. An item has `role` ("user", "assistant" or "tool") and `text`. A reply's text
    ends with a line for each call, and its results follow it as part of the same entry."""
    entries = [e for e in branch.context.entries if not isinstance(e, Said) or e.text]
    items = []
    for entry in entries[-count:] if count else entries:
        if isinstance(entry, Said):
            items.append({"role": "user", "text": entry.text})
        else:
            lines = [entry.reply.content, *(f"{c.name} {c.args}" for c in entry.reply.calls)]
            items.append({"role": "assistant", "text": "\n".join(filter(None, lines))})
            items += [{"role": "tool", "text": result.text} for result in entry.results if result]
    return items
