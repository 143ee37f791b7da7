"""The five built-in tools: their arguments, and what a model is told about them.

Every request carries these descriptions, so each word has to earn its place.
"""

import re
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from nodwyn.log.events import ToolSpec
from nodwyn.tools.call import ToolError

T = TypeVar("T")
_HALF_A_PAIR = r"(?i)(?<!\\)\\ud[89ab]\w\w(?!\\ud[c-f])"

Count = Annotated[int, Meta(ge=0)]


class Arguments(Struct, forbid_unknown_fields=True):
    """An optional argument may be null, which is how some models leave one out."""


class Read(Arguments):
    path: str
    offset: int | None = None
    limit: Count | None = None
    column: Count | None = None


class Write(Arguments):
    path: str
    content: str


class Edit(Arguments):
    path: str
    old: str
    new: str
    all: bool | None = None


class Search(Arguments):
    pattern: str | None = None
    glob: str | None = None


class Exec(Arguments):
    command: str
    timeout: Annotated[float, Meta(ge=0)] | None = None
    background: bool | None = None
    unsandboxed: bool | None = None


def _spec(name: str, description: str, required: int, **types: str) -> ToolSpec:
    properties = {key: {"type": kind} for key, kind in types.items()}
    schema = {"type": "object", "properties": properties}
    if required:
        return ToolSpec(name, description, {**schema, "required": list(types)[:required]})
    return ToolSpec(name, description, schema)


SPECS = (
    _spec(
        "fs-read",
        "Read a file or list a folder. offset: first line, from 1; negative counts from the end.",
        1,
        path="string",
        offset="integer",
        limit="integer",
        column="integer",
    ),
    _spec("fs-write", "Create or replace a whole file.", 2, path="string", content="string"),
    _spec(
        "fs-edit",
        "Replace the exact text old, which must occur once unless all is set.",
        3,
        path="string",
        old="string",
        new="string",
        all="boolean",
    ),
    _spec(
        "fs-search",
        "Find lines by regex pattern, in files matching glob. Without pattern, list the files.",
        0,
        pattern="string",
        glob="string",
    ),
    _spec(
        "shell-exec",
        "Run bash in the project root, sandboxed. timeout: seconds, default 120."
        " background: for servers. unsandboxed: asks the user; only if the sandbox blocked it.",
        1,
        command="string",
        timeout="number",
        background="boolean",
        unsandboxed="boolean",
    ),
)


def _usage(name: str, kind: type[Arguments]) -> str:
    fields = (f.name + ("" if f.required else "?") for f in msgspec.structs.fields(kind))
    return f"{name} takes a JSON object: {{{', '.join(fields)}}}."


_KINDS: dict[str, type[Arguments]] = {
    "fs-read": Read,
    "fs-write": Write,
    "fs-edit": Edit,
    "fs-search": Search,
    "shell-exec": Exec,
}
_USAGE = {name: _usage(name, kind) for name, kind in _KINDS.items()}


def parse_arguments(name: str, args: str) -> Arguments | None:
    """None if `name` is not a built-in tool."""
    return decode_arguments(args, _KINDS[name], _USAGE[name]) if name in _KINDS else None


def decode_arguments(args: str, kind: type[T], usage: str) -> T:
    try:
        return msgspec.json.decode(args.strip() or "{}", type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        half = re.search(_HALF_A_PAIR, args)  # msgspec reports some of these as a truncation
        problem = f"{half[0]} is only half of a character" if half else error
        raise ToolError(f"Bad arguments, so nothing was done: {problem}. {usage}") from None
