"""Match a command line against a rule such as "git push".

A rule that allows is read narrowly, and one that asks or denies widely, so doubt ends in a
question. What a script or a makefile runs cannot be seen from here.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from nodwyn.tools.permissions.command_line import Command, Word, read_command_line

# Limit on a command line's words, counted again in each wrapper: any rule may apply, so it asks.
MAX_WORDS = 10_000
_WORDS_AFTER_A_MENTION = 40

_SHELLS = re.compile(r"(ba|da|z|k|fi|a)?sh|su")
_RUNS_ITS_WORDS_AS_SHELL = re.compile(r"eval|watch|trap")
_WRAPPERS = re.compile(
    r"env|sudo|doas|xargs|exec|command|builtin|time|timeout|nice|ionice|nohup|setsid|stdbuf|coproc"
    r"|busybox|npx|bunx|uvx?|pipx|poetry|pdm|pipenv|bundle|python[\d.]*"
)
_NOT_THE_WRAPPED_PROGRAM = re.compile(r"\w+=.*|[\d.]+[smhd]?|run|exec|tool", re.DOTALL)
_RUNS_NO_ARGUMENT = re.compile(
    r"(echo|printf|cat|tee|[ef]?grep|rg|sed|ls|head|tail|wc|which|type|man|mkdir|touch|cp|mv|cd"
    r"|git (add|commit|diff|grep|log|mv|rm|show|stash|tag)|gh (pr|issue))( .*)?",
    re.DOTALL,
)
_TOKEN = re.compile(r"""[^\s'"`;&|(),=!\[\]]+""")


class Match(IntEnum):
    NO = 0
    MAYBE = 1  # it is settled only as the line runs
    YES = 2


_words_of = lru_cache(maxsize=1024)(shlex.split)


def cover(
    text: str, rules: Sequence[str], is_granted: Callable[[Command], bool] = lambda part: False
) -> bool:
    """Whether each part of a command line begins with one of these allow rules, or is granted."""
    line = read_command_line(text)
    return line.is_plain and all(
        any(_starts_with(part, _words_of(rule)) for rule in rules) or is_granted(part)
        for part in line.commands
    )


def _starts_with(command: Command, wanted: list[str]) -> bool:
    pairs = zip(command.words, wanted, strict=False)
    return len(wanted) <= len(command.words) and all(_is(word, glob) for word, glob in pairs)


def match(text: str, rule: str) -> Match:
    """Whether any part of a command line runs what an ask or deny rule names."""
    wanted = _words_of(rule)
    return max((_match(command, wanted) for command in _unwrapped(text)), default=Match.NO)


def seems_to_run(text: str, rule: str) -> bool:
    """As `match`, but a line that may run anything counts only if it has the rule's words.

    Most lines lack them, and are not even parsed.
    """
    is_mentioned = all(map(_unquoted(text).__contains__, _literals_of(rule)))
    return is_mentioned and match(text, rule) != Match.NO


@lru_cache(maxsize=4)
def _unquoted(text: str) -> str:
    return re.sub(r"""\\\n|['"\\]""", "", text)


@lru_cache(maxsize=1024)
def _literals_of(rule: str) -> list[str]:
    operands = (_name(glob) for glob in _words_of(rule) if not _is_option(glob))
    return [part for glob in operands for part in glob.split("*")]


@lru_cache(maxsize=4)
def _unwrapped(text: str) -> list[Command]:
    """The line's commands, and those that they run in turn."""
    commands, words = list[Command](), 0
    pending = [iter(_commands_of(text))]
    while pending:
        for command in pending.pop():
            words += len(command.words) + len(command.source) // 100
            if words > MAX_WORDS:
                return [*commands, Command([None], "")]
            commands.append(command)
            pending.append(_run_by(command))
    return commands


def _commands_of(text: Word) -> list[Command]:
    if text is None:
        return [Command([None], "")]
    line = read_command_line(text)
    return [*line.commands, *([] if line.is_understood else [Command([None], "")])]


def _run_by(command: Command) -> Iterator[Command]:
    program, arguments = _name(command.words[0] or ""), command.words[1:]
    if _SHELLS.fullmatch(program):
        scripts = [arguments[at] for at in _first_operands(arguments)]
        if "c" in _letters(arguments):
            for script in scripts:
                yield from _commands_of(script)
        elif not scripts or scripts[0] in (None, "/dev/stdin") or "s" in _letters(arguments):
            yield Command([None], "")  # it reads its commands from a pipe
    elif program in ("source", ".") and arguments[:1] == ["/dev/stdin"]:
        yield Command([None], "")
    elif _RUNS_ITS_WORDS_AS_SHELL.fullmatch(program):
        known = [word for word in arguments if word is not None]
        for at in _first_operands(arguments):
            yield from _commands_of(" ".join(known[at:]) if known == arguments else None)
    elif _WRAPPERS.fullmatch(program):
        from_stdin: list[Word] = [None] if program == "xargs" else []
        for at in _first_operands(arguments, _NOT_THE_WRAPPED_PROGRAM):
            if arguments[at] is not None or not program.startswith("python"):  # else a script
                yield Command(arguments[at:] + from_stdin, "")
    elif program == "find":
        for at, word in enumerate(arguments[:-1]):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield Command(arguments[at + 1 :], "")


def _match(command: Command, wanted: list[str]) -> Match:
    found = _match_words(command.words, wanted)
    if found == Match.YES:
        return found
    if _RUNS_NO_ARGUMENT.fullmatch(" ".join(map(str, command.words[:2]))):
        return found
    # Any other program may run its arguments, as `ssh`, `docker exec` and `python -c` do.
    arguments = " ".join(word for word in command.words[1:] if word)
    tokens = _TOKEN.findall(f"{arguments} {command.source.partition('<<')[2]}")
    for at, token in enumerate(tokens):
        is_named = _is(_name(token), _name(wanted[0]))
        if is_named and _match_words(tokens[at : at + _WORDS_AFTER_A_MENTION], wanted):
            return Match.MAYBE
    return found


def _match_words(words: Sequence[Word], wanted: list[str]) -> Match:
    """The program and its subcommand must be in place. Other words may stand anywhere after."""
    program, arguments = words[0], words[1:]
    if program is None:
        return Match.MAYBE
    if not _is(_name(program), _name(wanted[0])):
        return Match.NO
    operands = [glob for glob in wanted[1:] if not _is_option(glob)]
    has_operands = not operands
    if operands:
        firsts = [arguments[at] for at in _first_operands(arguments)]
        if not any(word is None or _is(word, operands[0]) for word in firsts):
            return Match.NO
        rest = iter(arguments)
        has_operands = all(any(_is(word, glob) for word in rest) for glob in operands)
    if has_operands and all(_has_option(arguments, glob) for glob in filter(_is_option, wanted)):
        return Match.YES
    return Match.MAYBE if None in arguments else Match.NO


def _first_operands(
    arguments: Sequence[Word], passed_over: re.Pattern[str] | None = None
) -> Iterator[int]:
    """Where the first operand may be: a word that follows an option may be that option's value."""
    follows_option = False
    for at, word in enumerate(arguments):
        if word is not None and _is_option(word):
            follows_option = True
            continue
        if word is None or not (passed_over and passed_over.fullmatch(word)):
            yield at
            if word is not None and not follows_option:
                return
        follows_option = False


def _has_option(arguments: Sequence[Word], option: str) -> bool:
    """`-rf` is also `-fr` and `-r -f`."""
    if any(_is(word, option) or _is(word, f"{option}=*") for word in arguments):
        return True
    return bool(letters := _letters([option])) and letters <= _letters(arguments)


def _letters(arguments: Sequence[Word]) -> set[str]:
    short = (word for word in arguments if word and re.fullmatch(r"-[A-Za-z]+", word))
    return {letter for word in short for letter in word[1:]}


def _is_option(word: str) -> bool:
    return word.startswith(("-", "+"))  # as in `cargo +nightly`


def _name(program: str) -> str:
    return program.rpartition("/")[2]


def _is(word: Word, glob: str) -> bool:
    return word is not None and (word == glob or ("*" in glob and fnmatchcase(word, glob)))
