"""The line editor of `nodwyn eval`."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout.processors import HighlightMatchingBracketProcessor
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.search import accept_search
from prompt_toolkit.shortcuts import CompleteStyle
from prompt_toolkit.styles import Style
from pygments.lexers.lisp import SchemeLexer

from nodwyn.cli.terminal.asyncio_guest import on_asyncio
from nodwyn.cli.terminal.history import PrivateHistory
from nodwyn.cli.terminal.scheme_forms import FormReader
from nodwyn.text import well_formed

PROMPT = "scheme> "
SCHEME_NAME = re.compile(r"[^\s()'`,\";]+")

_STYLE = Style.from_dict(
    {
        "prompt": "bold",
        "pygments.keyword": "ansimagenta",
        "pygments.name.builtin": "ansicyan",
        "pygments.literal.string": "ansigreen",
        "pygments.literal.number": "ansiyellow",
        "pygments.comment": "italic",
    }
)


class _Cleared(Exception):
    """Ctrl-C at the prompt."""


class SchemePrompt:
    def __init__(self, history: Path, names: Callable[[], Iterable[str]]) -> None:
        keys = KeyBindings()
        keys.add("enter")(_run_or_continue)
        self._session: PromptSession[str] = PromptSession(
            PROMPT,
            multiline=True,
            prompt_continuation=" " * len(PROMPT),
            history=PrivateHistory(history),
            completer=WordCompleter(lambda: sorted(names()), pattern=SCHEME_NAME),
            complete_while_typing=False,
            complete_style=CompleteStyle.READLINE_LIKE,
            lexer=PygmentsLexer(SchemeLexer),
            style=_STYLE,
            include_default_pygments_style=False,
            input_processors=[HighlightMatchingBracketProcessor("()")],
            key_bindings=keys,
            interrupt_exception=_Cleared,
        )

    async def read(self) -> str | None:
        """One or more whole forms; None after Ctrl-D or `(exit)`."""
        try:
            source = await on_asyncio(self._session.prompt_async(handle_sigint=False))
        except _Cleared:
            return ""
        except EOFError:
            return None
        return None if source.strip() == "(exit)" else well_formed(source)


def _run_or_continue(event: KeyPressEvent) -> None:
    buffer = event.current_buffer
    if event.app.layout.is_searching:
        accept_search()
    elif FormReader().feed(buffer.text).whole:
        buffer.validate_and_handle()
    else:
        depth = FormReader().feed(buffer.document.text_before_cursor).depth
        # Spaces added inside a string would change it.
        in_code = FormReader().feed(buffer.text + "\n" + ")" * depth).whole
        buffer.insert_text("\n" + ("  " * depth if in_code else ""))
