"""Scheme's failures, worded for the author of a strategy."""

import re
from collections.abc import Callable, Iterable

from nodwyn.errors import NodwynError
from nodwyn.interpreter.values import Value
from nodwyn.text import did_you_mean

TRACE_LINES = 6
IRRITANT_CHARS = 200
# Limit on the message of a Scheme error: it is cut.
MAX_MESSAGE_CHARS = 20_000

_UNBOUND = "undefined variable"
_ANONYMOUS = "a lambda in "
# Chibi reads these as part of a name.
_STRAY_CHARACTERS = {
    "[]": "write round brackets, not square ones",
    "“”„‘’": "write straight quotes, not curly ones",
    "\u00a0\u202f\u3000": "there is an unusual space here; write a plain one",
}
_RAISERS = {"", "error", "raise", "raise-continuable", "raise-error", "parallel", "eval"}
# What to use in place of names that other Schemes have.
_ABSENT = {
    "load require": 'write (include "file.scm") at the top level of a strategy',
    "format printf sprintf string-format": "concat joins strings and other values",
    "print println puts": "use display",
    "random": "use random-integer or random-real",
    "regexp regexp-match regexp-matches string-match": "use regexp-search",
    "define-macro defmacro er-macro-transformer syntax-case": "use syntax-rules",
    "open-input-file call-with-input-file with-input-from-file file-exists?": "use project-read",
    "open-output-file call-with-output-file with-output-to-file system": "use call-tool",
}
_LIKENESS = 0.75  # below this, a hint is more often silly than right


class SchemeError(NodwynError):
    """`message` is bare; `place` is file:line, or empty; the str has both, and a trace."""

    about_record = False  # a value that it complains of is a record, such as a whole reply

    def __init__(
        self, message: str, *, kind: str = "error", trace: Value = (), place: str = ""
    ) -> None:
        frames = trace[1:]
        self.message = message
        self.place = place or (f"{frames[0][1]}:{frames[0][2]}" if frames else "")
        lines = [f"{self.place}: {message}" if frames else message]
        if len(frames) > 1 or (frames and frames[0][0]):
            lines += [f"  {line}" for line in describe_trace(trace).splitlines()]
        super().__init__("\n".join(lines), kind=kind)
        if kind == "config":
            self.exit_status = 2


def describe_trace(trace: Value) -> str:
    """One line a procedure, innermost first."""
    lines: list[str] = []
    previous = None
    for procedure, file, line in trace[1:]:
        name = procedure.removeprefix(_ANONYMOUS)
        if (name, file) != previous:
            lines.append(f"{file}:{line} in {name}" if name else f"{file}:{line}")
        previous = name, file
    if len(lines) > TRACE_LINES:  # the outermost stay, since they may be the user's only lines
        lines[TRACE_LINES - 2 : -2] = ["..."]
    return "\n".join(lines)


def unbound(name: str, known: list[str]) -> str:
    instead = (f" ({hint})" for names, hint in _ABSENT.items() if name in names.split())
    hint = _stray(name) or next(instead, "") or did_you_mean(name, lookalikes(name, known))
    return f"{name} is not defined{hint}"


def lookalikes(name: str, known: Iterable[str], likeness: float = _LIKENESS) -> list[str]:
    """The names of which this one may be a misspelling, the closest first."""
    from difflib import get_close_matches

    others = [each for each in known if each != name]
    return get_close_matches(name[:200], others, cutoff=likeness) if len(name) > 2 else []


def error_at(file: str, line: int, message: str, kind: str) -> SchemeError:
    return SchemeError(message, kind=kind, trace=["", ["", file, line]])


def clash(name: str, file: str, line: int, use: int | str, used_at: str) -> SchemeError:
    """`use` is the count of arguments that the library passes, or what it expects to find."""
    if isinstance(use, int):
        use = f"calls it with {use} argument{'s' * (use != 1)} at {used_at}"
    else:
        use = f"needs it to be {use}"
    message = (
        f"this replaces the library's {name}, and the library {use}. "
        "If you meant a name of your own, rename it"
    )
    return error_at(file, line, message, "usage")


def _stray(code: str) -> str:
    hints = (hint for stray, hint in _STRAY_CHARACTERS.items() if set(stray) & set(code))
    return next((f" ({hint})" for hint in hints), "")


def from_report(report: Value, names: Callable[[], list[str]]) -> SchemeError:
    """The error for a job's (kind message irritants trace place about-record)."""
    kind, message, irritants, trace, place, about_record = report
    irritants = [_shorten(irritant, IRRITANT_CHARS) for irritant in irritants]
    if message == _UNBOUND and irritants:
        kind, message = "unbound", unbound(irritants[0], names())
    elif message.startswith(("not enough args", "too many args")) and _is_procedure(irritants):
        name = irritants[0].removeprefix("#<procedure").removesuffix(">").strip() or "a procedure"
        amount = "many" if "many" in message else "few"
        message = f"too {amount} arguments for {name}"
        message += f": it was given {irritants[1]}" if len(irritants) > 1 else ""
    elif message == "unexpected define":
        message = "define belongs at the top level or in a procedure's body; use let here"
    elif message == "non procedure application" and irritants:
        message = f"{irritants[0]} is called, but it is not a procedure"
    else:
        called = trace[0] if trace else ""
        if called not in _RAISERS and not message.startswith(called) and called in names():
            message = f"{called}: {message}"
        message = " ".join([message, *irritants])
        if kind == "syntax":
            message += _stray("".join(re.findall(r"\|[^|]*\|", message)))
    message = _shorten(message, MAX_MESSAGE_CHARS)
    error = SchemeError(message, kind=str(kind), trace=trace, place=place)
    error.about_record = about_record
    return error


def _is_procedure(irritants: list[str]) -> bool:
    return bool(irritants) and irritants[0].startswith("#<procedure")


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."
