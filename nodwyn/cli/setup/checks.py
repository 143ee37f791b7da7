"""What `nodwyn doctor` checks. Each check gives findings, and changes nothing."""

import os
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import trio
from msgspec import Struct

from nodwyn.checkpoints.system import find_program
from nodwyn.cli.render.summaries import counted
from nodwyn.cli.setup.probe import try_model
from nodwyn.config.schema import CONTROL, PROJECT_MARK, Config, Host, Model
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.config.urls import origin_of
from nodwyn.daemon.client import join
from nodwyn.daemon.server import MAX_SOCKET_PATH_BYTES
from nodwyn.egress import keychain, keys
from nodwyn.egress.pool import by_way_of
from nodwyn.egress.vault import from_environment
from nodwyn.errors import ConfigError, NodwynError, Refused
from nodwyn.interpreter.machine import Interpreter
from nodwyn.models.catalog import Status
from nodwyn.scripting.includes import read_strategy
from nodwyn.scripting.sources import strategy_folder, trusted_project_strategy
from nodwyn.services import Services
from nodwyn.tools.sandbox import bubblewrap
from nodwyn.workbench.check.source import check_source

LOW_DISK_BYTES = 100 << 20
DAEMON_SECONDS = 5

# A kernel setting, the value with which it stops bubblewrap, and what to do.
_NAMESPACE_BLOCKS = {
    "kernel.apparmor_restrict_unprivileged_userns": (
        "1",
        "load AppArmor's profile bwrap-userns-restrict, from the package apparmor-profiles",
    ),
    "kernel.unprivileged_userns_clone": ("0", "set that to 1 with sysctl"),
    "user.max_user_namespaces": ("0", "raise that with sysctl"),
}


class Finding(Struct):
    status: Literal["ok", "warn", "fail"]
    detail: str
    topic: str = ""


async def _config(services: Services) -> list[Finding]:
    config = services.config()
    config.model(CONTROL)
    found = [Finding("ok", f"{config.file}: {counted(len(config.entries), 'model')}")]
    for folder in (*config.sandbox.read, *config.sandbox.write):
        if not Path(folder).exists():
            found.append(Finding("warn", f"[sandbox] names {folder}, which does not exist"))
    for server in config.mcp.values():
        command = (server.command or "").replace(PROJECT_MARK, str(Path.cwd()))
        if command and not shutil.which(Path(command).expanduser()):
            found.append(Finding("fail", f"[mcp.{server.name}] runs {server.command}, not found"))
    for file in (services.paths.config_file, services.paths.bindings_file):
        if file.exists() and file.stat().st_mode & 0o002:
            found.append(Finding("warn", f"any user can edit {file}; run chmod o-w on it"))
    return found


async def _bindings(services: Services) -> list[Finding]:
    count = len(keys.read_bindings(services.paths))
    found = []
    for host, credential in _keyed(services):
        if reason := keys.why_unbound(services.paths, credential, host):
            finding = Finding("fail", reason)
        elif reason := keys.why_unbound(services.paths, credential, host, "GET"):
            finding = Finding("warn", f"its models cannot be listed: {reason}")
        if reason and finding not in found:  # a server and its models share one binding
            found.append(finding)
    return found or [Finding("ok", counted(count, "binding"))]


async def _keys(services: Services) -> list[Finding]:
    """The keychain is asked once, however many keys wait on it."""
    credentials = dict.fromkeys(credential for _, credential in _keyed(services))
    needed = [credential for credential in credentials if not from_environment(credential)]
    try:
        found = [Finding("ok", await keychain.probe(), "keychain")]
    except Refused as error:
        if needed:
            variables = ", ".join(map(keychain.variable_for, needed))
            message = str(error).replace(keychain.variable_for("CLASS"), variables)
            return [Finding("fail", message, "keychain")]
        found = [Finding("ok", "none can be used, and no key needs one", "keychain")]
    for credential in credentials:
        try:
            await services.door.require_key(credential)
            place = "the keychain" if credential in needed else keychain.variable_for(credential)
            found.append(Finding("ok", f"{credential} is in {place}"))
        except Refused as error:
            found.append(Finding("fail", str(error)))
    return found


async def check_models(services: Services, *, ask: bool = False) -> list[Finding]:
    """They are asked one at a time, since a local server may have to load each."""
    models, found = _config_or_empty(services).entries, []
    for model, status in zip(models, await services.catalog.statuses(models), strict=True):
        if ask:
            status = await try_model(services.door, model, status)
        detail = f"{model.name} ({model.model}): {status.detail}"
        if status.ok:
            found.append(Finding("warn" if status.is_doubtful else "ok", detail))
        else:
            found.append(Finding("fail", detail + _other_causes(model, status)))
    return found


