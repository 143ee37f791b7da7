"""Colour source code a line at a time."""

from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, Token
from pygments.util import ClassNotFound
from rich.text import Text

# Limit on a line of code that the chat colours: it is shown plain, since some lexers are
# quadratic.
MAX_HIGHLIGHTED_CHARS = 500
MAX_OPEN_LINES = 20  # of a string or comment that are read again with each new line

Kind = tuple[str, ...]  # of a token, such as ("Name", "Builtin")

_STYLES: dict[Kind, str] = {
    Comment: "dim",
    Generic.Deleted: "red",
    Generic.Heading: "bold",
    Generic.Inserted: "green",
    Generic.Subheading: "cyan",
    Keyword: "magenta",
    Name.Builtin: "cyan",
    Name.Class: "bold blue",
    Name.Decorator: "yellow",
    Name.Function: "blue",
    Name.Tag: "blue",
    Number: "yellow",
    Operator.Word: "magenta",
    String: "green",
}


class Highlighter:
    def __init__(self, language: str) -> None:
        self._lexer = _lexer_for(language.lower())
        self._open: list[str] = []  # from the line where a string or comment began

    def line(self, source: str, *, finished: bool = True) -> Text:
        if self._lexer is None or len(source) > MAX_HIGHLIGHTED_CHARS:
            return Text(source)
        before = "".join(self._open)
        text, at, kind = Text(source), -len(before), Token
        for _, kind, value in self._lexer.get_tokens_unprocessed(f"{before}{source}\n"):
            start, at = max(at, 0), at + len(value)
            if at > 0 and (style := _style_of(kind)):
                text.stylize(style, start, at)
        if finished:
            if _goes_on(kind):
                self._open.append(source + "\n")
                del self._open[1:-MAX_OPEN_LINES]
            else:
                self._open.clear()
        return text


def _goes_on(last: Kind) -> bool:
    return any(last[: len(kind)] == kind for kind in (String, Comment.Multiline))


@lru_cache(maxsize=64)
def _lexer_for(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _style_of(kind: Kind) -> str:
    return _STYLES.get(kind) or (_style_of(kind[:-1]) if kind else "")
