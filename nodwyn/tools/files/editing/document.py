"""Turns a change to what a model saw into a change to a file's bytes.

A line whose view is unchanged keeps its bytes. On a changed line, what the view hid is put back if
there is no doubt where it goes; otherwise the change is refused.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from msgspec import Struct

from nodwyn.egress.redact import MARKER, Redactor
from nodwyn.tools.call import ToolError
from nodwyn.tools.files.editing.replacements import Change, Draft, merged
from nodwyn.tools.files.editing.view import View
from nodwyn.tools.files.encoding import UNKNOWN, shown
from nodwyn.tools.files.excerpts import secret_spans
from nodwyn.tools.specs import Replacement

# Limit on a changed stretch that is compared line by line: a longer one counts as one block.
MAX_COMPARED_LINES = 3000
DIFF_CONTEXT = 3
BOM = "\ufeff"

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_MARKER = re.compile(re.escape(MARKER.encode()))
_UNKNOWN_BYTE = re.compile("[\udc80-\udcff\ufffd]")
_CANNOT_PUT_BACK = {
    UNKNOWN: f"Nothing was written: {UNKNOWN} stands for bytes that are not UTF-8, and this change"
    " would destroy them. Edit around them, or convert the file with iconv.",
    MARKER: f"Nothing was written: {MARKER} stands for a secret that you were not shown, and must"
    " not take its place in a file. Leave such lines as they are, or change one at a time. If you"
    " mean that text itself, build it from two strings.",
}


class Hunk(Struct, gc=False):
    """The whole lines from offset `start` to `end` of the view become `new`."""

    start: int
    end: int
    new: bytes


class Document:
    def __init__(self, data: bytes, redactor: Redactor) -> None:
        self.view = View(data, redactor)
        self._redactor = redactor
        self._unmoved: set[str] = set()  # the signs whose order the change certainly keeps

    def rewrite(self, content: str) -> list[Hunk]:
        """The hunks that give the file this content."""
        view = self.view
        if view.source(0) and not view.text.startswith(BOM.encode()):
            content = content.removeprefix(BOM)
        if view.is_crlf(0) and content.encode() != view.text:
            content = shown(content)
        return self._compare(0, len(view.text), content.encode())

    def replace(self, edits: Sequence[Replacement]) -> tuple[list[Hunk], int, int]:
        """The hunks that make these edits in turn, how many places they change, and the line of
        the first."""
        view, draft = self.view, Draft(self.view)
        for number, edit in enumerate(edits, 1):
            try:
                draft.replace(shown(edit.old).encode(), shown(edit.new).encode(), bool(edit.all))
            except ToolError as error:
                if len(edits) == 1:
                    raise
                which = f"Nothing was changed, as edit {number} of {len(edits)} failed"
                raise ToolError(f"{which}: {error}") from None
        hunks, shift = [], 0
        for start, end, growth in merged(
            Change(view.line_start(start), view.line_end(end), growth)
            for start, end, growth in draft.changes
        ):
            hunks += self._compare(start, end, draft.text[start + shift : end + shift + growth])
            shift += growth
        quoted = "".join(edit.old + edit.new for edit in edits)
        self._unmoved = {sign for sign in _CANNOT_PUT_BACK if sign not in quoted}
        return hunks, draft.places, view.line_number(draft.changes[0].start)

    def _compare(self, start: int, end: int, text: bytes) -> list[Hunk]:
        old, new, head, tail = _LINE.findall(self.view.text, start, end), _LINE.findall(text), 0, 0
        shorter = min(len(old), len(new))
        while head < shorter and old[head] == new[head]:
            head += 1
        while tail < shorter - head and old[-1 - tail] == new[-1 - tail]:
            tail += 1
        at = list(accumulate(map(len, old), initial=start))[head:]
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        if not (old and new and 1 < max(len(old), len(new)) <= MAX_COMPARED_LINES):
            return [Hunk(at[0], at[len(old)], b"".join(new))] if old or new else []
        return [
            Hunk(at[i], at[j], b"".join(new[k:m]))
            for tag, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes()
            if tag != "equal"
        ]

    def _old_lines(self, hunk: Hunk) -> list[tuple[int, int]]:
        return [line.span() for line in _LINE.finditer(self.view.text, hunk.start, hunk.end)]

    def apply(self, hunks: list[Hunk]) -> bytes:
        view, restored = self.view, iter(self._restore(hunks))
        out, data, at = io.BytesIO(), memoryview(view.data), 0
        for hunk in hunks:
            out.write(data[at : view.source(hunk.start)])
            # A new line ends like the one that it replaces, or else like the one before it.
            like = [start for start, _ in self._old_lines(hunk)]
            like = like or [view.line_start(max(hunk.start - 1, 0))]
            for index in range(len(_LINE.findall(hunk.new))):
                line = next(restored)
                is_lf = line.endswith("\n") and not line.endswith("\r\n")
                if is_lf and view.is_crlf(like[min(index, len(like) - 1)]):
                    line = line[:-1] + "\r\n"
                out.write(self._encode(line))
            at = view.source(hunk.end)
        out.write(data[at:])
        self._check_secrets(new := out.getvalue())
        return new

    def _encode(self, line: str) -> bytes:
        encoding = self.view.encoding
        if not (encoding.is_sure or line.isascii()):
            for character in set(shown(line)) - {UNKNOWN}:
                if not character.isascii() and character.encode() not in self.view.text:
                    raise ToolError(
                        f"Nothing was written: the file is not valid UTF-8, and that it is in"
                        f" {encoding.name} is only a guess, so {character!r} might be miswritten."
                        " Keep to ASCII, or convert the file with iconv."
                    )
        try:
            return encoding.encode(line)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"Nothing was written: the file is in {encoding.name}, which has no"
                f" {line[error.start]!r}. Leave that out, or convert the file with iconv."
            ) from None

    def _check_secrets(self, new: bytes) -> None:
        """A change beside a secret could make it look like ordinary text."""
        view = self.view
        if not view.secrets:
            return
        before = Counter(view.data[start:end] for start, end in view.secrets.values())
        spans = secret_spans(new, self._redactor)
        edges = [0, *(edge for span in spans for edge in span), len(new)]
        for secret in before - Counter(new[start:end] for start, end in spans):
            visible = zip(edges[::2], edges[1::2], strict=True)
            if any(new.find(secret, *part) >= 0 for part in visible) and secret not in view.text:
                raise ToolError(f"This would uncover a secret. Keep the text next to {MARKER}.")

    def _restore(self, hunks: list[Hunk]) -> Iterable[str]:
        """The hunks' new lines, with what the view hid put back."""
        view = self.view
        lines: Iterable[str] = (line.decode() for h in hunks for line in _LINE.findall(h.new))
        if any(UNKNOWN.encode() in hunk.new for hunk in hunks):
            hidden = self._hidden(hunks, UNKNOWN)
            if any(byte != UNKNOWN for _, found in hidden for byte in found):
                lines = self._put_back(UNKNOWN, hidden, list(lines))
        is_just_text = not view.secrets and MARKER.encode() in view.text
        if any(MARKER.encode() in hunk.new for hunk in hunks) and not is_just_text:
            lines = self._put_back(MARKER, self._hidden(hunks, MARKER), list(lines))
        return lines

    def _hidden(self, hunks: list[Hunk], sign: str) -> list[tuple[str, list[str]]]:
        """The text of each old line that has `sign`, and what each sign on it stands for."""
        view, found = self.view, []
        for start, end in (span for hunk in hunks for span in self._old_lines(hunk)):
            if sign not in (text := view.text[start:end].decode()):
                continue
            if sign == UNKNOWN:
                source = view.encoding.decode(view.data[view.source(start) : view.source(end)])
                values = _UNKNOWN_BYTE.findall(source)
            else:
                spans = (
                    view.secrets.get(m.start()) for m in _MARKER.finditer(view.text, start, end)
                )
                values = [view.encoding.decode(view.data[slice(*s)]) if s else sign for s in spans]
            found.append((text.strip(), values))
        return found

    def _put_back(
        self, sign: str, hidden: list[tuple[str, list[str]]], lines: list[str]
    ) -> list[str]:
        """Pair each new line that has `sign` with the old line that it came from."""
        wanting = [index for index, line in enumerate(lines) if sign in line]
        by_text: dict[str, list[list[str]]] = {}
        for text, found in hidden:
            by_text.setdefault(text, []).append(found)
        counts = Counter(lines[index].strip() for index in wanting)
        moved = {text for text, count in counts.items() if count == len(by_text.get(text, ()))}
        unmoved = sign in self._unmoved
        if unmoved:
            moved = set()
        # What is left was reworded. Only its order could pair it, which is no way to place secrets.
        rest = [value for text, found in hidden if text not in moved for value in found]
        needed = sum(text.count(sign) * n for text, n in counts.items() if text not in moved)
        if needed and (
            needed != len(rest) or (sign == MARKER and len({*rest}) > 1 and not unmoved)
        ):
            raise ToolError(_CANNOT_PUT_BACK[sign])
        others = iter(rest)
        for index in wanting:
            text = lines[index].strip()
            values = iter(by_text[text].pop(0)) if text in moved else others
            first, *parts = lines[index].split(sign)
            lines[index] = first + "".join(next(values, sign) + part for part in parts)
        return lines

    def diff(self, name: str, hunks: list[Hunk]) -> Iterator[str]:
        """The lines of a unified diff. It is of the view, and so holds no secret."""
        yield f"--- a/{name}\n+++ b/{name}\n"
        view, shift = self.view, 0
        for start, end, group in self._with_context(hunks):
            lines, at = list[tuple[str, bytes]](), start
            for hunk in [*group, Hunk(end, end, b"")]:
                lines += ((" ", line) for line in _LINE.findall(view.text, at, hunk.start))
                lines += (("-", line) for line in _LINE.findall(view.text, hunk.start, hunk.end))
                lines += (("+", line) for line in _LINE.findall(hunk.new))
                at = hunk.end
            old, new = (sum(sign != other for sign, _ in lines) for other in "+-")
            first = view.line_number(start) - 1
            yield f"@@ -{first + bool(old)},{old} +{first + shift + bool(new)},{new} @@\n"
            for sign, line in lines:
                ending = "" if line.endswith(b"\n") else "\n\\ No newline at end of file\n"
                yield sign + shown(line.decode()) + ending
            shift += new - old

    def _with_context(self, hunks: list[Hunk]) -> Iterator[tuple[int, int, list[Hunk]]]:
        """Groups of hunks whose context lines meet, each with the offsets that it spans."""
        first, last, group = 0, 0, list[Hunk]()
        for hunk in hunks:
            start, end = hunk.start, hunk.end
            for _ in range(DIFF_CONTEXT):
                start, end = self.view.line_start(max(start - 1, 0)), self.view.line_end(end)
            if group and start > last:
                yield first, last, group
                group = []
            first, last = first if group else start, end
            group.append(hunk)
        if group:
            yield first, last, group
