"""Show what changed in the project, and take it back."""

from typing import Any

import msgspec

from nodwyn.cli.chat.actions.context import Chat
from nodwyn.cli.render.diffs import file_lines
from nodwyn.cli.render.summaries import one_line
from nodwyn.errors import Refused, UsageError
from nodwyn.log.events import FileChange
from nodwyn.log.labels import DIFF_SCOPES, REWINDS
from nodwyn.text import printable


async def diff(chat: Chat, argument: str) -> None:
    if argument and argument not in DIFF_SCOPES:
        raise UsageError("usage: /diff [turn|session]")
    found = await chat.link.call("session.diff", scope=argument or "turn")
    if files := msgspec.convert(found["files"], list[FileChange]):
        chat.screen.patch(file_lines(files, found["more"], whole=True))
    else:
        chat.screen.result("No file has changed.")


async def undo(chat: Chat, _: str) -> None:
    await _take_back(chat, "undo")


async def redo(chat: Chat, _: str) -> None:
    await _take_back(chat, "redo")


async def rewind(chat: Chat, argument: str) -> None:
    link, pick = chat.link, chat.person.picks
    messages = {str(each["seq"]): each["text"] for each in await link.call("session.messages")}
    if not messages:
        raise Refused("there is no message to go back to")
    if link.turn:
        raise Refused("a turn is under way; wait for it, or stop it")
    seq, _, what = argument.partition(" ")
    if (seq and seq not in messages) or (what and what not in REWINDS):
        raise UsageError(f"usage: /rewind [N [{'|'.join(REWINDS)}]]; /rewind alone lists each N")
    latest_first = [(number, one_line(text)) for number, text in reversed(messages.items())]
    if not (seq := seq or await pick("Go back to before which message?", latest_first) or ""):
        return
    plan = None
    if what != "conversation":
        plan = await link.call("session.restore", seq=int(seq), dry_run=True)
    if not what and plan and not plan["paths"]:
        what = "conversation"  # there is nothing else to choose
    if not (what := what or await pick("Take back what?", list(REWINDS.items())) or ""):
        return
    if what != "conversation":
        assert plan
        if not await _carry_out(chat, plan, "Put the files back?", "session.restore", seq=int(seq)):
            return
    if what != "files":
        chat.person.hand_back((await link.call("session.rewind", seq=int(seq)))["text"])


async def _take_back(chat: Chat, action: str) -> None:
    """The question names the turn, since the last that changed files may be long past."""
    method = f"session.{action}"
    plan = await chat.link.call(method, dry_run=True)
    turn = f'the changes of "{one_line(plan["message"], 60)}"' if plan["message"] else "this"
    await _carry_out(chat, plan, f"{action.capitalize()} {turn}?", method)


async def _carry_out(
    chat: Chat, plan: dict[str, Any], question: str, method: str, **params: object
) -> bool:
    """Do what a dry run found, once it has been seen. Gives whether the person let it be done."""
    link, keep, text = chat.link, plan["conflicts"], plan["text"]
    if keep:  # only a person may settle for the rest
        plan = await link.call(method, dry_run=True, keep=keep, **params)
        if not (chat.person.attended and plan["paths"]):
            raise Refused(text)
        text = f"Changed since in the same places, so left as is: {', '.join(keep)}\n{plan['text']}"
    if not plan["paths"]:
        chat.screen.result(printable(text))
        return True
    if agreed := await chat.person.agrees(question, text):
        await link.call(method, expect=plan["token"], keep=keep, **params)
    return agreed
