"""What the chat shows around the message being written. Each method gives lines of ANSI."""

import time

from rich.text import Text

from nodwyn.cli.chat.confirm_keys import Answering
from nodwyn.cli.chat.drawing.menu import Menu
from nodwyn.cli.chat.drawing.status import place_of, status_line
from nodwyn.cli.chat.drawing.styled import StyledScreen
from nodwyn.cli.chat.link import SessionLink
from nodwyn.cli.render.summaries import counted, one_line
from nodwyn.cli.render.tally import duration
from nodwyn.cli.terminal.confirm_prompt import answer_hint
from nodwyn.log.events import Confirm

MAX_QUEUED_SHOWN = 3
TICK_SECONDS = 0.1

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_PROMPT_ROWS = 3


class View:
    def __init__(self, link: SessionLink, screen: StyledScreen, answering: Answering) -> None:
        self._link, self._screen, self._answering = link, screen, answering
        self._canvas = screen.canvas
        self.hint = ""  # in place of the status line
        self.menu: Menu | None = None
        self._placed: tuple[object, str] = None, ""
        self.submitting = False
        self.stopping = False

    def finished(self) -> list[str]:
        return self._screen.take_finished()

    def changing(self, rows: int, *, drafting: bool) -> list[str]:
        """What stands above the message, on a terminal of so many rows."""
        clipped = self._canvas.clipped
        spinner = _SPINNER[int(time.monotonic() / TICK_SECONDS) % len(_SPINNER)]
        if confirm := self._answering.confirm:
            lines = self._question(confirm, rows)
        elif self.menu:
            lines = self.menu.lines(self._canvas)
        else:
            lines = self._screen.changing(spinner)
            if self._link.turn or self.submitting:
                activity = Text.assemble((spinner, "cyan"), " ", (self._activity(drafting), "dim"))
                lines += ["", clipped(activity)]
            if doing := self._link.todo_label():
                lines.append(clipped(Text(f"  {doing}", "dim")))
        for queued in list(self._link.state.queue.values())[-MAX_QUEUED_SHOWN:]:
            label = "steering" if queued.steer else "queued"
            lines.append(clipped(Text(f"  {label}: {one_line(queued.text)}", "dim")))
        return lines

    def status(self) -> str:
        if self.hint:
            return self._canvas.clipped(Text(f"  {self.hint}", "dim"))
        args = self._link.args
        flags = ["--yes"] * args.yes + ["--no-sandbox"] * args.no_sandbox
        if jobs := len(self._link.jobs):
            flags.append(counted(jobs, "job"))
        line = status_line(self._link.details, flags, self._place(), self._canvas.room(2))
        return self._canvas.clipped(Text("  ") + line)

    def _place(self) -> str:
        """It is read again only when the details are."""
        details = self._link.details
        if self._placed[0] is not details:
            self._placed = details, place_of(details.repo)
        return self._placed[1]

    def _question(self, confirm: Confirm, rows: int) -> list[str]:
        bar = Text("┃ ", "yellow")
        if confirm.topic == "plan":
            hint = Text("[y] yes  [n] no  Ctrl-G edits it, or type what to change", "bold")
        elif self._answering.explaining:
            hint = Text("Say why not, for the model. Enter declines; Esc goes back.", "bold")
        elif self._answering.composing():
            hint = Text(
                "To answer, first send your message, or set it aside with Ctrl-O.",
                "yellow",
            )
        else:
            hint = Text(answer_hint(confirm), "bold")
        lines = self._canvas.wrapped(hint, bar, bar)
        if self._screen.confirm_rows + len(lines) + _PROMPT_ROWS > rows:
            warning = Text("It is taller than the screen: scroll up to read it all.", "yellow")
            return self._canvas.wrapped(warning, bar, bar) + lines
        return lines

    def _activity(self, drafting: bool) -> str:
        turn = self._link.turn
        doing = "Stopping" if self.stopping else "Thinking" if self._screen.thinking else "Working"
        waiting_for = self._screen.waiting_for
        if not turn:
            return waiting_for or doing
        elapsed = duration(max(time.time() - turn.ts, 0), rough=True)
        keys = "Enter steers, Ctrl-Q queues" if drafting else "Ctrl-C stops"
        return f"{waiting_for or f'{doing} {elapsed}'} · {keys}"
