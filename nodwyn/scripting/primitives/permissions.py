"""What a permission policy is written with. Nothing here can allow what the core would not."""

import msgspec
from msgspec import Struct

from nodwyn.config.load import command_rule
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.call import Declined
from nodwyn.tools.permissions import rules as command_rules


class DescribedCall(Struct):
    name: str
    args: str
    id: str | None = None
    key: str | None = None  # in place of an id, for a call that was written as text


class _Command(Struct):
    command: str


# Logs from before this primitive have no answer for it, and their calls went ahead.
@primitive(acts=True, observes=Observes(waits=True, default=lambda state: ""))
async def ask_about_call(
    branch: Branch, approvals: Approvals, observe: Observe, /, call: DescribedCall, reason: str
) -> str | None:
    """Show the user CALL and REASON, and ask whether it may run. Returns #f if it may, and else
    what to tell the model. `--yes` answers. A hook uses `confirm-call`, which also refuses."""
    command = _command_of(call)
    detail = branch.clean(call.args if command is None else command)
    tool = branch.clean(call.name) if command is None else None

    async def find_out() -> str:
        try:
            await approvals.flagged(
                tool, detail, branch.clean(reason), branch.context.id, call.id, call.id or call.key
            )
        except Declined as error:
            return str(error)
        return ""

    return await observe(str, find_out) or None


@primitive()
async def matching_rule(command: str, rules: list[str]) -> str | None:
    """The first of RULES, such as "git push", that any part of the shell line COMMAND runs or
    seems to, or #f. It sees through chains, substitutions and wrappers. Use it to ask or refuse."""
    matching = (rule for rule in rules if command_rules.seems_to_run(command, command_rule(rule)))
    return next(matching, None)


@primitive()
async def rules_cover(command: str, rules: list[str]) -> bool:
    """Whether every part of the shell line COMMAND plainly begins with one of RULES, with no
    variable, substitution or redirect to a file. Use it to let a command pass."""
    return command_rules.cover(command, list(map(command_rule, rules)))


def _command_of(call: DescribedCall) -> str | None:
    try:
        found = msgspec.json.decode(call.args, type=_Command)
    except (ValueError, RecursionError):
        return None
    return found.command if call.name == "shell-exec" else None
