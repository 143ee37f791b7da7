"""Write models and servers into config.toml. The loader checks each result before it is saved."""

import re
from collections.abc import Callable, Mapping
from itertools import chain, count
from typing import Any

from nodwyn.config.files import read_settings
from nodwyn.config.layout import rewrite, with_fields, without_table
from nodwyn.config.load import MODEL_RULES, SERVER_RULES, parse_config
from nodwyn.config.paths import Paths
from nodwyn.config.presets import hosted_at
from nodwyn.config.schema import CONTROL, Config, Server
from nodwyn.config.tables import checked, parse_toml
from nodwyn.config.urls import origin_of
from nodwyn.errors import Refused, UsageError

# [control] goes by its entry's. A copy would grow stale, and win.
NEVER_COPIED = ("labels", "efforts")


def write_control(
    paths: Paths,
    *,
    server: str | None = None,
    provider: str | None = None,
    url: str | None = None,
    model: str | None = None,
    name: str | None = None,
    credential: str | None = None,
    **fields: Any,
) -> str | None:
    """Choose the default model, and give the name of its server.

    The model is an entry's `name`, or a `model` id on a `server` or at a `provider` and `url`.
    With none of these, only `fields` change. `credential` becomes the server's.
    """
    if sum(map(bool, (name, server, url or provider))) > 1 or (name and model):
        raise UsageError("choose a model by its name, or by its id on a server or at an address")

    def change(text: str) -> str:
        nonlocal server
        config = parse_config(text, paths.config_file)
        document = parse_toml(text, paths.config_file)
        table = document.get(CONTROL, {})
        if url or provider:
            host = _server_at(config, provider, url)
            server = host.name
            if server not in config.servers:
                address = {key: getattr(host, key) for key in SERVER_RULES}
                text = with_fields(text, ("servers", server), address)
                config = parse_config(text, paths.config_file)
        if name and name != CONTROL:
            config.model(name)
            table = _copy_of(document["models"][name])
        elif server:
            if not model:
                raise UsageError(f"say which model on {server} to use")
            table = _settings_for(config, document, server, model)
        elif model and model != table.get("model"):
            table = {k: table[k] for k in ("server", *SERVER_RULES) if k in table}
            table["model"] = model
        server = table.get("server")
        if credential and server:
            text = with_fields(text, ("servers", server), {"credential": credential})
        elif credential:
            table["credential"] = credential
        return with_fields(text, (CONTROL,), dict.fromkeys(MODEL_RULES) | table | fields)

    _edit(paths, change)
    return server


def server_at(paths: Paths, provider: str, url: str) -> Server:
    """The server that the file has at this address, or the one that `write_control` would add."""
    config = parse_config(read_settings(paths.config_file), paths.config_file)
    return _server_at(config, provider, url)


def write_model(paths: Paths, name: str, fields: Mapping[str, Any]) -> None:
    """Add or edit [models.NAME]. Naming a server replaces an address of its own, and vice versa."""
    replaced: dict[str, Any] = {}
    if fields.get("server"):
        replaced = dict.fromkeys(SERVER_RULES)
    elif fields.get("url"):
        replaced = {"server": None}

    def change(text: str) -> str:
        document = parse_toml(text, paths.config_file)
        edited = with_fields(text, ("models", name), {**replaced, **fields})
        models = document.get("models")
        entry, control = isinstance(models, dict) and models.get(name), document.get(CONTROL)
        # A default that was chosen by name is a copy of its entry, and must not grow stale.
        if isinstance(entry, dict) and isinstance(control, dict) and _is_copy(control, entry):
            return with_fields(edited, (CONTROL,), _copy_of({**replaced, **fields}))
        return edited

    _edit(paths, change)


def fill_in(paths: Paths, name: str, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Write, and give, the `defaults` that a model's table lacks. Prices go in only as a set."""
    missing: dict[str, Any] = {}

    def change(text: str) -> str:
        model = parse_config(text, paths.config_file).model(name)
        is_priced = model.price_input is not None or model.price_output is not None
        for key, value in defaults.items():
            if getattr(model, key) is None and not (is_priced and key.startswith("price_")):
                missing[key] = value
        return with_fields(text, (CONTROL,) if name == CONTROL else ("models", name), missing)

    _edit(paths, change)
    return missing


def remove_model(paths: Paths, name: str) -> None:
    def change(text: str) -> str:
        if name == CONTROL:
            raise Refused("the default model is not removed; choose another in its place")
        parse_config(text, paths.config_file).model(name)
        return without_table(text, ("models", name))

    _edit(paths, change)


def write_server(paths: Paths, name: str, fields: Mapping[str, Any]) -> None:
    _edit(paths, lambda text: with_fields(text, ("servers", name), fields))


def remove_server(paths: Paths, name: str) -> None:
    def change(text: str) -> str:
        config = parse_config(text, paths.config_file)
        config.server(name)
        if users := [entry.name for entry in config.entries if entry.server == name]:
            raise Refused(f"{name} is the server of {', '.join(users)}; move or remove those first")
        return without_table(text, ("servers", name))

    _edit(paths, change)


def unused_name(wanted: str, is_taken: Callable[[str], bool]) -> str:
    names = chain([wanted], (f"{wanted}-{number}" for number in count(2)))
    return next(name for name in names if not is_taken(name))


def _edit(paths: Paths, change: Callable[[str], str]) -> None:
    rewrite(paths.config_file, change, parse_config)


def _server_at(config: Config, provider: str | None, url: str | None) -> Server:
    given = {key: value for key, value in (("provider", provider), ("url", url)) if value}
    fields = checked(given, SERVER_RULES, "the server's", ("provider", "url"))
    address = fields["provider"], fields["url"]
    for server in config.servers.values():
        if (server.provider, server.url) == address:
            return server
    origin, preset = origin_of(fields["url"]), hosted_at(fields["url"])
    if preset:  # one key serves all of its protocols
        keys = [key for url, key in config.destinations if origin_of(url) == origin]
    else:
        keys = [entry.credential for entry in config.entries if entry.identity[:2] == address]
    name = unused_name(
        preset.name if preset else _name_for(origin.host), config.servers.__contains__
    )
    return Server(name, *address, next(filter(None, keys), None))


def _name_for(host: str) -> str:
    """api.groq.com gives groq; 10.0.0.5 gives 10-0-0-5."""
    labels = host.rstrip(".").split(".")
    if len(labels) > 1 and not labels[-1].isdigit():
        labels = [label for label in labels[:-1] if label not in ("api", "www")] or labels
    return re.sub("[^a-z0-9]+", "-", "-".join(labels)).strip("-")[:40] or "server"


def _settings_for(
    config: Config, document: dict[str, Any], server: str, model: str
) -> dict[str, Any]:
    """A context length or a price belongs to one model, and does not pass to the next."""
    identity = config.model_on(server, model).identity
    table: dict[str, Any] = {}
    if same := next((entry for entry in config.entries if entry.identity == identity), None):
        is_control = same.name == CONTROL
        table = document[CONTROL] if is_control else _copy_of(document["models"][same.name])
    own = {key: value for key, value in table.items() if key not in SERVER_RULES}
    return own | {"server": server, "model": model}


def _is_copy(control: dict[str, Any], entry: dict[str, Any]) -> bool:
    """The effort is chosen along with the default, so it may differ."""
    return _copy_of(control) | {"effort": None} == _copy_of(entry) | {"effort": None}


def _copy_of(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in NEVER_COPIED}
