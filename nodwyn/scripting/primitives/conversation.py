"""The user's side of the session."""

import msgspec

from nodwyn.errors import UsageError
from nodwyn.interpreter import json_values
from nodwyn.interpreter.values import UNSPECIFIED
from nodwyn.journal import closing
from nodwyn.journal.budget import Budget
from nodwyn.journal.journal import Journal
from nodwyn.log.events import Confirm, Eval, Note, TurnEnd, UserMsg, UserWithdrawn, Via
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.text import clip
from nodwyn.tools.approvals import Approvals

# Limit on a note's text, and on its data: the text is cut, and the data refused.
MAX_NOTE_BYTES = 64 * 1024


@primitive()
async def session_requests(branch: Branch, /) -> list[str]:
    """The user's messages in this session, oldest first, compacted ones too."""
    return [said.text for said in branch.journal.conversation.requests]


@primitive(acts=True)
async def session_system_prompt(branch: Branch, strategy: Strategy, /) -> str:
    """The system prompt that the session is fixed to."""
    await strategy.fix_prompt()
    prompt = branch.journal.conversation.prompt
    return prompt.event.system if prompt else ""


@primitive(observes=Observes(default=lambda state: state.judge))
async def session_judge(journal: Journal, observe: Observe, /) -> str | None:
    """The name of the model that scores this task's plans, or #f."""
    return await observe.now(str | None, lambda: journal.state.judge)


@primitive(observes=Observes(repeatable=True))
async def session_id(journal: Journal, observe: Observe, /) -> str:
    """This session's id."""
    return await observe.now(str, lambda: journal.id)


@primitive(acts=True, observes=Observes(default=lambda state: None))
async def take_steering(branch: Branch, observe: Observe, /) -> str | None:
    """Add what the user has typed during this turn to the current context, and return it.
    Gives #f if there is nothing, while calls wait, and always for a helper. What is not taken
    begins the next turn."""
    context, queue = branch.context, branch.journal.state.queue
    if branch.path or context.helper or context.waiting():
        return None

    began = branch.journal.state.turn_start or 0  # what missed an earlier turn gets one of its own
    steering = [typed for typed in queue.values() if typed.steer and typed.seq > began]

    def find_out() -> list[tuple[str, Via]] | None:
        return [(typed.text, typed.by) for typed in steering] or None

    taken = await observe.now(list[tuple[str, Via]] | None, find_out) or []
    for text, by in taken:
        seq = steering.pop(0).seq if steering else None  # a rerun has no queue
        branch.journal.append(UserMsg(text, steer=True, queued=seq, by=by, ctx=context.id))
    return "\n\n".join(text for text, _ in taken) or None


@primitive(acts=True)
async def withdraw_request(branch: Branch, /) -> object:
    """Keep this turn's message out of every later window, and out of `session-requests`.
    It is for a command, which is addressed to the strategy and not to a model."""
    branch.journal.append(UserWithdrawn(ctx=branch.context.id))
    return UNSPECIFIED


@primitive(acts=True, observes=Observes(waits=True))
async def ask_user(branch: Branch, approvals: Approvals, observe: Observe, /, text: str) -> bool:
    """Ask a yes/no question. With nobody to ask, it is #t only under `--yes`."""
    question = Confirm("strategy", branch.clean(text), ctx=branch.context.id)

    async def find_out() -> bool:
        return approvals.yes or await approvals.person_agrees(question)

    return await observe(bool, find_out)


@primitive()
async def log_note(branch: Branch, /, text: str, data: dict[str, object] | None = None) -> object:
    """Log a note, which clients show and models never see. DATA is an alist kept with it, whose
    values `json-emit` can write."""
    clean = branch.clean
    as_json = {key: clean(json_values.emit(value)) for key, value in (data or {}).items()}
    if sum(map(len, [*as_json, *as_json.values()])) > MAX_NOTE_BYTES:
        raise UsageError(f"log-note: data is over {MAX_NOTE_BYTES >> 10} KB; log less of it")
    if branch.job.is_turn:
        branch.journal.keep()
    kept = {clean(key): msgspec.json.decode(value) for key, value in as_json.items()}
    branch.journal.append(Note(clip(clean(text), MAX_NOTE_BYTES), kept, ctx=branch.context.id))
    return UNSPECIFIED


@primitive(acts=True)
async def end_turn(branch: Branch, /) -> object:
    """In `nodwyn eval`, end the turn that is being stepped by hand, and begin another."""
    if branch.job.message or branch.path:
        raise UsageError("end-turn is for nodwyn eval; a strategy ends its turn by returning")
    journal = branch.journal
    closing.end_turn(journal, TurnEnd("done"))
    journal.append(Eval("", "", ctx=journal.conversation.base.id))
    branch.begin(journal.conversation.base)
    branch.job.budget = Budget(branch.job.budget.limits)
    return UNSPECIFIED
