"""The chat's keys, beyond prompt_toolkit's Emacs-like editing."""

from typing import Protocol

from prompt_toolkit.filters import has_completions, has_focus
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from nodwyn.cli.chat.composer import Composer

_SHIFT_ENTER = ("\x1b[13;2u", "\x1b[27;2;13~")  # from the terminals that tell it from Enter


class Actions(Protocol):
    def send(self, mode: str) -> None: ...

    def interrupt(self) -> None: ...

    def escape(self) -> None: ...

    def set_draft_aside(self) -> None: ...

    def quit(self) -> None: ...


def chat_keys(composer: Composer, actions: Actions) -> KeyBindings:
    ANSI_SEQUENCES.update(dict.fromkeys(_SHIFT_ENTER, Keys.Enter))
    keys, buffer = KeyBindings(), composer.buffer
    writing = has_focus(buffer)  # rather than searching the history

    @keys.add("enter", filter=writing)
    def _enter(event: KeyPressEvent) -> None:
        menu = buffer.complete_state
        if event.data in _SHIFT_ENTER:
            buffer.insert_text("\n")
        elif menu and menu.current_completion:
            buffer.complete_state = None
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
        if menu and len(menu.completions) == 1:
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

    bind = keys.add
    bind(Keys.BracketedPaste, filter=writing)(lambda event: composer.paste(event.data))
    bind("c-q", filter=writing)(lambda _: actions.send("queue"))
    bind("c-g", filter=writing)(lambda _: composer.open_in_editor())
    bind("c-o", filter=writing)(lambda _: actions.set_draft_aside())
    bind("c-c", filter=writing)(lambda _: actions.interrupt())
    bind("escape", filter=writing & ~has_completions)(lambda _: actions.escape())
    bind("escape", filter=writing & has_completions)(lambda _: buffer.cancel_completion())
    bind("c-z")(lambda event: event.app.suspend_to_background())
    return keys