def _other_causes(model: Model, status: Status) -> str:
    causes = ""
    with suppress(ConfigError):  # a bad proxy's address is in the detail already
        if (detour := by_way_of(origin_of(model.url))) not in status.detail:
            causes += f"\nIt is reached{detour}."
    if status.is_doubtful:
        causes += "\nThat goes by the server's list; `nodwyn doctor --ask` asks the model itself."
    return causes


async def _sandbox(services: Services) -> list[Finding]:
    if not (problem := await bubblewrap.probe(str(Path.cwd()))):
        if not find_program("nsenter", str(Path.cwd())):
            return [Finding("warn", "commands have no network without nsenter; install util-linux")]
        return [Finding("ok", "commands run under bubblewrap")]
    effect = "Until it works, each command asks, and --yes needs --no-sandbox."
    return [Finding("warn", "\n".join(filter(None, (f"{problem}.", _sandbox_cure(), effect))))]


def _sandbox_cure() -> str | None:
    if sys.platform != "linux":
        return None
    if not find_program("bwrap", str(Path.cwd())):
        return "Install it; on Debian and Ubuntu, `sudo apt install bubblewrap`."
    for setting, (blocking, cure) in _NAMESPACE_BLOCKS.items():
        with suppress(OSError):
            if Path("/proc/sys", *setting.split(".")).read_text().strip() == blocking:
                return f"It is installed, but {setting} keeps user namespaces from it: {cure}."
    return (
        "It is installed, but may not be allowed to make a user namespace. AppArmor (on Ubuntu), "
        "SELinux or a container's seccomp profile can forbid that."
    )


async def _interpreter(services: Services) -> list[Finding]:
    interpreter = Interpreter(())
    try:
        return [Finding("ok", f"Chibi-Scheme starts, with {len(interpreter.names())} names")]
    finally:
        interpreter.close()


async def _strategies(services: Services) -> list[Finding]:
    """They are read, not run, so an untrusted one is checked too."""
    files = dict.fromkeys(
        (services.paths.init_file, strategy_folder(Path.cwd()) / PROJECT_STRATEGY)
    )
    sources = [read_strategy(file) for file in files if file.is_file()]
    if not sources:
        return [Finding("ok", f"the shipped loop; your own goes in {services.paths.init_file}")]
    found = []
    for place, source in enumerate(sources):
        names = set(_config_or_empty(services).models) or None
        problems = await check_source(source, before=sources[:place], model_names=names)
        found += [Finding("fail", problem) for problem in problems] or [Finding("ok", source.name)]
    return found


async def _trust(services: Services) -> list[Finding]:
    file = (folder := strategy_folder(Path.cwd())) / PROJECT_STRATEGY
    if not file.is_file() or file.resolve() == services.paths.init_file.resolve():
        return []
    try:
        trusted_project_strategy(services.paths, folder)
    except NodwynError as error:
        return [Finding("warn", f"{PROJECT_STRATEGY} is skipped, since {error}")]
    return [Finding("ok", f"{PROJECT_STRATEGY} is trusted")]


async def _data(services: Services) -> list[Finding]:
    folder = services.paths.sessions_dir
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
            trial.write(b"x")
    except OSError as error:
        fix = "fix that, or set NODWYN_HOME to another folder"
        return [Finding("fail", f"cannot write logs in {nearest}: {error.strerror}; {fix}")]
    if (free := shutil.disk_usage(nearest).free) < LOW_DISK_BYTES:
        return [Finding("warn", f"only {free >> 20} MB is free for {folder}")]
    return [Finding("ok", f"logs go in {folder}")]


async def _daemon(services: Services) -> list[Finding]:
    socket = services.paths.socket
    if len(os.fsencode(socket)) > MAX_SOCKET_PATH_BYTES:
        return [Finding("warn", f"{socket} is too long for a socket; shorten NODWYN_HOME")]
    with trio.move_on_after(DAEMON_SECONDS):
        async with join(services.paths) as client:
            if client is None:
                return [Finding("ok", "not running; `nodwyn` and `nodwyn run` need none")]
            return [Finding("ok", f"process {(await client.call('hello'))['pid']}, at {socket}")]
    return [Finding("fail", f"it holds {socket} but does not answer; stop it and start it again")]


def _keyed(services: Services) -> list[tuple[Host, str]]:
    return [(host, host.credential) for host in _config_or_empty(services).hosts if host.credential]


def _config_or_empty(services: Services) -> Config:
    try:
        return services.config()
    except ConfigError:  # reported once, under config
        return Config()


Check = Callable[[Services], Awaitable[list[Finding]]]

CHECKS: dict[str, Check] = {
    "config": _config,
    "bindings": _bindings,
    "keys": _keys,
    "models": check_models,
    "sandbox": _sandbox,
    "interpreter": _interpreter,
    "strategies": _strategies,
    "trust": _trust,
    "data": _data,
    "daemon": _daemon,
}
