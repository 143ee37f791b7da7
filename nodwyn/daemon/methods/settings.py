"""Methods that read and edit the user's config. A key goes in, and never comes out."""

from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import trio
from msgspec import UNSET, Struct, UnsetType, structs

from nodwyn.config import edit
from nodwyn.config.files import read_settings
from nodwyn.config.layout import with_fields
from nodwyn.config.load import MODEL_RULES, expanded, parse_config
from nodwyn.config.paths import Paths
from nodwyn.config.presets import ANY_SERVER, HOSTED, OLLAMA, Preset, ollama_address
from nodwyn.config.schema import CONTROL, Config, Model, Server
from nodwyn.config.tables import checked, parse_toml
from nodwyn.config.urls import origin_of
from nodwyn.daemon.connection import Connection
from nodwyn.daemon.table import Params, method
from nodwyn.egress import keys
from nodwyn.egress.keychain import variable_for
from nodwyn.egress.origin import host_of
from nodwyn.egress.vault import from_environment
from nodwyn.errors import ConfigError, Refused, UsageError
from nodwyn.models.presets import as_ollama, model_defaults
from nodwyn.protocol_table import PROTOCOLS

_IS_OLLAMA = "This server is Ollama, so its own protocol is used: the other cuts long prompts."


class ServerFields(Params, kw_only=True):
    provider: str | UnsetType | None = UNSET
    url: str | UnsetType | None = UNSET
    credential: str | UnsetType | None = UNSET

    def given(self) -> dict[str, Any]:
        """What goes in the table. None stands for a field to remove."""
        fields = structs.asdict(self).items()
        return {key: value for key, value in fields if value is not UNSET and key in MODEL_RULES}


class ModelFields(ServerFields, kw_only=True):
    same_as: str | UnsetType | None = UNSET
    server: str | UnsetType | None = UNSET
    model: str | UnsetType | None = UNSET
    num_ctx: int | UnsetType | None = UNSET
    labels: list[str] | UnsetType | None = UNSET
    efforts: list[str] | UnsetType | None = UNSET
    effort: str | UnsetType | None = UNSET
    description: str | UnsetType | None = UNSET
    vision: bool | UnsetType | None = UNSET
    max_output: int | UnsetType | None = UNSET
    high_water: int | UnsetType | None = UNSET
    temperature: float | UnsetType | None = UNSET
    seed: int | UnsetType | None = UNSET
    keep_alive: int | float | str | UnsetType | None = UNSET
    stream: bool | UnsetType | None = UNSET
    price_input: float | UnsetType | None = UNSET
    price_cached_input: float | UnsetType | None = UNSET
    price_cache_write: float | UnsetType | None = UNSET
    price_output: float | UnsetType | None = UNSET


class ServerState(Struct):
    provider: str
    url: str
    credential: str | None
    has_key: bool
    bound: bool


class Settings(Struct):
    file: str
    error: str | None = None
    control: ModelFields | None = None
    models: dict[str, ModelFields] = {}
    servers: dict[str, ServerState] = {}


class Saved(Struct):
    settings: Settings
    server: str | None = None
    notice: str | None = None


@method("settings.read", slow=True)
async def read(caller: Connection, params: Params) -> Settings:
    """The model tables as the file has them now, with what `same_as` brings, and each server
    with the state of its key. If the file is broken, `error` says where."""
    return _settings(caller.hub.paths)


class Presets(Struct):
    services: list[Preset]
    protocols: dict[str, str]
    usual: str


@method("settings.presets")
async def presets(caller: Connection, params: Params) -> Presets:
    """The services that set-up offers by name, the title of each `provider`, and the `usual` one
    for any other server."""
    ollama = OLLAMA
    with suppress(UsageError):
        ollama = structs.replace(OLLAMA, url=ollama_address())
    titles = {name: row.title for name, row in PROTOCOLS.items()}
    return Presets([ollama, *HOSTED.values()], titles, ANY_SERVER)


class ControlWrite(ModelFields):
    fill: bool = False
    name: str | None = None
    key: str | None = None


