"""The chat's keys, beyond prompt_toolkit's Emacs-like editing."""

import time
from typing import Protocol

from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from nodwyn.cli.chat.composer import Composer
from nodwyn.cli.chat.drawing.menu import Menu
from nodwyn.session.commands import looks_like_command

_SHIFT_ENTER = ("\x1b[13;2u", "\x1b[27;2;13~")  # from the terminals that tell it from Enter
_BURST_SECONDS = 0.05
_BURST_CHARS = 8  # a slow connection may deliver fewer typed keys together


class Actions(Protocol):
    def open_menu(self) -> Menu | None: ...

    def send(self, mode: str) -> None: ...

    def interrupt(self) -> None: ...

    def escape(self) -> None: ...

    def next_mode(self) -> None: ...

    def edit(self) -> None: ...

    def paste_image(self) -> None: ...

    def make_room(self) -> None: ...

    def quit(self) -> None: ...


class _BarePaste:
    """A terminal that does not bracket pastes sends them as keys, faster than anyone types."""

    def __init__(self) -> None:
        self._until = 0.0

    def holds(self, event: KeyPressEvent) -> bool:
        rest = "".join(press.data for press in event.app.key_processor.input_queue)
        is_text = "".join(rest.split()).isprintable()
        # A command that was typed ahead, before or after a message, is a line of its own.
        typed_ahead = looks_like_command(event.current_buffer.text) or (
            "\r" not in rest[:-1] and looks_like_command(rest)
        )
        if len(rest) >= _BURST_CHARS and is_text and not typed_ahead:
            self._until = time.monotonic() + _BURST_SECONDS
        return time.monotonic() < self._until


def chat_keys(composer: Composer, actions: Actions) -> KeyBindings:
    ANSI_SEQUENCES.update(dict.fromkeys(_SHIFT_ENTER, Keys.Enter))
    keys, buffer = KeyBindings(), composer.buffer
    writing = has_focus(buffer)  # rather than searching the history
    choosing = writing & Condition(lambda: bool(actions.open_menu()))
    paste = _BarePaste()

    @keys.add("enter", filter=writing)
    def _enter(event: KeyPressEvent) -> None:
        menu = buffer.complete_state
        if event.data in _SHIFT_ENTER:
            buffer.insert_text("\n")
        elif menu and menu.current_completion:
            buffer.complete_state = None
        elif paste.holds(event):
            buffer.insert_text("\n")
        elif buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            actions.send("steer")

    @keys.add("escape", "enter", filter=writing)
    def _new_line(event: KeyPressEvent) -> None:
        buffer.insert_text("\n")

    @keys.add("tab", filter=writing)
    def _complete(event: KeyPressEvent) -> None:
        menu = buffer.complete_state
        if not menu and paste.holds(event):
            buffer.insert_text("\t")
        elif menu and len(menu.completions) == 1:
            buffer.apply_completion(menu.completions[0])
        elif menu:
            buffer.complete_next()
        else:
            buffer.start_completion(insert_common_part=True)

    @keys.add("c-d", filter=writing)
    def _delete_or_leave(event: KeyPressEvent) -> None:
        if buffer.text:
            buffer.delete()
        else:
            actions.quit()

    @keys.add("up", filter=choosing)
    @keys.add("down", filter=choosing)
    def _move(event: KeyPressEvent) -> None:
        if menu := actions.open_menu():
            menu.move(-1 if event.key_sequence[0].key == Keys.Up else 1)

    bind = keys.add
    bind(Keys.BracketedPaste, filter=writing)(lambda event: composer.paste(event.data))
    bind("c-q", filter=writing)(lambda _: actions.send("queue"))
    bind("s-tab", filter=writing & ~has_completions)(lambda _: actions.next_mode())
    bind("c-v", filter=writing)(lambda _: actions.paste_image())
    bind("c-g", filter=writing)(lambda _: actions.edit())
    bind("c-o", filter=writing)(lambda _: actions.make_room())
    bind("c-c", filter=writing)(lambda _: actions.interrupt())
    bind("escape", filter=writing & ~has_completions)(lambda _: actions.escape())
    bind("escape", filter=writing & has_completions)(lambda _: buffer.cancel_completion())
    bind("c-z")(lambda event: event.app.suspend_to_background())
    return keys
