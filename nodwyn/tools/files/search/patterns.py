"""fs-search's pattern. Its syntax is the `regex` package's, whichever engine runs.

ripgrep is given only a pattern made of parts that mean the same to both.
"""

import re
from typing import NamedTuple

from nodwyn.errors import UsageError

# Limit on a search's pattern: the call fails.
MAX_PATTERN_CHARS = 4000

_TOKEN = re.compile(
    r"\\[pPN]\{[^}]*\}|\\.|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^]\\])*+\]"
    r"|(?:[*+?]|\{(?:\d+|\d*,\d*)\})[?+]?|\(\?:|^\(\?i\)|\(\?|.",
    re.DOTALL,
)
_ESCAPED = r"\\[][\\.+*?()|{}^$#&~t-]"
_MEMBER = r"[^][\\&~\r\n-]"
_SET = rf"\[\^?-?(?:\w-\w|\\[dws]|{_ESCAPED}|{_MEMBER})++-?\]"
_ATOM = re.compile(rf"{_SET}|{_ESCAPED}|\\[dwsDWS]|[^[\\(|^$*+?{{\r\n]")
_REPEAT = re.compile(r"(?:[*+?]|\{\d{1,3}(?:,\d{0,3})?\})\??")
_STRUCTURE = {"(", "(?:", "(?i)", "|", "^", "$", r"\b"}
_NEEDS_NO_ESCAPE = re.compile(r"""\\[!"%',/:;<=>@_`]""")
_MATCHES_ANYTHING = re.compile(r"\.|\\[DWSs]|\[.+")
# ripgrep matches these with nothing: the CR of a CRLF or on its own, and bytes that are not UTF-8.
_NOT_A_CHARACTER = "(?![\r\udc80-\udcff])"
HIDDEN = "\ud800"  # stands for a secret; no file decodes to it


class Pattern(NamedTuple):
    text: str
    is_plain: bool  # ripgrep can run it
    careful: str  # for text with a CR, or with bytes that are not UTF-8
    # For a line with HIDDEN for each secret, which only .* and .+ match. Where this matches, so
    # does `text`, whatever the secrets are. None: no such pattern is known.
    blind: str | None = None


def read_pattern(pattern: str) -> Pattern:
    if len(pattern) > MAX_PATTERN_CHARS or "\0" in pattern:
        raise UsageError(f"pattern must be at most {MAX_PATTERN_CHARS} characters, without NUL.")
    tokens = [_usual(token) for token in _TOKEN.findall(pattern)]
    is_plain = all(
        token in _STRUCTURE
        or _ATOM.fullmatch(token)
        or (_REPEAT.fullmatch(token) and _ATOM.fullmatch(before))
        for before, token in zip(["", *tokens], tokens, strict=False)
    )
    text = "".join(tokens)
    if not (is_plain and _ends_at_each_dollar(tokens)):
        return Pattern(text, False, text)
    careful, blind = [], []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        is_wild = _MATCHES_ANYTHING.fullmatch(token)
        careful.append(f"(?:{_NOT_A_CHARACTER}{token})" if is_wild else token)
        spans_secrets = token == "." and following.startswith(("*", "+"))
        blind.append(
            f"(?:(?!{HIDDEN}){careful[-1]})" if is_wild and not spans_secrets else careful[-1]
        )
    return Pattern(text, True, "".join(careful), "".join(blind))


def _ends_at_each_dollar(tokens: list[str]) -> bool:
    """In ripgrep 13, $ takes the CR of a CRLF, which changes what can match after it."""
    has_groups = ")" in tokens
    return all(
        {*tokens[at + 1 :]} <= {")"} or (tokens[at + 1] == "|" and not has_groups)
        for at, token in enumerate(tokens)
        if token == "$"
    )


def _usual(token: str) -> str:
    if token in ("{", "}", "]"):  # else `regex` would read f"{e}" as a fuzzy match
        return "\\" + token
    return token[1] if _NEEDS_NO_ESCAPE.fullmatch(token) else token
