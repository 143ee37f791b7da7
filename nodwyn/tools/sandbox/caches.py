"""Package caches. A command reads the user's own through an overlay, so it starts warm, and what
it writes stays in a layer that is kept for the project."""

import fcntl
import os
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from nodwyn.tools.sandbox.toolchains import users_own

# Each cache's usual place in the home folder, the variable that moves it, and a name below that.
CACHES = {
    ".cache/pip": "PIP_CACHE_DIR",
    ".cache/uv": "UV_CACHE_DIR",
    ".cache/pre-commit": "PRE_COMMIT_HOME",
    ".npm/_cacache": "npm_config_cache/_cacache",
    ".cache/pnpm": "",
    ".cache/yarn": "YARN_CACHE_FOLDER",
    ".cache/node/corepack": "COREPACK_HOME",
    ".cargo/registry": "",
    ".cargo/git": "",
    "go/pkg/mod": "GOMODCACHE",
    ".cache/go-build": "GOCACHE",
    ".m2/repository": "",
}
VARIABLES = {moved.partition("/")[0].lower() for moved in CACHES.values() if moved}


def pnpm_store(home: str, environ: Mapping[str, str]) -> str:
    """node_modules records this path, so it must be the same in the sandbox and outside."""
    named = environ.get("pnpm_config_store_dir") or environ.get("npm_config_store_dir")
    usual = environ.get("PNPM_HOME") or users_own(".local/share/pnpm", home, environ)
    return named or f"{usual}/store"


def user_caches(home: str, environ: Mapping[str, str]) -> dict[str, str]:
    """For each place where commands look, the user's cache, if they have one."""
    store = pnpm_store(home, environ)
    if "PNPM_HOME" in environ and Path(store).parent.is_dir():
        Path(store).mkdir(exist_ok=True)  # to mount on, as the folder above it is read-only
    found = {os.path.realpath(store): store}
    for name, moved in CACHES.items():
        variable, slash, below = moved.partition("/")
        named = environ.get(variable) or environ.get(variable.upper())
        found[f"{home}/{name}"] = named + slash + below if named else users_own(name, home, environ)
    return {place: cache for place, cache in found.items() if Path(cache).is_dir()}


def take_layers(folder: Path, held: ExitStack) -> Path:
    """A folder of layers that nobody else has mounted: two overlays must not share one."""
    for number in count():
        layers = folder / str(number)
        layers.mkdir(0o700, parents=True, exist_ok=True)
        lock = os.open(layers, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        else:
            held.callback(os.close, lock)
            return layers
    raise AssertionError
