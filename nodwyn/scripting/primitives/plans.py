"""Planning, and the user's word on a plan."""

from typing import Any

from nodwyn.interpreter.values import UNSPECIFIED, Record
from nodwyn.log.events import Confirm
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.tools.approvals import Approvals


@primitive(acts=True)
async def hold_read_only(approvals: Approvals, /, held: bool) -> object:
    """With #t, keep the project read-only as plan mode does, in every branch, until this is called
    with #f or the turn ends. It cannot lift a plan mode that the user chose."""
    approvals.hold_read_only(held)
    return UNSPECIFIED


@primitive(acts=True, observes=Observes(waits=True))
async def ask_about_plan(
    branch: Branch, approvals: Approvals, observe: Observe, /, plan: str
) -> dict[str, Any]:
    """Ask the user about PLAN. Returns `accepted`; `text`, which is the plan as they edited it if
    it is accepted, what they want changed if it is not, or #f; and `asked`, which is #f if nobody
    is there. Only then does `--yes` accept it. A person who accepts it leaves plan mode."""

    async def find_out() -> dict[str, Any]:
        leaves = approvals.mode == "plan"
        if approvals.ask is None:
            return {"accepted": approvals.yes and not leaves, "text": None, "asked": False}
        question = "Leave plan mode, and go ahead" if leaves else "Go ahead"
        ctx = branch.context.id
        confirm = Confirm("plan", f"{question} with this plan?", branch.clean(plan), ctx=ctx)
        said = await approvals.ask(confirm)
        accepted = said.answer != "no"
        if accepted and leaves:
            approvals.set_mode(approvals.mode_after_plan, said.by or "local")
        return {"accepted": accepted, "text": said.reason, "asked": True}

    return Record(await observe(dict[str, Any], find_out))
