"""Take a shell command line apart into the simple commands that it would run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

Word = str | None  # None: known only when it runs, as "$name" is

# Limit on the commands in one line that rules are matched against: any rule may apply, so it asks.
MAX_COMMANDS = 300

_TEXT = {"command_name", "word", "number", "string", "string_content", "raw_string", '"'}
_TEXT |= {"concatenation"}
_JOINTS = {"program", "command", "list", "pipeline", "redirected_statement", "&&", "||", ";", "|"}
_HARMLESS_REDIRECT = re.compile(r"[12&]?>>? ?/dev/null|[12]?>&[12]")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_ODD_SPACE = re.compile(r"[^\S \t\n]")  # a space to the grammar, and part of a word to the shell


class Command(Struct):
    words: list[Word]
    source: str  # as written, with any here-document


class CommandLine(Struct):
    commands: list[Command]
    is_plain: bool  # only literal words, joined by && || ; or |, and no file is redirected to
    is_understood: bool  # if not, it may run commands that are not listed


@lru_cache(maxsize=16)
def read_command_line(text: str) -> CommandLine:
    line = _read(text)
    if "\\\n" in text:  # the grammar takes it for a space, though it may join two halves of a word
        joined = _read(text.replace("\\\n", ""))
        line.commands += joined.commands
        line.is_plain &= joined.is_plain
    return line


@cache
def _parser() -> Parser:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _read(text: str) -> CommandLine:
    root = _parser().parse(text.encode(errors="replace")).root_node
    is_understood = not root.has_error and not _ODD_SPACE.search(text)
    line = CommandLine([], is_understood, is_understood)
    for node in _descendants(root):
        if len(line.commands) == MAX_COMMANDS:
            return CommandLine(line.commands, False, False)
        if node.type == "command":
            line.commands.append(_command(node))
        elif node.type == "file_redirect":
            line.is_plain &= bool(_HARMLESS_REDIRECT.fullmatch(_source(node)))
        elif node.type == "heredoc_body":  # the grammar does not look for backquotes there
            line.is_understood &= "`" not in _source(node) or _is_quoted_document(node)
        elif node.type not in _TEXT | _JOINTS:
            parent = node.parent if line.is_plain else None  # slow to find in a deep tree
            line.is_plain = bool(parent and parent.type == "file_redirect")
    line.is_plain &= all(None not in command.words for command in line.commands)
    return line


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def _command(node: Node) -> Command:
    name = node.child_by_field_name("name")
    arguments = node.children_by_field_name("argument")
    whole, around = node, node.parent
    while around and around.type in ("list", "pipeline") and around.end_byte == whole.end_byte:
        whole, around = around, around.parent
    if around and around.type == "redirected_statement":
        node = around
        # In `git >log push`, the grammar gives the later words to the redirect.
        for redirect in node.children_by_field_name("redirect"):
            arguments += redirect.children_by_field_name("destination")[1:]
            arguments += redirect.children_by_field_name("argument")
    program = [_program(name)] if name else []
    return Command([*program, *map(_word, arguments)], _source(node))


def _program(node: Node) -> Word:
    word = _word(node)
    if word is None and (last := re.fullmatch(r'"[^"]*(/[\w.-]+)"', _source(node))):
        return last[1]  # "$VENV/bin/python" is some python
    return None if re.search(r"[*?[]", word or "") else word


def _word(node: Node) -> Word:
    source = _source(node)
    has_braces = re.search(r"\{.*[,.].*\}", _QUOTED.sub("", source)[:1000])
    if has_braces or any(part.type not in _TEXT for part in _descendants(node)):
        return None
    try:
        return " ".join(shlex.split(source))
    except ValueError:
        return None


def _is_quoted_document(body: Node) -> bool:
    starts = [n for n in body.parent.children if n.type == "heredoc_start"] if body.parent else []
    return all(re.search(r"""['"\\]""", _source(start)) for start in starts)


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
