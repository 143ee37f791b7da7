"""The five built-in tools: their arguments, and what a model is told about them.

Every request carries these descriptions, so each word has to earn its place.
"""

import re
from typing import Annotated, Any, TypeVar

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
    numbered: bool | None = None


class Write(Arguments):
    path: str
    content: str | dict[str, Any] | list[Any]  # some models send a JSON file's value, not its text

    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        if "json" not in self.path.rpartition(".")[2].lower():
            raise ToolError("content must be a string: the file's whole text.")
        return msgspec.json.format(msgspec.json.encode(self.content), indent=2).decode() + "\n"


class Replacement(Arguments):
    old: str
    new: str
    all: bool | None = None


class Edit(Arguments):
    path: str
    old: str | None = None
    new: str | None = None
    all: bool | None = None
    edits: list[Replacement] | str | None = None  # some models quote an array's JSON

    def replacements(self) -> list[Replacement]:
        edits, usage = self.edits or [], "fs-edit takes old and new, or edits: [{old, new, all?}]."
        if isinstance(edits, str):
            edits = decode_arguments(edits, list[Replacement], usage)
        edits = [Replacement(e.old, e.new, self.all if e.all is None else e.all) for e in edits]
        if edits and not (self.old or self.new):
            return edits
        if self.old is None or self.new is None:
            raise ToolError(f"Bad arguments, so nothing was done. {usage}")
        return [Replacement(self.old, self.new, self.all), *edits]


class Search(Arguments):
    pattern: str | None = None
    glob: str | None = None
    path: str | None = None
    context: Count | None = None


class Exec(Arguments):
    command: str
    timeout: Annotated[float, Meta(ge=0)] | None = None
    background: bool | None = None
    unsandboxed: bool | None = None


def _object(required: int, **types: str | dict[str, Any]) -> dict[str, Any]:
    """The first `required` of its properties are required."""
    properties = {
        key: {"type": kind} if isinstance(kind, str) else kind for key, kind in types.items()
    }
    schema = {"type": "object", "properties": properties}
    return {**schema, "required": list(types)[:required]} if required else schema


SPECS = (
    ToolSpec(
        "fs-read",
        "Read a file or image, or list a folder. offset: first line, from 1; negative counts from"
        " the end. numbered: to cite lines.",
        _object(
            1,
            path="string",
            offset="integer",
            limit="integer",
            column="integer",
            numbered="boolean",
        ),
    ),
    ToolSpec(
        "fs-write",
        "Create a file, or replace one that you have read.",
        _object(2, path="string", content="string"),
    ),
    ToolSpec(
        "fs-edit",
        "Replace the exact text old with new; it must occur once unless all is set."
        " Or give several edits, all or nothing.",
        _object(
            1,
            path="string",
            old="string",
            new="string",
            all="boolean",
            edits={"type": "array", "items": _object(0, old="string", new="string")},
        ),
    ),
    ToolSpec(
        "fs-search",
        "Find lines by regex pattern, in files matching glob. Without pattern, list the files."
        " context: lines around.",
        _object(0, pattern="string", glob="string", path="string", context="integer"),
    ),
    ToolSpec(
        "shell-exec",
        "Run bash, sandboxed, in a new shell: cd does not last. timeout: seconds, default 120."
        " background: for servers; see `jobs`, `kill %N`. unsandboxed: asks the user; only if the"
        " sandbox blocked it.",
        _object(1, command="string", timeout="number", background="boolean", unsandboxed="boolean"),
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
