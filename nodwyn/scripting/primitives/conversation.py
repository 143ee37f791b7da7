"""The user's side of the session."""

import msgspec

from nodwyn.errors import UsageError
from nodwyn.interpreter import json_values
from nodwyn.interpreter.sources import Source, read_source, scheme_dir
from nodwyn.interpreter.values import UNSPECIFIED
from nodwyn.log.events import Confirm, Note, UserMsg, UserWithdrawn, Via
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.docs import documented
from nodwyn.scripting.primitives.registry import PRIMITIVES, primitive
from nodwyn.text import clip, did_you_mean

MAX_NOTE_BYTES = 64 * 1024


@primitive()
async def session_requests(branch: Branch) -> list[str]:
    """The user's messages in this session, oldest first, compacted ones too."""
    return [said.text for said in branch.journal.conversation.requests]


@primitive(acts=True)
async def session_system_prompt(branch: Branch) -> str:
    """The system prompt that the session is fixed to."""
    await branch.strategy.fix_prompt()
    prompt = branch.journal.conversation.prompt
    return prompt.event.system if prompt else ""


@primitive()
async def session_judge(branch: Branch) -> str | None:
    """The name of the model that scores this task's plans, or #f."""
    return await branch.glance("session-judge", str | None, lambda: branch.journal.state.judge)


@primitive()
async def session_id(branch: Branch) -> str:
    """This session's id."""
    return await branch.glance("session-id", str, lambda: branch.journal.id)


@primitive(acts=True)
async def take_steering(branch: Branch) -> str | None:
    """Add what the user has typed during this turn to the current context, and return it.
    Gives #f if there is nothing, while calls wait, and always for a helper. What is not taken
    begins the next turn."""
    context, queue = branch.context, branch.journal.state.queue
    if branch.path or context.helper or context.waiting():
        return None

    def look() -> list[tuple[str, Via]] | None:
        return [(typed.text, typed.by) for typed in queue.values() if typed.steer] or None

    taken = await branch.glance("take-steering", list[tuple[str, Via]] | None, look) or []
    for text, by in taken:
        seq = next((seq for seq, typed in queue.items() if typed.steer), None)
        branch.journal.append(UserMsg(text, steer=True, queued=seq, by=by, ctx=context.id))
    return "\n\n".join(text for text, _ in taken) or None


@primitive(acts=True)
async def withdraw_request(branch: Branch) -> object:
    """Keep this turn's message out of every later window, and out of `session-requests`.
    It is for a command, which is addressed to the strategy and not to a model."""
    branch.journal.append(UserWithdrawn(ctx=branch.context.id))
    return UNSPECIFIED


@primitive(acts=True)
async def ask_user(branch: Branch, text: str) -> bool:
    """Ask a yes/no question. With nobody to ask, it is #t only under `--yes`."""
    approvals = branch.parts.approvals
    question = Confirm("strategy", branch.parts.world.clean(text), ctx=branch.context.id)

    async def look() -> bool:
        if approvals.yes or approvals.ask is None:
            return approvals.yes
        return await approvals.ask(question) != "no"

    return await branch.observe("ask-user", bool, look)


@primitive()
async def log_note(branch: Branch, text: str, data: dict[str, object] | None = None) -> object:
    """Log a note, which clients show and models never see. DATA is an alist kept with it, whose
    values `json-emit` can write."""
    clean = branch.parts.world.clean
    as_json = {key: clean(json_values.emit(value)) for key, value in (data or {}).items()}
    if sum(map(len, [*as_json, *as_json.values()])) > MAX_NOTE_BYTES:
        raise UsageError(f"log-note: data is over {MAX_NOTE_BYTES >> 10} KB; log less of it")
    if branch.open_turn:
        branch.journal.keep()
    kept = {clean(key): msgspec.json.decode(value) for key, value in as_json.items()}
    branch.journal.append(Note(clip(clean(text), MAX_NOTE_BYTES), kept, ctx=branch.context.id))
    return UNSPECIFIED


@primitive(acts=True)
async def end_turn(branch: Branch) -> object:
    """In `nodwyn eval`, end the turn that is being stepped by hand, and begin another."""
    if branch.turn.message or branch.path:
        raise UsageError("end-turn is for nodwyn eval; a strategy ends its turn by returning")
    branch.turn.begin_again()
    return UNSPECIFIED


@primitive()
async def describe(branch: Branch, name: str) -> object:
    """Display `(documentation name)`."""
    branch.display(f"{await documentation(branch, name)}\n")
    return UNSPECIFIED


@primitive()
async def documentation(branch: Branch, name: str) -> str:
    """The text that documents a primitive, or a definition with a `;;>` comment."""
    runtime: list[Source] = [read_source(file) for file in (scheme_dir() / "runtime").glob("*.scm")]
    docs = {
        **{doc.name: (doc.signature, doc.text) for doc in documented(runtime).values()},
        **{known.name: (known.signature, known.doc) for known in PRIMITIVES.values()},
        **{
            doc.name: (doc.signature, doc.text)
            for doc in documented(branch.strategy.sources).values()
        },
    }
    if name not in docs:
        raise UsageError(f"nothing documents {name}{did_you_mean(name, docs)}")
    return "\n".join(docs[name])
