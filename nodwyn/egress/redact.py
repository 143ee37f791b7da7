"""Replace secrets with a marker: the user's keys and other secrets, and well-known key shapes.

Every repeat in the patterns is bounded, so the time is linear in the text. A pattern is compiled
and run only when the text holds one of the literal starts, which most text does not.
"""

import re
from collections.abc import Iterable
from functools import cache
from urllib.parse import quote

from nodwyn.text import well_formed

MARKER = "[redacted by nodwyn]"
MIN_KEY_LENGTH = 12  # a shorter one is a placeholder, such as "ollama"
MIN_SECRET_LENGTH = 8
MAX_TOKEN_LENGTH = 400

_ALNUM = "[A-Za-z0-9]"
_WORD = "[A-Za-z0-9_-]"
_REST = f"{_WORD}{{0,{MAX_TOKEN_LENGTH}}}"

# The literal start of each token, and what must follow it.
_TOKENS = {
    # OpenAI, Anthropic, OpenRouter, DeepSeek and their imitators
    "sk-": (
        rf"(?:(?:proj|ant|svcacct|admin)-{_WORD}{{32}}|(?:[a-z0-9]{{1,12}}-){{0,3}}{_ALNUM}{{20}})"
        + _REST
    ),
    "gsk_": f"{_ALNUM}{{32}}{_REST}",  # Groq
    "xai-": f"{_ALNUM}{{32}}{_REST}",
    "hf_": f"{_ALNUM}{{30}}{_REST}",  # Hugging Face
    "AIza": f"{_WORD}{{35}}{_REST}",  # Google
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), f"{_ALNUM}{{30}}{_REST}"),
    "github_pat_": f"{_ALNUM}{{20}}{_REST}",
    "glpat-": f"{_WORD}{{20}}{_REST}",  # GitLab
    **dict.fromkeys(("AKIA", "ASIA"), f"[A-Z0-9]{{16}}(?!{_ALNUM})"),  # AWS
    "xox": f"[abprs]-[0-9]{_WORD}{{15}}{_REST}",  # Slack
    **dict.fromkeys(("sk_live_", "rk_live_"), f"{_ALNUM}{{20}}{_REST}"),  # Stripe
    "npm_": f"{_ALNUM}{{36}}{_REST}",
    "pypi-AgE": f"{_WORD}{{50}}{_REST}",
}

# A private key's lines may be indented, quoted, escaped or numbered, and its end may be cut off.
# A header with no key after it is code that handles keys, and stays.
_PEM = "-----BEGIN "
_PEM_NAME = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_PEM_GAP = "(?:(?!-----).){0,160}?"
_PEM_LINE = f"(?:{_PEM_GAP}[A-Za-z0-9+/]{{40,200}}+={{0,2}})"
_PEM_END = f"-----END {_PEM_NAME}"
_PEM_REST = (
    rf"{_PEM_NAME}(?:{_PEM_LINE}{{1,200}}+(?:{_PEM_GAP}{_PEM_END})?"
    rf"|(?:\s|\\[rn]){{1,20}}+[A-Za-z0-9+/][A-Za-z0-9+/=\s\\]{{7,160}}{_PEM_END})"
)
_PEM_UNFINISHED = (
    rf"(?:[A-Z0-9 -]{{0,45}}|{_PEM_NAME}{_PEM_LINE}{{0,200}}+(?:(?!{_PEM_END}).){{0,400}})"
)

_STARTS = (*_TOKENS, _PEM)
_PARTIAL_STARTS = {start[:n] for start in _STARTS for n in range(1, len(start))}
_LONGEST_START = max(map(len, _STARTS))
_LONGEST_UNFINISHED = MAX_TOKEN_LENGTH + 80
_LOOKBEHIND = 3


def _at_word_start(start: str) -> str:
    """The literal comes first, so that the search can skip ahead to it."""
    if _PEM.startswith(start):
        return start
    return rf"{start}(?:(?<!{_ALNUM}{start})|(?<=\\[nrt]{start})|(?<=%[0-9A-F]{{2}}{start}))"


@cache
def _shape(start: str) -> re.Pattern[str]:
    return re.compile(_at_word_start(start) + _TOKENS.get(start, _PEM_REST), re.DOTALL)


@cache
def _unfinished_shape(start: str) -> re.Pattern[str]:
    """Matches where more text could still make a secret, or a longer one."""
    token = f"{_WORD}{{0,{_LONGEST_UNFINISHED}}}+"
    rest = _PEM_UNFINISHED if start == _PEM else token
    return re.compile(rf"{_at_word_start(start)}{rest}\Z", re.DOTALL)


def spellings(value: str, shortest: int = MIN_KEY_LENGTH) -> set[str]:
    """A key as a server may echo it: as it is, in a URL, or in JSON."""
    if len(value) < shortest:
        return set()
    in_json = value.replace("\\", "\\\\").replace('"', '\\"')
    in_url = quote(value, safe="", errors="replace")
    return {value, in_url, in_json, in_json.replace("/", "\\/")}


