"""Turn config.toml into a Config. Only the user's own file is ever read: no project has a say."""

import os
import re
import shlex
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import structs

from nodwyn.config.files import Watched
from nodwyn.config.paths import Paths
from nodwyn.config.schema import (
    CONTROL,
    ApprovalRules,
    Config,
    Limits,
    McpServer,
    Model,
    Sandbox,
    Server,
)
from nodwyn.config.tables import (
    KEY_CLASS,
    TABLE,
    TEXT,
    FieldError,
    Rule,
    checked,
    list_of,
    matching,
    parse_toml,
)
from nodwyn.config.urls import split_host, split_url
from nodwyn.errors import ConfigError, UsageError
from nodwyn.protocol_table import PROTOCOLS
from nodwyn.text import did_you_mean

MAX_NUMBER = 2**53  # JSON holds every whole number below it exactly
MIN_CONTEXT = 256


def base_url(url: str) -> str:
    """A server's address, spelled one way, so that two entries for it compare equal."""
    origin, target = split_url(url)
    if "?" in url or "#" in url or " " in url.strip():
        raise UsageError("a server's address has no ?query, #fragment or space")
    # Servers announce that they listen on every address. They are reached on this computer.
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(origin.host, origin.host)
    return f"{structs.replace(origin, host=host)}{target}".rstrip("/")


def _origin(url: str) -> str:
    origin, target = split_url(url if "://" in url else f"https://{url}")
    if target != "/":
        raise UsageError(f"an origin has no path; write {origin}")
    return str(origin)


def _folder(path: str) -> str:
    expanded = os.path.expanduser(path)  # noqa: PTH111 - pathlib raises for an unknown user
    if not expanded.startswith("/") or "\0" in expanded:
        raise UsageError("a folder must start with / or ~/")
    return expanded


def _host(text: str) -> tuple[str, int | None]:
    if "://" in text:
        raise UsageError(f"write a host without its scheme or path: {split_url(text)[0].authority}")
    host, port = split_host(text.removeprefix("*."))
    return (f"*.{host}" if text.startswith("*.") else host), port


def _file_glob(glob: str) -> str:
    return _folder(glob) if glob.startswith("~") else os.path.normpath(glob)


@lru_cache(maxsize=1024)
def command_rule(rule: str) -> str:
    """One that could never match is refused: a deny rule must not fail in silence."""
    try:
        words = shlex.split(rule)
    except ValueError:
        raise UsageError("a rule has a quote that is not closed") from None
    if not rule.isprintable():
        raise UsageError("a rule has a line break, a tab or a no-break space; type it again")
    if not words or re.search(r"[;&|<>()`$]|:\*$", rule):
        raise UsageError(
            'a rule is the first words of one command, such as "git push", '
            "without ; & | < > ( ) $ or a closing :*"
        )
    return rule


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < MAX_NUMBER


def _whole(least: int) -> Rule:
    return Rule(
        f"a whole number, {least} or more, without quotes",
        lambda value: type(value) is int and least <= value < MAX_NUMBER,
        in_a_form=f"a whole number, {least} or more",
    )


AMOUNT = Rule(
    "a number, 0 or more, without quotes",
    lambda v: _is_number(v) and v >= 0,
    in_a_form="a number, 0 or more",
)
SECONDS = Rule("a number of seconds, above 0", lambda v: _is_number(v) and v > 0)
SWITCH = Rule("true or false, without quotes", lambda value: isinstance(value, bool))
URL = Rule('an address such as "https://openrouter.ai/api/v1"', TEXT.accepts, base_url)
LABEL = matching(r"[a-z0-9][a-z0-9_-]*", 'a lower-case word such as "high"')
FOLDERS = list_of(Rule("", TEXT.accepts, _folder), 'a list of folders, such as ["~/data"]')
COMMANDS = list_of(Rule("", TEXT.accepts, command_rule), 'a list such as ["git status"]')
_WORDS = "words of lower-case letters, digits, _ and -"
DURATION = matching(r"-?(\d+(\.\d+)?(ms|s|m|h))+", "")
_PROVIDERS = ", ".join(f'"{name}" ({row.title})' for name, row in PROTOCOLS.items())

