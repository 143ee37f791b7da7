"""Check a TOML table against rules, with errors that say where, what is wrong and what fits.

An error never repeats a value: it may be a key, pasted in the wrong place.
"""

import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from nodwyn.errors import ConfigError, UsageError
from nodwyn.text import did_you_mean


class Rule(Struct, frozen=True):
    expected: str  # completes "KEY must be ..."
    accepts: Callable[[Any], object]
    convert: Callable[[Any], object] | None = None  # may raise UsageError
    in_a_form: str = ""  # `expected`, where that speaks of TOML


class FieldError(ConfigError):
    """A form can put `problem` after its own label for the field."""

    def __init__(self, message: str, field: str, problem: str) -> None:
        super().__init__(message)
        self._details: dict[str, int | float | str] = {"field": field, "problem": problem}

    @property
    def details(self) -> dict[str, int | float | str]:
        return self._details


def matching(pattern: str, expected: str) -> Rule:
    return Rule(expected, lambda value: isinstance(value, str) and re.fullmatch(pattern, value))


def list_of(item: Rule, expected: str, *, unique: bool = False, in_a_form: str = "") -> Rule:
    def convert(values: list[Any]) -> tuple[Any, ...]:
        if unique and len(set(values)) < len(values):
            raise UsageError("an item is repeated; list each once")
        return tuple(map(item.convert, values) if item.convert else values)

    return Rule(
        expected, lambda v: isinstance(v, list) and all(map(item.accepts, v)), convert, in_a_form
    )


TEXT = Rule("text in quotes", lambda value: isinstance(value, str))
TABLE = Rule("a table", lambda value: isinstance(value, dict))
KEY_CLASS = matching(
    r"(?!sk-|.*[A-Za-z0-9]{24})[A-Za-z0-9][A-Za-z0-9_.-]{0,47}",
    'a short name such as "router", never the key itself (`nodwyn keys add` stores that)',
)


_CURES = {
    "\r": "save it with LF or CRLF line endings",
    "^```": "remove the ``` lines",
    "[“”‘’]": "use straight quotes",
    "[\xa0\u200b\u202f\u3000]": "that line has a no-break or other special space; type it again",
    r"""=\s*(?!true|false)[A-Za-z~/][^"']*$""": "put text in quotes",
}

# What other programs call our keys.
_OTHER_NAMES = {
    "url": "(base|api).?(url|base)|host|endpoint|address",
    "num_ctx": "(max.?)?context.*|n_ctx|ctx.?size",
    "max_output": "max.*tokens|num_predict",
    "model": "name|id",
}


def parse_toml(text: str, file: Path | str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise ConfigError(f"{file} is not valid TOML: {error}{_cause(text, error)}") from None
    except RecursionError:
        raise ConfigError(f"{file} is nested too deeply to be read") from None


def checked(
    table: object, rules: Mapping[str, Rule], where: str, required: tuple[str, ...] = ()
) -> dict[str, Any]:
    """The table's values, converted. `where` names the file and the table."""
    if not isinstance(table, dict):
        raise ConfigError(f"{where} must be a table, with its keys on the lines below it")
    values = {}
    for key, value in table.items():
        if not (rule := rules.get(key)):
            raise ConfigError(f"{where} has an unknown key {key!r}{_advice(key, rules)}")
        if not rule.accepts(value):
            problem = f"must be {rule.in_a_form or rule.expected}"
            raise FieldError(f"{where} {key} must be {rule.expected}", key, problem)
        try:
            values[key] = rule.convert(value) if rule.convert else value
        except UsageError as error:
            raise FieldError(f"{where} {key}: {error}", key, f"is not right: {error}") from None
    for key in required:
        if key not in values:
            message = f"{where} lacks {key}, which must be {rules[key].expected}"
            raise FieldError(message, key, "must be filled in")
    return values


def _cause(text: str, error: ValueError) -> str:
    """The parser says where it stopped, which does not help when the fault cannot be seen."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1 if place else -1]
    return next((f"; {cure}" for sign, cure in _CURES.items() if re.search(sign, line)), "")


def _advice(key: str, rules: Mapping[str, Rule]) -> str:
    if re.fullmatch(r"(api.?|env.?)?(key|token)(.?env)?|secret|password", key, re.IGNORECASE):
        return (
            ". Keys are never kept in a file: run `nodwyn keys add CLASS --bind HOST`, "
            'and write credential = "CLASS"'
        )
    for ours, theirs in _OTHER_NAMES.items():
        if ours in rules and re.fullmatch(theirs, key.lower()):
            return did_you_mean(ours, rules)
    return did_you_mean(key.lower(), rules) or f"; it takes {', '.join(rules)}"
