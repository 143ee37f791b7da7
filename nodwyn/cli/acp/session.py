"""One session as an editor has it: its prompts, its questions and its menus."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import trio

from nodwyn.cli.acp import calls, choices
from nodwyn.cli.acp.calls import Json
from nodwyn.cli.acp.params import Content
from nodwyn.cli.acp.peer import Peer
from nodwyn.cli.acp.prompts import Attachment, read_prompt
from nodwyn.cli.acp.updates import Updates, call_update
from nodwyn.cli.render.notices import failure_of, way_back
from nodwyn.cli.terminal.flags import choice_of
from nodwyn.daemon.client import Client, Item
from nodwyn.errors import NodwynError, Refused, UsageError
from nodwyn.log import events as ev
from nodwyn.session.commands import COMMANDS, Command, Typed, looks_like_command
from nodwyn.session.details import Details

# The chat's other commands are the editor's own menus and buttons.
_CARRIED_OUT = ("diff", "undo", "redo", "eval", "reload", "help")
_STOP_REASONS = {"done": "end_turn", "stopped": "cancelled", "limit": "max_turn_requests"}


class _Prompt:
    """From the editor's request until its turn has ended."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.is_sent = False
        self.queued: int | None = None  # the seq of its `user.queued`, behind another's turn
        self.has_begun = False
        self.end: ev.TurnEnd | None = None
        self.ended = trio.Event()
        self.answered = trio.Event()

    def hear(self, item: Item) -> bool:
        """Whether this is its own message, which the editor shows already."""
        match item:
            case ev.UserQueued(by="local") if not (self.queued or self.has_begun):
                self.queued = item.seq
            case ev.UserMsg(steer=False) if item.queued == self.queued and not self.has_begun:
                self.has_begun = True
                return True
            case ev.UserDropped() if self.queued in item.queued:
                self.finish(ev.TurnEnd("stopped"))
            case ev.TurnEnd() if self.has_begun:
                self.finish(item)
        return False

    def finish(self, end: ev.TurnEnd) -> None:
        self.end = self.end or end
        self.ended.set()


