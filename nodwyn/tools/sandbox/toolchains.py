"""What a command sees of the user's home folder and of the system: programs, and their settings."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from nodwyn.config.files import may_change_unseen
from nodwyn.egress.secret_files import is_secrets_file, may_hold_secrets
from nodwyn.tools.project import within
from nodwyn.tools.sandbox.mounts import Mounts, parent_of

SYSTEM_EXTRAS = """
    /var/lib/dpkg /var/cache/fontconfig /run/current-system /home/linuxbrew/.linuxbrew
    /etc/resolv.conf
"""  # the last is often a link into /run
HOME_TOOLCHAINS = """
    .pyenv .nvm .rustup .cargo/bin .cargo/env .volta .fnm .bun/bin .deno/bin .rbenv .rvm .asdf
    .tool-versions .sdkman .ghcup .opam .elan .nix-profile go/bin sdk miniconda3 miniforge3
    anaconda3 .conda/envs .virtualenvs .local/bin .local/lib .local/pipx .local/share/pipx
    .local/share/uv/python .local/share/uv/tools .local/share/mise .config/mise .local/share/fnm
    .local/share/virtualenvs .cache/pypoetry/virtualenvs .cache/ms-playwright
"""
# These name package mirrors, and sometimes their passwords: commands get a copy without those.
HOME_SETTINGS = """
    .npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml
    .cargo/config.toml .condarc
"""
# Variables that move one of those files, and where a command finds it instead.
MOVED_SETTINGS = {
    "PIP_CONFIG_FILE": ".config/pip/named.conf",
    "UV_CONFIG_FILE": ".config/uv/named.toml",
    "NPM_CONFIG_USERCONFIG": ".config/npm/named",
    "npm_config_userconfig": ".config/npm/named",
}
PATH_VARIABLES = """
    PYENV_ROOT NVM_DIR RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT PIP_CERT
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
"""
# Commands do not get these variables, so they look in the usual place.
_MOVED_FOLDERS = {
    ".config": "XDG_CONFIG_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".local/share": "XDG_DATA_HOME",
    ".cargo": "CARGO_HOME",
}
_CREDENTIAL_LINE = re.compile(
    rb"(?im)^[^=\n]*(auth|token|password)[^=\n]*=.*\n?|(?<=://)[^/\s]+@"
    rb'|^[ \t]*"?[\w/.:-]*(auth|token|password)\w*"?[: ].*\n?'  # as yarn writes them
)


def users_own(name: str, home: str, environ: Mapping[str, str]) -> str:
    """Where the user really keeps what is usually at `name` in the home folder."""
    for folder, variable in _MOVED_FOLDERS.items():
        if name.startswith(f"{folder}/") and environ.get(variable, "").startswith("/"):
            return environ[variable] + name[len(folder) :]
    return f"{home}/{name}"


def package_settings(home: str, environ: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """Each file's name in the home folder, and its content without passwords."""
    files = {name: users_own(name, home, environ) for name in HOME_SETTINGS.split()}
    files |= {name: environ[key] for key, name in MOVED_SETTINGS.items() if key in environ}
    for name, file in files.items():
        if os.access(file, os.R_OK) and Path(file).is_file():
            yield name, _CREDENTIAL_LINE.sub(b"", Path(file).read_bytes())


def show_toolchains(mounts: Mounts, home: str, environ: Mapping[str, str]) -> list[str]:
    """Gives the folders that only PATH brought into view, which may be projects of the user's."""
    for path in (
        *SYSTEM_EXTRAS.split(),
        *filter(None, map(environ.get, PATH_VARIABLES.split())),
        *(f"{home}/{name}" for name in HOME_TOOLCHAINS.split()),
    ):
        if os.access(path, os.F_OK):  # few are there
            show_unless_wide(mounts, path, home)
    shown = []

    def show_with_what_it_needs(path: str, folder: str) -> None:
        for place in (_installation(folder), folder, path):
            if not mounts.shows(place):
                show_unless_wide(mounts, place, home)
                shown.extend([place] if mounts.shows(place) else [])

    entries = (entry for entry in os.get_exec_path(environ) if entry[:1] == "/")
    for folder in dict.fromkeys(map(mounts.follow, entries)):
        if folder and not mounts.is_changeable(folder):
            show_with_what_it_needs(folder, folder)
            for link in _links_in(folder, os.stat(folder).st_mtime_ns):  # noqa: PTH116
                if (program := mounts.follow(link)) and not mounts.shows(program):
                    show_with_what_it_needs(program, parent_of(program))
    return shown


def show_unless_wide(mounts: Mounts, path: str, home: str) -> None:
    """Not a folder that would bring the user's files or sockets into view too."""
    if path[:1] == "/" and (real := mounts.follow(path)) and not mounts.shows(real):
        private = (f"{home}/.local", "/tmp", "/var/tmp", "/run/user", f"{home}/.config")
        if not any(within(place, real) for place in private) and not within(real, "/dev"):
            mounts.show(real)


def _installation(programs: str) -> str:
    """The folder above one of programs, if that holds what they need."""
    if "/node_modules/" in programs:
        return programs.partition("/node_modules/")[0] + "/node_modules"
    above = parent_of(programs)
    needs = ("lib", "libexec", "package.json") if programs.endswith("bin") else ()
    return above if any(os.access(f"{above}/{name}", os.F_OK) for name in needs) else programs


def secrets_files_among(folder: str) -> list[str]:
    """In a folder that is shown to every command, and seldom changes."""
    with suppress(OSError):
        changed = os.stat(folder).st_ctime_ns  # noqa: PTH116
        names = _suspect_names.__wrapped__ if may_change_unseen(changed) else _suspect_names
        paths = (f"{folder}/{name}" for name in names(folder, changed))
        return [p for p in paths if os.path.isfile(p) and is_secrets_file(p)]  # noqa: PTH113
    return []


@lru_cache(256)
def _suspect_names(folder: str, changed_ns: int) -> list[str]:
    return list(filter(may_hold_secrets, os.listdir(folder)))  # noqa: PTH208


@lru_cache(256)
def _links_in(folder: str, changed_ns: int) -> list[str]:
    """Those that may lead out of the system's folders."""
    if folder in ("/usr/bin", "/usr/sbin", "/bin", "/sbin") or folder.startswith("/mnt/c/"):
        return []
    with suppress(OSError), os.scandir(folder) as entries:
        links = [entry.path for entry in entries if entry.is_symlink()]
        near = (f"{folder}/", "/usr/", "/nix/store/")
        return [link for link in links if not os.path.realpath(link).startswith(near)]
    return []