@cache
def _escaped_key(key: str) -> re.Pattern[str]:
    """JSON may escape any character, and each library picks its own."""
    short = {"/": r"\\?/", '"': r'\\"', "\\": r"\\\\"}
    forms = (rf"(?:\\u(?i:{ord(c):04x})|{short.get(c) or re.escape(c)})" for c in key)
    return re.compile("".join(forms))


def unfinished_at(text: str, value: str) -> int:
    """Where the text ends in the beginning of `value`; else the text's length."""
    at = text.find(value[0], max(0, len(text) - len(value) + 1))
    while at >= 0 and not value.startswith(text[at:]):
        at = text.find(value[0], at + 1)
    return at if at >= 0 else len(text)


class Redactor:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._keys: frozenset[str] = frozenset()
        self._key_values: frozenset[str] = frozenset()  # each key, in each of its spellings
        self.values: frozenset[str] = frozenset()  # those, and the spellings of other secrets
        for value in values:
            self.learn(value)

    @property
    def version(self) -> int:
        """It changes whenever something new has been learned."""
        return len(self._keys) + len(self.values)

    def learn(self, value: str) -> None:
        """Redact this value from now on, even after its key has been replaced."""
        if len(value) >= MIN_KEY_LENGTH and value not in self._keys:
            self._keys |= {value}
            self._key_values |= spellings(value)
            self.values |= self._key_values

    def learn_secret(self, value: str) -> None:
        """A password of the user's. Unlike a key, it stays in what a model itself wrote."""
        if value not in self.values:
            self.values |= spellings(value, MIN_SECRET_LENGTH)

    def redact(self, text: str) -> str:
        return _replace(text, self.spans(text))

    def clean(self, text: str) -> str:
        """Text as it may enter a session."""
        return self.redact(well_formed(text))

    def without_keys(self, text: str) -> str:
        """For text that is otherwise kept as it came: what only looks like a key stays."""
        return _replace(text, _merged(self._value_spans(text, 0, self._key_values)))

    def redact_bytes(self, data: bytes) -> bytes:
        return self.redact(data.decode("latin-1")).encode("latin-1")

    def spans(self, text: str, begin: int = 0) -> list[tuple[int, int]]:
        """Where the secrets are: in order, and without overlaps."""
        if len(text) < MIN_SECRET_LENGTH:
            return []
        found = [
            match.span()
            for start in _STARTS
            if start in text
            for match in _shape(start).finditer(text, begin)
        ]
        return _merged(found + self._value_spans(text, begin, self.values))

    def stream(self) -> "RedactedStream":
        return RedactedStream(self)

    def _value_spans(self, text: str, begin: int, values: Iterable[str]) -> list[tuple[int, int]]:
        found = []
        for value in values:
            at = text.find(value, begin)
            while at >= 0:
                found.append((at, at + len(value)))
                at = text.find(value, at + len(value))
        if "\\u00" in text or "\\/" in text:
            for key in self._keys:
                found += [match.span() for match in _escaped_key(key).finditer(text, begin)]
        return found


class RedactedStream:
    """Redacts text that comes in pieces, holding back only what could be a secret's beginning."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._shown = ""  # the last few characters, which say whether a word has begun
        self._held = ""

    def feed(self, text: str) -> str:
        if not text:
            return ""
        whole = self._shown + self._held + text
        return self._release(whole, self._first_unfinished(whole))

    def finish(self) -> str:
        whole = self._shown + self._held
        return self._release(whole, len(whole))

    def _release(self, whole: str, cut: int) -> str:
        begin = len(self._shown)
        spans = self._redactor.spans(whole, begin) if cut > begin else []
        while spans and spans[-1][1] > cut:
            cut = min(cut, spans.pop()[0])
        self._shown, self._held = whole[max(0, cut - _LOOKBEHIND) : cut], whole[cut:]
        return _replace(whole[:cut], spans)[begin:]

    def _first_unfinished(self, whole: str) -> int:
        begin = len(self._shown)
        first = len(whole)
        for value in self._redactor.values:
            first = min(first, begin + unfinished_at(whole[begin:], value))
        tail = whole[-_LONGEST_UNFINISHED - _LONGEST_START :]  # only a private key can be longer
        for start in _STARTS:
            is_near = start in (whole if start == _PEM else tail)
            if is_near and (match := _unfinished_shape(start).search(whole, begin)):
                first = min(first, match.start())
        for at in range(max(begin, len(whole) - _LONGEST_START), first):
            if whole[at:] in _PARTIAL_STARTS and _may_start(whole, at):
                return at
        return first


def _may_start(text: str, at: int) -> bool:
    before = text[max(0, at - _LOOKBEHIND) : at]
    is_mid_word = before[-1:].isascii() and before[-1:].isalnum()
    return not is_mid_word or text[at] == "-" or "\\" in before or "%" in before


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _replace(text: str, spans: list[tuple[int, int]]) -> str:
    if not spans:
        return text
    ends = [0, *(end for _, end in spans)]
    starts = [*(start for start, _ in spans), len(text)]
    return MARKER.join(text[end:start] for end, start in zip(ends, starts, strict=True))
