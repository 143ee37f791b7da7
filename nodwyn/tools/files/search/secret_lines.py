"""Judge a hit on a line that holds a secret.

The engines match a file's own bytes, so a hit could confirm a guess at a value that is redacted.
It stands only if what a model is shown of the line is enough to match.
"""

from contextlib import suppress

from nodwyn.tools.files.encoding import UTF8
from nodwyn.tools.files.excerpts import Excerpts, Span
from nodwyn.tools.files.search.patterns import HIDDEN, Pattern

# Limit on matching a search's pattern against a line that holds a secret: the line is no hit.
MATCH_SECONDS = 1


def visible_column(file: Excerpts, offset: int, column: int, pattern: Pattern) -> int | None:
    """Where the line at `offset` matches, in bytes from 1, given the engine's `column`."""
    end = file.line_end(offset)
    if not (secrets := file.secrets_in(offset, end)):
        return column
    if pattern.blind is None:
        return None
    starts = [offset, *(min(last, end) for _, last in secrets)]
    ends = [*(max(first, offset) for first, _ in secrets), end]
    at = _first_match(file, list(zip(starts, ends, strict=True)), pattern.blind)
    return None if at is None else at - offset + 1


def _first_match(file: Excerpts, parts: list[Span], pattern: str) -> int | None:
    """Its offset in the file. `parts` are the line's visible ones, with a secret between each."""
    import regex

    line = HIDDEN.join(UTF8.decode(file.read(*part)) for part in parts)
    line = line.removesuffix("\n").removesuffix("\r")
    with suppress(TimeoutError):
        if found := regex.search(pattern, line, concurrent=True, timeout=MATCH_SECONDS):
            *passed, last = line[: found.start()].split(HIDDEN)
            return parts[len(passed)][0] + len(UTF8.encode(last))
    return None
