"""Tell whether typed Scheme is whole, so that Enter can choose between running it and going on."""

import re

_TOKENS = re.compile(
    r"""
      (?P<atom> \#\\. | ;[^\n]* | "(?:[^"\\]|\\.)*+" | \|(?:[^|\\]|\\.)*+\| )
    | (?P<comment> \#\| )
    | (?P<unclosed> ["|] )
    | [()]
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARKS = re.compile(r"#\||\|#")


class FormReader:
    """Counts brackets line by line, so that a long form costs no more than its length."""

    def __init__(self) -> None:
        self.depth = 0
        self._comments = 0
        self._quote = ""  # the mark that opened a string or symbol which goes on

    @property
    def whole(self) -> bool:
        return self.depth <= 0 and not self._comments and not self._quote

    def feed(self, lines: str) -> "FormReader":
        text, self._quote, at = self._quote + lines + "\n", "", 0
        while found := (_COMMENT_MARKS if self._comments else _TOKENS).search(text, at):
            at = found.end()
            if found.lastgroup == "unclosed":
                self._quote = found[0]
                break
            self._comments += {"#|": 1, "|#": -1}.get(found[0], 0)
            self.depth += {"(": 1, ")": -1}.get(found[0], 0)
        return self