@method("settings.control.write", slow=True)
async def write_control(caller: Connection, params: ControlWrite) -> Saved:
    """Set the default model: an entry's `name`, or a `model` on a `server`, or a `model` at a
    `provider` and `url`. An address means the server that the file has there, or a new one named
    after its host. A `key` goes to the keychain, bound to that host, as the server's credential.
    `fill` adds the size and the prices that the table lacks, where they can be found. The
    old default's own settings are kept as a `[models.NAME]`, which `notice` names."""
    paths, fields = caller.hub.paths, params.given()
    async with caller.hub.editing:
        named = set(caller.hub.services.config().models)
        if params.key:
            server = _server_of_control(paths, caller.hub.services.config(), params)
            server = _for_a_new_key(paths, server)
            fields["credential"] = await keys.save_server_key(paths, server, params.key)
        name = await trio.to_thread.run_sync(
            partial(edit.write_control, paths, name=params.name, **fields)
        )
        control = caller.hub.services.config().model(CONTROL)
        notice = _key_notice(paths, control, given=bool(params.key))
        for kept in caller.hub.services.config().models.keys() - named:
            notice = f"{notice or ''} The old default is kept as the model {kept}.".lstrip()
    if params.fill:
        await _fill_in(caller, CONTROL)
    return Saved(_settings(paths), name, notice)


class ModelWrite(ModelFields):
    name: str
    new: bool = False
    fill: bool = False


@method("settings.model.write", slow=True)
async def write_model(caller: Connection, params: ModelWrite) -> Saved:
    """Add or edit `[models.NAME]`. A field that is absent stays, and one that is null goes.
    `fill` adds the size and the prices that the table lacks, where they can be found. With
    `new`, a name that is taken is refused."""
    if params.new:
        _check_unused(params.name, "model", caller.hub.services.config().models)
    await _edit(caller, partial(edit.write_model, name=params.name, fields=params.given()))
    if params.fill:
        await _fill_in(caller, params.name)
    return Saved(_settings(caller.hub.paths))


class Named(Params):
    name: str


@method("settings.model.remove", slow=True)
async def remove_model(caller: Connection, params: Named) -> Saved:
    """Remove `[models.NAME]`. A session that was left on it will ask for another when resumed."""
    return await _edit(caller, partial(edit.remove_model, name=params.name))


class ServerWrite(ServerFields):
    name: str
    new: bool = False
    key: str | None = None
    hold_key: bool = False
    detect: bool = False


@method("settings.server.write", slow=True)
async def write_server(caller: Connection, params: ServerWrite) -> Saved:
    """Add or edit `[servers.NAME]`. A `key` goes to the keychain, bound to the server's host.
    A key never follows its server to another host: `notice` says so, and it must be given again.
    With `new`, a name that is taken is refused, and a key of that name which is already bound to
    the host becomes its credential. With `hold_key`, a key that no keychain will take is held
    until the daemon ends. With `detect`, a server that proves to be Ollama is saved as that."""
    paths, fields, held = caller.hub.paths, params.given(), None
    async with caller.hub.editing:
        if params.new:
            _check_unused(params.name, "server", caller.hub.services.config().servers)
        if params.new and not params.key and "credential" not in fields:
            server = _server_to_be(paths, params.name, fields)
            if not keys.why_unbound(paths, params.name, server):
                fields["credential"] = params.name
        if params.key:
            server = _for_a_new_key(paths, _server_to_be(paths, params.name, fields))
            try:
                fields["credential"] = await keys.save_server_key(paths, server, params.key)
            except Refused as error:
                if error.kind != "key" or not params.hold_key:
                    raise
                fields["credential"] = keys.class_for(paths, server)
                held = keys.hold_key(paths, fields["credential"], server, params.key)
        await trio.to_thread.run_sync(edit.write_server, paths, params.name, fields)
        server = caller.hub.services.config().server(params.name)
        notice = held or _key_notice(paths, server, given=bool(params.key))
    if params.detect and (found := await as_ollama(caller.hub.services.catalog, server)):
        native = {"provider": found.provider, "url": found.url}
        await _edit(caller, partial(edit.write_server, name=params.name, fields=native))
        notice = f"{_IS_OLLAMA} {notice or ''}".rstrip()
    return Saved(_settings(paths), params.name, notice)