SERVER_RULES = {
    "provider": matching("|".join(PROTOCOLS), f"one of {_PROVIDERS}"),
    "url": URL,
    "credential": KEY_CLASS,
}
MODEL_RULES = {
    "same_as": TEXT,
    "server": TEXT,
    **SERVER_RULES,
    "model": matching(r"\S(.*\S)?", "the model's id on its server, in quotes"),
    "num_ctx": _whole(MIN_CONTEXT),
    "labels": list_of(
        LABEL, 'a list of words of a-z, 0-9, _ and -, as in ["code"]', unique=True, in_a_form=_WORDS
    ),
    "efforts": list_of(
        LABEL, 'a list of lower-case words, as in ["low", "high"]', unique=True, in_a_form=_WORDS
    ),
    "effort": LABEL,
    "description": TEXT,
    "vision": SWITCH,
    "max_output": _whole(1),
    "high_water": _whole(MIN_CONTEXT),
    "temperature": AMOUNT,
    "seed": Rule("a whole number", lambda value: type(value) is int and _is_number(value)),
    "keep_alive": Rule(
        'seconds without quotes, or a duration such as "10m"',
        lambda value: _is_number(value) or DURATION.accepts(value),
    ),
    "stream": SWITCH,
    "price_input": AMOUNT,
    "price_cached_input": AMOUNT,
    "price_cache_write": AMOUNT,
    "price_output": AMOUNT,
}
WHICH_MODEL = ("server", *SERVER_RULES, "model")  # the keys that say which model, and where
LIMIT_RULES = {
    "tool_calls": _whole(0),
    "requests": _whole(0),
    "tokens": _whole(0),
    "cost": AMOUNT,
    "wall": SECONDS,
}
APPROVAL_RULES = {
    "mode": matching("auto|ask|plan", '"auto", "ask" or "plan"'),
    "allow": COMMANDS,
    "ask": COMMANDS,
    "deny": COMMANDS,
}
SANDBOX_RULES = {
    "read": FOLDERS,
    "write": FOLDERS,
    "network": SWITCH,
    "hosts": list_of(Rule("", TEXT.accepts, _host), 'a list such as ["pypi.org", "localhost:80"]'),
    "secrets": list_of(Rule("", TEXT.accepts, _file_glob), 'a list of files, such as [".env"]'),
    "env": list_of(matching(r"[\w*]+", ""), 'a list of names, such as ["DB_PASSWORD"]'),
}
EGRESS_RULES = {
    "allow": list_of(Rule("", TEXT.accepts, _origin), 'a list such as ["https://example.com"]')
}
MCP_RULES = {
    "command": matching(r"[^\0]+", "a program's name or path, with its arguments in args"),
    "args": list_of(TEXT, "a list of texts in quotes"),
    "env": Rule(
        'a table of texts, as in { NAME = "value" }',
        lambda value: isinstance(value, dict) and all(map(TEXT.accepts, value.values())),
    ),
    "url": Rule(URL.expected, TEXT.accepts, lambda url: "{}{}".format(*split_url(url))),
    "credential": KEY_CLASS,
    "timeout": SECONDS,
    "tools": list_of(TEXT, 'a list of names of its tools, such as ["query", "list_*"]'),
}
TOP_RULES = dict.fromkeys(
    ("control", "models", "servers", "limits", "approvals", "sandbox", "egress", "mcp"), TABLE
)


class LiveConfig(Watched[Config]):
    def __init__(self, paths: Paths) -> None:
        super().__init__(paths.config_file, parse_config)


def parse_config(text: str, file: Path | str) -> Config:
    document = parse_toml(text, file)
    for key, value in document.items():
        if key in MODEL_RULES and not isinstance(value, dict):
            raise ConfigError(f"{file}: {key} is outside any table; put it below [control]")
    checked(document, TOP_RULES, str(file))

    def section(name: str, rules: dict[str, Rule]) -> dict[str, Any]:
        return checked(document.get(name, {}), rules, f"{file}: [{name}]")

    servers = {
        name: Server(name, **checked(table, SERVER_RULES, where, ("provider", "url")))
        for name, table, where in _named_tables(document, "servers", file)
    }
    tables = _named_tables(document, "models", file)
    if CONTROL in document.get("models", {}):
        message = f"{file}: [models.control] takes the default model's name; rename it"
        raise FieldError(message, "name", "cannot be control, which stands for the default model")
    if CONTROL in document:
        tables.append((CONTROL, document[CONTROL], f"{file}: [control]"))
    named = document.get("models", {})
    own = [
        _model(name, expanded(table, named, where), where, servers) for name, table, where in tables
    ]
    models = {model.name: _inherit(model, own, file) for model in own}
    return Config(
        control=models.pop(CONTROL, None),
        models=models,
        servers=servers,
        limits=Limits(**section("limits", LIMIT_RULES)),
        approvals=ApprovalRules(**section("approvals", APPROVAL_RULES)),
        sandbox=Sandbox(**section("sandbox", SANDBOX_RULES)),
        egress_allow=section("egress", EGRESS_RULES).get("allow", ()),
        mcp={entry[0]: _mcp_server(*entry) for entry in _named_tables(document, "mcp", file)},
        file=str(file),
    )