class EditorSession:
    def __init__(
        self, client: Client, peer: Peer, nursery: trio.Nursery, details: Details, *, notices: bool
    ) -> None:
        self.id = details.id
        self._client, self._peer, self._nursery = client, peer, nursery
        self._folder = Path(details.repo)
        self._updates = Updates(self._folder, notices=notices)
        self._past_until = details.seq  # the events up to here came before the editor did
        self._shows_past = True
        self._caught_up = trio.Event()
        self._prompt: _Prompt | None = None
        self._standing: dict[str, Json] = {}  # the last of each kind of update that states a state
        self._questions: dict[int, tuple[ev.Confirm, trio.CancelScope]] = {}

    async def follow(self, *, shows_past: bool) -> None:
        """Returns once all that has happened so far has been told."""
        self._shows_past = shows_past
        await self._call("session.subscribe")
        await self._caught_up.wait()
        self._nursery.start_soon(self._offer_commands)

    def hear(self, item: Item) -> None:
        is_past = not self._caught_up.is_set()
        prompt = None if is_past else self._prompt
        is_own = prompt and prompt.is_sent and prompt.hear(item)
        updates = self._updates.of(item)
        if not is_own and (self._shows_past or not is_past):
            self._send(*updates)
        if isinstance(item, ev.Confirm):
            self._questions[item.seq] = item, trio.CancelScope()
            if not is_past:
                self._nursery.start_soon(self._ask, *self._questions[item.seq])
        elif isinstance(item, ev.ConfirmAnswer) and item.confirm in self._questions:
            confirm, asking = self._questions.pop(item.confirm)
            asking.cancel()
            if not is_past:
                self._settle(confirm, item.answer)
        elif isinstance(item, ev.SessionMode | ev.SessionModel) and not is_past:
            self._nursery.start_soon(self._offer_menus)
        if is_past and isinstance(item, ev.Event) and item.seq >= self._past_until:
            self._caught_up.set()
            for question in self._questions.values():
                self._nursery.start_soon(self._ask, *question)

    def disconnect(self) -> None:
        self._caught_up.set()
        if self._prompt:
            lost = "the daemon has stopped; the session is in its log, so load it again"
            self._prompt.finish(ev.TurnEnd("error", error=lost, error_kind="disconnected"))

    async def prompt(self, blocks: list[Content]) -> str:
        """Gives the reason for which the turn stopped."""
        if self._prompt:
            raise Refused("this session is still on a prompt; wait for it, or cancel it")
        self._prompt = prompt = _Prompt()
        try:
            await self._caught_up.wait()
            await self._answer(prompt, *read_prompt(blocks, self._folder))
        except NodwynError:
            if not prompt.is_cancelled:
                raise
        finally:
            self._prompt = None
            prompt.answered.set()
        outcome = "stopped" if prompt.is_cancelled else prompt.end.outcome if prompt.end else "done"
        return _STOP_REASONS[outcome]

    async def cancel(self) -> None:
        if self._prompt:
            self._prompt.is_cancelled = True
        await self._call("session.abort")

    async def leave(self) -> None:
        """Stop the editor's own prompt, and hear no more."""
        if prompt := self._prompt:
            await self.cancel()
            await prompt.answered.wait()
        await self._call("session.unsubscribe")
        for _, asking in self._questions.values():
            asking.cancel()

    async def close(self) -> None:
        """In a daemon, a session that someone else is using stays open."""
        await self.leave()
        await self._call("session.close", unless_used=self._client.remote)

    async def menus(self) -> Json:
        details = msgspec.convert(await self._call("session.info"), Details)
        models = await self._client.call("models.status", probe=False)
        return {"modes": choices.modes(details), "configOptions": choices.menus(details, models)}

    async def choose(self, menu: str, value: str) -> None:
        if menu == "mode":
            await self._call("session.mode.set", mode=value)
            return
        if menu == "model":
            choice = choice_of(value, None)
        elif menu == "effort":
            model = choices.model_of(msgspec.convert(await self._call("session.info"), Details))
            choice = choice_of(model, None if value == choices.USUAL_EFFORT else value)
        else:
            raise UsageError(f"there is no option {menu}; there are mode, model and effort")
        await self._call("session.model.set", **msgspec.to_builtins(choice or ev.Choice()))

    async def _call(self, method: str, **params: object) -> Any:
        return await self._client.call(method, id=self.id, **params)

    def _send(self, *updates: Json) -> None:
        for update in updates:
            self._peer.notify("session/update", sessionId=self.id, update=update)

    def _state(self, kind: str, **fields: object) -> None:
        if self._standing.get(kind) != fields:
            self._standing[kind] = fields
            self._send({"sessionUpdate": kind, **fields})

    def _say(self, text: str) -> None:
        self._send(self._updates.message(text, f"said-{trio.current_time()}"))

    async def _answer(self, prompt: _Prompt, text: str, attachments: list[Attachment]) -> None:
        if looks_like_command(text) and (found := await self._call("commands.resolve", text=text)):
            typed = msgspec.convert(found, Typed)
            if typed.message is None:
                self._say(await self._carry_out(typed))
                return
            text = typed.message
        for attachment in attachments:
            await self._attach(attachment)
        if prompt.is_cancelled:
            return
        prompt.is_sent = True
        await self._call("session.send", text=text)
        await prompt.ended.wait()
        assert prompt.end
        if prompt.end.outcome not in _STOP_REASONS:
            advice = f" {way_back(self._how_to_rewind())}" * prompt.end.refused
            raise NodwynError(failure_of(prompt.end).text + advice, kind=prompt.end.error_kind)
        if prompt.end.outcome == "limit":
            self._say(failure_of(prompt.end).text)
        await self._offer_commands()  # a strategy file may have been saved

    async def _attach(self, attachment: Attachment) -> None:
        """The user chose it in the editor, which is their consent, as `--attach` is."""
        try:
            await self._call(
                "session.attach", name=attachment.name, data=attachment.data, confirmed=True
            )
        except NodwynError as error:
            if not attachment.path:
                raise
            self._say(f"{attachment.path} is named to the model, but not attached: {error}")

    async def _carry_out(self, typed: Typed) -> str:
        match typed.name:
            case "diff":
                listing = await self._call("session.diff", scope=typed.argument or "turn")
                files = msgspec.convert(listing.get("files", []), list[ev.FileChange])
                shown = (f"{f.path}\n{calls.code(f.diff or f.change, 'diff')}" for f in files)
                return "\n\n".join(shown) or "No file has been changed."
            case "undo" | "redo":
                return calls.code((await self._call(f"session.{typed.name}")).get("text", ""))
            case "eval":
                value = (await self._call("session.eval", source=typed.argument))["value"]
                return calls.code(value, "scheme") if value else "Done."
            case "reload":
                await self._call("session.reload")
                await self._offer_commands()
                return "The strategy is loaded again."
            case "help":
                return "\n".join(f"- `{one.usage}`: {one.doc}" for one in await self._commands())
            case "rewind":
                raise UsageError(f"/rewind is for the chat. {self._how_to_rewind()}")
        raise UsageError(f"/{typed.name} is for the chat; here, use the editor's own menus")

    def _how_to_rewind(self) -> str:
        """An editor cannot be told to drop messages, and without a daemon it holds the log."""
        return f"Close this thread and run nodwyn --resume {self.id}, where /rewind goes back."

    async def _commands(self) -> list[Command]:
        listed = msgspec.convert(await self._call("commands.list"), list[Command])
        return [one for one in listed if one.name in _CARRIED_OUT or one not in COMMANDS]

    async def _offer_commands(self) -> None:
        with suppress(NodwynError):  # the session may have closed meanwhile
            offered = [
                {"name": one.name, "description": one.doc}
                | ({"input": {"hint": one.arguments}} if one.arguments else {})
                for one in await self._commands()
            ]
            self._state("available_commands_update", availableCommands=offered)
            if title := (await self._call("session.info"))["title"]:
                self._state("session_info_update", title=title)

    async def _offer_menus(self) -> None:
        with suppress(NodwynError):
            menus = await self.menus()
            self._state("current_mode_update", currentModeId=menus["modes"]["currentModeId"])
            self._state("config_option_update", configOptions=menus["configOptions"])

    def _call_asked_about(self, confirm: ev.Confirm) -> tuple[str, calls.EditorCall | None]:
        """An editor asks only about a tool call, so any other question is shown as one."""
        call = self._updates.calls.get(confirm.call or "")
        return call.id if call else f"question-{confirm.seq}", call

    async def _ask(self, confirm: ev.Confirm, asking: trio.CancelScope) -> None:
        """`asking` is cancelled if someone answers elsewhere, or the turn ends."""
        if asking.cancel_called:
            return
        call_id, call = self._call_asked_about(confirm)
        about, offered = calls.question(confirm, call_id, call), calls.options(confirm)
        if call is None:
            self._send({"sessionUpdate": "tool_call", **about})
        with asking, suppress(NodwynError):
            result = await self._peer.request(
                "session/request_permission", sessionId=self.id, toolCall=about, options=offered
            )
            match result:
                case {"outcome": {"outcome": "selected", "optionId": chosen}}:
                    is_offered = any(option["optionId"] == chosen for option in offered)
                    answer = chosen if is_offered else "no"
                case _:
                    answer = "no"
            await self._call("session.answer", confirm=confirm.seq, answer=answer)

    def _settle(self, confirm: ev.Confirm, answer: ev.Answer) -> None:
        call_id, call = self._call_asked_about(confirm)
        if call is None and not confirm.call:
            status = "failed" if answer == "no" else "completed"
            self._send(call_update({"toolCallId": call_id, "status": status}))
        elif call and answer != "no":
            self._send(call_update({"toolCallId": call_id, "status": "in_progress"}))