@method("settings.server.remove", slow=True)
async def remove_server(caller: Connection, params: Named) -> Saved:
    """Remove `[servers.NAME]`, unless a model is on it. Its key stays in the keychain."""
    credential = caller.hub.services.config().server(params.name).credential
    saved = await _edit(caller, partial(edit.remove_server, name=params.name))
    in_use = {name for _, name in caller.hub.services.config().destinations}
    if credential and credential not in in_use and credential in keys.stored(caller.hub.paths):
        saved.notice = f"Its key is still stored; `nodwyn keys remove {credential}` deletes it."
    return saved


def _check_unused(name: str, what: str, taken: Container[str]) -> None:
    if name in taken:
        raise UsageError(f"there is already a {what} named {name}; choose another name")


async def _edit(caller: Connection, change: Callable[[Paths], None]) -> Saved:
    async with caller.hub.editing:
        await trio.to_thread.run_sync(change, caller.hub.paths)
        return Saved(_settings(caller.hub.paths))


async def _fill_in(caller: Connection, name: str) -> None:
    services = caller.hub.services
    model = services.config().model(name)
    server = _server_of(model)
    defaults = await model_defaults(
        server, model.model, (await services.catalog.offered(server)).models
    )

    def fill_in(paths: Paths) -> None:
        if services.config().model(name).identity == model.identity:  # the server took a while
            edit.fill_in(paths, name, defaults)

    await _edit(caller, fill_in)


def _server_of(model: Model) -> Server:
    return Server(model.server or model.name, model.provider, model.url, model.credential)


def _settings(paths: Paths) -> Settings:
    file = paths.config_file
    try:
        text = read_settings(file)
        servers = parse_config(text, file).servers
        tables = parse_toml(text, file)
        named = tables.get("models", {})
        models = {name: expanded(table, named, name) for name, table in named.items()}
        return Settings(
            file=str(file),
            control=msgspec.convert(
                expanded(tables.get(CONTROL), named, CONTROL), ModelFields | None
            ),
            models=msgspec.convert(models, dict[str, ModelFields]),
            servers={name: _state_of(paths, server) for name, server in servers.items()},
        )
    except ConfigError as error:
        return Settings(str(file), str(error))


def _state_of(paths: Paths, server: Server) -> ServerState:
    credential = server.credential
    has_key = bool(credential and keys.has_key(paths, credential))
    bound = bool(credential and not keys.why_unbound(paths, credential, server))
    return ServerState(server.provider, server.url, credential, has_key, bound)


def _server_to_be(paths: Paths, name: str, fields: dict[str, Any]) -> Server:
    """Checks the whole edit, so that no key is replaced for one that would be refused."""
    file, text = paths.config_file, read_settings(paths.config_file)
    return parse_config(with_fields(text, ("servers", name), fields), file).server(name)


def _for_a_new_key(paths: Paths, server: Server) -> Server:
    """Without its key's class, if that is bound only to other hosts."""
    origin = origin_of(server.url)
    bindings = [each for each in keys.read_bindings(paths) if each.credential == server.credential]
    if bindings and not any(each.covers(origin) for each in bindings):
        server = structs.replace(server, credential=None)  # or they would be sent this key
    return server


def _server_of_control(paths: Paths, config: Config, params: ControlWrite) -> Server:
    """Where a key that comes with this choice is to go."""
    fields = {key: value for key, value in params.given().items() if value is not None}
    on_a_server = not fields.keys().isdisjoint(("server", "provider", "url"))
    checked(fields, MODEL_RULES, "the default model's", required=("model",) * on_a_server)
    if sum(map(bool, (params.name, fields.get("server"), fields.get("url")))) > 1:
        raise UsageError("give a name, a server or an address, but only one of them")
    if "server" in fields:
        server = config.server(fields["server"])
    elif on_a_server:
        server = edit.server_at(paths, fields.get("provider", ""), fields.get("url", ""))
    else:
        server = _server_of(config.model(params.name or CONTROL))
    return structs.replace(server, credential=fields.get("credential", server.credential))


def _key_notice(paths: Paths, host: Model | Server, *, given: bool) -> str | None:
    credential = host.credential
    if credential and keys.why_unbound(paths, credential, host):
        return (
            f"The key {credential} is not bound to {host_of(host.url)}, so requests there are "
            "refused. Give the key for this address, and it is bound as it is saved."
        )
    if credential and given and from_environment(credential):
        return f"{variable_for(credential)} is set for the daemon, and is used before a saved key."
    return None
