"""Choose a command, run it, and turn its failure into a message and an exit status.

A command's module has `configure(parser)`, and `main(args)`, plain or async, which returns
the exit status.
"""

import argparse
import gc
import io
import os
import sys
from importlib import import_module
from types import CoroutineType, ModuleType

from nodwyn.errors import NodwynError, UsageError, first_cause
from nodwyn.text import did_you_mean, printable

GROUPS = {
    "Work": {
        "chat": "talk to the agent in this folder (the default)",
        "run": "do one task and print the answer",
        "eval": "evaluate Scheme, or open a REPL",
        "console": "open the web console",
        "daemon": "serve sessions on a Unix socket",
        "acp": "serve an editor, over the Agent Client Protocol",
    },
    "Sessions": {
        "sessions": "list, search, rename or delete sessions",
        "diff": "show a session's changes as a patch",
        "undo": "take back a session's last turn that changed files",
        "redo": "reverse the last undo",
        "log": "show a session, its costs and destinations",
        "replay": "rebuild a log's requests, and check them",
        "fork": "copy a session, to go on from any event",
    },
    "Strategies": {
        "check": "find mistakes in a strategy file",
        "test": "run a strategy's Scheme tests",
        "rerun": "try a strategy on recorded sessions, for free",
        "compare": "score strategies on the same tasks",
        "tasks": "turn this repository's bug fixes into tasks",
        "trust": "accept this project's .nodwyn/init.scm",
    },
    "Set-up": {
        "init": "set up a model",
        "models": "list models and whether they answer",
        "keys": "store keys and bind them to hosts",
        "permissions": 'list or revoke what "always" has allowed',
        "devices": "invite, list and revoke devices",
        "doctor": "say what is wrong and how to fix it",
        "completion": "print a shell completion script",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}

INTERRUPTED = 130
GC_ALLOCATIONS = (
    50_000  # at the usual 700, imports and logs are walked again and again as they load
)

# Its command line, HTTP/2 and asyncio support are optional, and a third of our start-up time.
_UNUSED_PARTS_OF_HTTPX = (
    "httpx._main",
    "httpcore._async.http2",
    "httpcore._sync.http2",
    "httpcore._backends.anyio",
)


def main() -> int:
    for module in _UNUSED_PARTS_OF_HTTPX:
        sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    _prepare_streams()
    gc.set_threshold(GC_ALLOCATIONS)
    try:
        try:
            return _dispatch(sys.argv[1:])
        except BaseExceptionGroup as group:
            raise first_cause(group) from None
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (NodwynError, OSError) as error:
        print(f"nodwyn: {printable(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, NodwynError) else 1
    finally:
        gc.freeze()  # the process is ending, so a last collection would be wasted


def module_of(name: str) -> ModuleType:
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or ' (put a task in quotes: nodwyn "fix the bug")'
        raise UsageError(f"no command {name!r}{hint}; see nodwyn --help")
    return import_module(f"nodwyn.cli.commands.{name}")


def parser_for(name: str) -> argparse.ArgumentParser:
    module = module_of(name)
    parser = argparse.ArgumentParser(prog=f"nodwyn {name}", description=COMMANDS[name])
    module.configure(parser)
    return parser


def _prepare_streams() -> None:
    # Python leaves None for one that was closed. In this order, each gets its usual descriptor.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _dispatch(argv: list[str]) -> int:
    first = argv[0] if argv else "-"
    is_task = len(first.split()) > 1  # one word is more likely a mistyped command
    if is_task or (first.startswith("-") and first not in ("-h", "--help", "--version")):
        argv = ["chat", *argv]
    name, *rest = argv
    if name in ("-h", "--help", "help"):
        print(parser_for(rest[0]).format_help() if rest else _overview(), end="")
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(f"nodwyn {version('nodwyn')}")
        return 0
    gc.disable()  # all that a command's modules make is kept, so no collection need ever walk it
    args = parser_for(name).parse_args(rest)
    gc.freeze()
    gc.enable()
    try:
        os.getcwd()  # noqa: PTH109
    except FileNotFoundError:
        raise UsageError("the current folder has been removed; cd to one that exists") from None
    result = module_of(name).main(args)
    if isinstance(result, CoroutineType):
        import trio

        async def finish() -> int:
            return int(await result)

        return trio.run(finish)
    return int(result)


def _overview() -> str:
    groups = "\n".join(
        f"{title}:\n" + "".join(f"  {name:<13}{summary}\n" for name, summary in group.items())
        for title, group in GROUPS.items()
    )
    return (
        "usage: nodwyn [COMMAND] [OPTIONS]\n"
        '       nodwyn ["FIRST MESSAGE"] [OPTIONS]\n\n'
        "A coding agent whose loop is your own Scheme program.\n\n"
        f"{groups}\n"
        "nodwyn COMMAND --help lists a command's options.\n"
        "nodwyn --version prints the version.\n"
    )
