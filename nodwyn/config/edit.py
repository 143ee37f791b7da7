"""Write models and servers into config.toml. The loader checks each result before it is saved."""

import re
from collections.abc import Callable, Mapping
from itertools import chain, count
from typing import Any

from nodwyn.config.files import read_settings
from nodwyn.config.layout import Place, renamed, rewrite, with_fields, without_table
from nodwyn.config.load import MODEL_RULES, SERVER_RULES, WHICH_MODEL, parse_config
from nodwyn.config.paths import Paths
from nodwyn.config.presets import hosted_at
from nodwyn.config.schema import CONTROL, Config, Model, Server
from nodwyn.config.tables import checked, parse_toml
from nodwyn.config.urls import origin_of
from nodwyn.errors import Refused, UsageError

# A default that has no other keys than these has nothing of its own to keep.
_ONLY_A_CHOICE = {*WHICH_MODEL, "same_as", "effort"}


def write_control(
    paths: Paths,
    /,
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
    With none of these, only `fields` change. `credential` becomes the server's. The settings of
    the default that it replaces are kept, as a [models.NAME].
    """
    if sum(map(bool, (name, server, url or provider))) > 1 or (name and model):
        raise UsageError("choose a model by its name, or by its id on a server or at an address")

    def change(text: str) -> str:
        nonlocal server
        config = parse_config(text, paths.config_file)
        if url or provider:
            host = _server_at(config, provider, url)
            server = host.name
            if server not in config.servers:
                address = {key: getattr(host, key) for key in SERVER_RULES}
                text = with_fields(text, ("servers", server), address)
                config = parse_config(text, paths.config_file)
        if server and not model:
            raise UsageError(f"say which model on {server} to use")
        chosen, is_another = _chosen(config, name, server, model)
        if is_another:
            text = _with_default_set_aside(text, config)
            chosen = dict.fromkeys(MODEL_RULES) | chosen
        text = with_fields(text, (CONTROL,), chosen | fields)
        config = parse_config(text, paths.config_file)
        server = config.model(CONTROL).server
        if credential:
            place = ("servers", server) if server else _place(_source(config, CONTROL).name)
            text = with_fields(text, place, {"credential": credential})
        return text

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
    _edit(paths, lambda text: with_fields(text, ("models", name), {**replaced, **fields}))


def fill_in(paths: Paths, name: str, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Write, and give, the `defaults` that a model's table lacks. Prices go in only as a set."""
    missing: dict[str, Any] = {}

    def change(text: str) -> str:
        config = parse_config(text, paths.config_file)
        model = config.model(name)
        is_priced = model.price_input is not None or model.price_output is not None
        for key, value in defaults.items():
            if getattr(model, key) is None and not (is_priced and key.startswith("price_")):
                missing[key] = value
        return with_fields(text, _place(_source(config, name).name), missing)

    _edit(paths, change)
    return missing


def remove_model(paths: Paths, name: str) -> None:
    def change(text: str) -> str:
        if name == CONTROL:
            raise Refused("the default model is not removed; choose another in its place")
        config = parse_config(text, paths.config_file)
        config.model(name)
        document = parse_toml(text, paths.config_file)
        for entry in config.entries:
            if entry.same_as == name:  # it takes over what it went by
                own = document[CONTROL] if entry.name == CONTROL else document["models"][entry.name]
                taken = {key: v for key, v in document["models"][name].items() if key not in own}
                taken["same_as"] = document["models"][name].get("same_as")
                text = with_fields(text, _place(entry.name), taken)
        return without_table(text, ("models", name))

    _edit(paths, change)


def write_server(paths: Paths, name: str, fields: Mapping[str, Any]) -> None:
    _edit(paths, lambda text: with_fields(text, ("servers", name), fields))


def remove_server(paths: Paths, name: str) -> None:
    def change(text: str) -> str:
        config = parse_config(text, paths.config_file)
        config.server(name)
        if users := [entry.name for entry in config.entries if entry.server == name]:
            listed = ", ".join("the default model" if user == CONTROL else user for user in users)
            raise Refused(f"this is the server of {listed}; move that to another server first")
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


def _place(name: str) -> Place:
    return (CONTROL,) if name == CONTROL else ("models", name)


def _source(config: Config, name: str) -> Model:
    """The entry that says which model this one is."""
    model = config.model(name)
    return _source(config, model.same_as) if model.same_as else model


def _chosen(
    config: Config, name: str | None, server: str | None, model: str | None
) -> tuple[dict[str, Any], bool]:
    """The fields that make [control] this model, and whether its present ones no longer apply."""
    old = config.control
    if name and name != CONTROL:
        return {"same_as": config.model(name).name}, not (old and old.same_as == name)
    if not model:
        return {}, False
    if server := server or (old.server if old else None):
        fields, identity = {"server": server}, config.model_on(server, model).identity
    elif old:
        fields = {key: getattr(old, key) for key in SERVER_RULES}
        identity = old.provider, old.url, model
    else:
        raise UsageError(f"say which server has {model}")
    fields["model"] = model
    if old and old.identity == identity:
        return ({} if old.same_as else dict.fromkeys(WHICH_MODEL) | fields), False
    same = (
        e for e in config.models.values() if e.identity == identity and e.server in (server, None)
    )
    entry = next(same, None)
    return {"same_as": entry.name} if entry else fields, True


def _with_default_set_aside(text: str, config: Config) -> str:
    """A size or a price belongs to one model. It does not pass to the next, and is not lost."""
    document = parse_toml(text, config.file)
    table = document.get(CONTROL, {})
    if config.control is None or table.keys() <= _ONLY_A_CHOICE:
        return text
    wanted = re.sub(r"\W+", "-", config.control.model.rpartition("/")[2]).strip("-")[:56] or "model"
    name = unused_name(wanted, lambda name: name in config.models or name == CONTROL)
    return renamed(text, CONTROL, ("models", name)) or with_fields(text, ("models", name), table)