def _named_tables(
    document: dict[str, Any], group: str, file: Path | str
) -> list[tuple[str, object, str]]:
    """Each [group.NAME]: its name, its table, and the words that place an error in it."""
    found: list[tuple[str, object, str]] = []
    for name, table in document.get(group, {}).items():
        where = f"{file}: [{group}.{name}]"
        if not isinstance(table, dict):
            raise ConfigError(f"{file}: [{group}] needs a name, as in [{group}.NAME], above {name}")
        if not re.fullmatch(r"\w[\w.:+@-]{0,63}", name):
            form = "up to 64 letters, digits and _ . : + @ -"
            raise FieldError(
                f"{where} needs a name of {form}", "name", f"must be one word, of {form}"
            )
        if inner := [key for key, v in table.items() if isinstance(v, dict) and key != "env"]:
            quoted = f'[{group}."{name}.{inner[0]}"]'
            raise ConfigError(f"{where} holds a table; a name with a dot needs quotes: {quoted}")
        found.append((name, table, where))
    return found


def expanded(table: Any, named: dict[str, Any], where: str) -> Any:
    """A model's table, with what it takes from the [models.NAME] that its `same_as` names."""
    merged, seen = table, list[str]()
    while isinstance(table, dict) and isinstance(name := table.get("same_as"), str):
        if own := [key for key in WHICH_MODEL if key in table]:
            raise ConfigError(f"{where} has same_as and also sets {own[0]}; remove one")
        if name in seen:
            raise ConfigError(f"{where} same_as goes round in a circle: {', '.join(seen)}")
        if name not in named:
            hint = did_you_mean(name, named) or "; add that table"
            raise ConfigError(f"{where} same_as names no [models.{name}]{hint}")
        seen.append(name)
        table = named[name]
        merged = table | merged
    return merged


def _model(name: str, table: object, where: str, servers: dict[str, Server]) -> Model:
    fields = checked(table, MODEL_RULES, where, ("model",))
    if "server" in fields:
        if repeated := [key for key in SERVER_RULES if key in fields]:
            raise ConfigError(f"{where} names a server and also sets {repeated[0]}; remove one")
        if not (server := servers.get(fields["server"])):
            hint = did_you_mean(fields["server"], servers) or "; add that table"
            raise ConfigError(f"{where} names a server with no [servers.{fields['server']}]{hint}")
        fields |= {key: getattr(server, key) for key in SERVER_RULES}
    elif missing := [key for key in ("provider", "url") if key not in fields]:
        raise ConfigError(f'{where} lacks {" and ".join(missing)}; set that, or server = "NAME"')
    model = Model(name=name, **fields)
    if model.num_ctx and model.max_output and model.max_output >= model.num_ctx:
        message = f"{where} max_output must be below num_ctx, to leave room for the prompt"
        raise FieldError(message, "max_output", "must be below the context's size")
    return model


def _inherit(model: Model, entries: list[Model], file: Path | str) -> Model:
    """A model without labels or efforts goes by those of another entry for the same model."""
    same = [model, *(entry for entry in entries if entry.identity == model.identity)]
    labels = next((entry.labels for entry in same if entry.labels), ())
    efforts = next((entry.efforts for entry in same if entry.efforts), ())
    if model.effort and efforts and model.effort not in efforts:
        table = CONTROL if model.name == CONTROL else f"models.{model.name}"
        problem = f"must be one of {', '.join(efforts)}"
        raise FieldError(f"{file}: [{table}] effort {problem}", "effort", problem)
    return structs.replace(model, labels=labels, efforts=efforts)


def _mcp_server(name: str, table: object, where: str) -> McpServer:
    server = McpServer(name, **checked(table, MCP_RULES, where))
    if bool(server.command) == bool(server.url):
        raise ConfigError(f"{where} needs either command or url")
    if server.command and server.credential:
        raise ConfigError(f"{where} credential goes with url: a key is never given to a program")
    if server.url and (server.args or server.env):
        raise ConfigError(f"{where} args and env go with command, not with url")
    return server
