"""Small text helpers that every layer needs."""

import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no server or log accepts."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Spell out control characters, so that foreign text cannot drive a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause to append to an error, or nothing when no known word is near."""
    from difflib import get_close_matches

    near = get_close_matches(word[:200], list(known), n=1)  # its time grows with the word
    return f" (did you mean {near[0]}?)" if near else ""


def letters_of(name: str) -> str:
    """The same for `shell_exec` and `ShellExec` as for `shell-exec`."""
    return "".join(filter(str.isalnum, name.lower()))


def clip(text: str, max_bytes: int) -> str:
    """Keep the head and the tail of a text that is too long, and say what is missing."""
    data = text.encode()
    if len(data) <= max_bytes:
        return text
    half = max(max_bytes - 60, 2) // 2
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{head}\n[... {len(data) - 2 * half:,} bytes left out ...]\n{tail}"
