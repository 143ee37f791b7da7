"""The bottom of the terminal: what is still changing, the message being written, the status.

All else is printed above it once, and belongs to the terminal's own scrollback.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_done
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.layout import (
    AnyContainer,
    ConditionalContainer,
    Dimension,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from nodwyn.cli.chat.actions.mentions import as_pasted
from nodwyn.cli.chat.drawing.panels import View
from nodwyn.cli.render.summaries import counted
from nodwyn.cli.terminal.history import PrivateHistory
from nodwyn.text import well_formed

FRAME_SECONDS = 1 / 30
MAX_DRAFT_ROWS = 10
MENU_ROWS = 7
MAX_PASTED_LINES = 15
MAX_PASTED_CHARS = 2000

_PASTED = re.compile(r"\[paste \d+: [\d,]+ lines?\]")
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"  # terminals that know it do not flicker
STYLE = Style.from_dict(
    {
        "prompt": "bold ansicyan",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default ansicyan bold reverse",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:default nodim",
        "scrollbar.background": "bg:default",
        "scrollbar.button": "bg:default",
        "selected-option": "bold ansicyan",
    }
)


class Composer:
    def __init__(self, view: View, completer: Completer, history: Path) -> None:
        self._view = view
        self._pastes: dict[str, str] = {}
        self._frame_due = False
        self.buffer = Buffer(
            completer=ThreadedCompleter(completer),
            complete_while_typing=Condition(
                lambda: len(self.buffer.text) < MAX_PASTED_CHARS and not view.menu
            ),
            history=PrivateHistory(history),
        )
        output = Vt100_Output.from_pty(
            sys.stdout, default_color_depth=ColorDepth.from_env() or ColorDepth.ANSI_COLORS_ONLY
        )
        output.enable_cpr = False  # nothing here depends on the cursor's row
        self.app: Application[None] = Application(
            layout=self._layout(),
            style=STYLE,
            output=output,
            erase_when_done=True,
            before_render=self._begin_frame,
            after_render=self._end_frame,
        )
        self.app.ttimeoutlen, self.app.timeoutlen = 0.05, 0.3  # so that Esc is prompt

    def columns(self) -> int:
        return self.app.output.get_size().columns

    def changed(self) -> None:
        """However often this is called, the terminal is written once a frame."""
        # Not min_redraw_interval: it delays the echo of keys too, and leaves a task at the exit.
        if not self._frame_due and self.app.loop:
            self._frame_due = True
            self.app.loop.call_later(FRAME_SECONDS, self._ask_for_frame)

    def print_finished(self) -> None:
        if lines := self._view.finished():
            # Not run_in_terminal: it leaves raw mode, and a key typed just then would be echoed.
            self.app.renderer.erase(leave_alternate_screen=False)
            self.app.output.write_raw("\r\n".join(lines) + "\r\n")
            self.app.output.flush()

    def notify(self, text: str) -> None:
        """A desktop notification where the terminal has them, and the bell."""
        self.app.output.write_raw(f"\x1b]9;{text}\x07")
        self.app.output.bell()

    def paste(self, text: str) -> None:
        text = as_pasted(text).replace("\r\n", "\n").replace("\r", "\n")
        lines = text.removesuffix("\n").count("\n") + 1
        if lines > MAX_PASTED_LINES or len(text) > MAX_PASTED_CHARS:
            label = f"[paste {len(self._pastes) + 1}: {counted(lines, 'line')}]"
            self._pastes[label], text = text, label
        self.buffer.insert_text(text, fire_event=False)

    def unfold_pastes(self) -> None:
        text = _PASTED.sub(lambda label: self._pastes.get(label[0], label[0]), self.buffer.text)
        self.buffer.document = Document(well_formed(text))

    def edit_draft(self) -> None:
        self.unfold_pastes()
        self.edit(self.buffer.text, lambda text: self.buffer.set_document(Document(text)))

    def edit(self, text: str, saved: Callable[[str], None]) -> None:
        """In the user's editor. `saved` is called only if the text was changed."""
        self.app.create_background_task(self._edit(text, saved))

    def take_draft(self) -> str:
        """Empty the draft into the history."""
        self.unfold_pastes()
        text = self.buffer.text
        self.buffer.reset(append_to_history=bool(text.strip()))
        return text

    def restore(self, text: str) -> None:
        """Put text back before whatever has been typed since."""
        self.buffer.document = Document("\n".join(filter(None, [text, self.buffer.text])))

    async def _edit(self, text: str, saved: Callable[[str], None]) -> None:
        # Not Buffer.open_in_editor, which loses the text if it is saved in another encoding.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "message.md")
            file.write_text(text, encoding="utf-8")
            editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
            command = ["sh", "-c", f'{editor} "$0"', str(file)]
            status = await run_in_terminal(lambda: subprocess.call(command), in_executor=True)
            if status == 0 and file.is_file():
                edited = file.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n")
                if edited != text.removesuffix("\n"):
                    saved(edited)

    def _ask_for_frame(self) -> None:
        self._frame_due = False
        self.app.invalidate()

    def _begin_frame(self, app: Application[None]) -> None:
        app.output.write_raw(_BEGIN_FRAME)
        self.print_finished()

    def _end_frame(self, app: Application[None]) -> None:
        app.output.write_raw(_END_FRAME)
        app.output.flush()

    def _above(self) -> ANSI:
        spare = MENU_ROWS if self.buffer.complete_state else 1
        drafted = min(self.buffer.document.line_count, MAX_DRAFT_ROWS)
        rows = self.app.output.get_size().rows
        changing = self._view.changing(rows, drafting=bool(self.buffer.text))
        room = max(rows - drafted - spare - 3, 2)
        return ANSI("\n".join([*changing[-room:], ""]).expandtabs())

    def _layout(self) -> Layout:
        search = SearchToolbar(forward_search_prompt="search: ", backward_search_prompt="search: ")
        draft = Window(
            BufferControl(self.buffer, search_buffer_control=search.control, preview_search=True),
            get_line_prefix=lambda row, wrap: "  " if row or wrap else [("class:prompt", "› ")],
            wrap_lines=True,
            height=Dimension(min=1, max=MAX_DRAFT_ROWS),
            dont_extend_height=True,
        )
        menu_open = Condition(
            lambda: bool(self.buffer.complete_state and self.buffer.complete_state.completions)
        )
        status = Window(FormattedTextControl(lambda: ANSI(self._view.status())), height=1)
        rows: list[AnyContainer] = [
            Window(FormattedTextControl(self._above), dont_extend_height=True),
            draft,
            search,
            CompletionsMenu(max_height=MENU_ROWS, scroll_offset=1),
            ConditionalContainer(status, ~menu_open & ~is_done),
        ]
        return Layout(HSplit(rows), focused_element=draft)
