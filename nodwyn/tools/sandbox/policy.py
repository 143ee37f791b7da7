"""What a sandboxed command may see and change, for one project."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nodwyn.config.schema import Sandbox
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.tools.project import Project, within
from nodwyn.tools.sandbox.git import find_repository, user_settings
from nodwyn.tools.sandbox.guard import Watch
from nodwyn.tools.sandbox.mounts import Mounts
from nodwyn.tools.sandbox.placeholders import placeholder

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
HOME_SETTINGS = ".npmrc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .cargo/config.toml"
PATH_VARIABLES = """
    PYENV_ROOT NVM_DIR RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
"""
_CREDENTIAL_LINE = re.compile(
    rb"(?im)^([^=\n]*(auth|token|password)[^=\n]*=.*\n?)|(?<=://)[^/\s]+@"
)
# Without it, `git clean -d` and `git stash -u` would fail to remove the empty mount point.
_IGNORE_ALL = """\
# This folder is a read-only mount point of the sandbox, there only while a command runs.
# If a program needs an empty folder, run it in /tmp and copy what it makes.
*
"""


@contextmanager
def project_view(
    project: Project, settings: Sandbox, scratch: Path, private_home: Path
) -> Iterator[tuple[list[str], Watch]]:
    """Bubblewrap's mount options, which hold until the block ends, and the watch for the rest."""
    root, home = Path(project.root), Path.home()
    readable, writable = _configured(settings.read, root), _configured(settings.write, root)
    mounts = Mounts()
    mounts.stand_in(Path("/tmp"), scratch / "tmp")
    mounts.stand_in(Path("/var/tmp"), scratch / "tmp")
    if root != home.resolve():
        _replace_home(mounts, home, private_home, scratch)
    mounts.show(root, writable=True)
    for path in [*_toolchains(home, root), scratch / "output", *readable]:
        mounts.show(path)

    strategies = root / PROJECT_STRATEGY.parent
    guarded = [strategies, root / PROJECT_STRATEGY, *project.protected]
    needed = [strategies]
    repository = find_repository(root)
    if repository and (repository.top == root or not _is_too_wide(repository.top, home)):
        mounts.show(repository.top)  # else git would take the files beside the project as deleted
        mounts.show(repository.common, writable=True)
        guarded += repository.settings()
        with_hooks = (f for f in repository.folders() if f.parent.name != "worktrees")
        needed += (folder / name for folder in with_hooks for name in ("hooks", "config"))
    elif (root / ".git").is_file():
        guarded.append(root / ".git")
    for path in writable:
        mounts.show(path, writable=True)

    with ExitStack() as held:
        for path in needed:
            if mounts.is_writable(real := _real(path)):
                held.enter_context(placeholder(real, is_folder=path.name != "config"))
        for path in guarded:
            mounts.freeze(path)
        if not strategies.is_symlink() and strategies.is_dir() and not any(strategies.glob("*")):
            (scratch / "empty").mkdir(exist_ok=True)
            (scratch / "empty/.gitignore").write_text(_IGNORE_ALL)
            mounts.stand_in(strategies, scratch / "empty", writable=False)
        places = {place for p in guarded for place in (_real(p.parent) / p.name, _real(p))}
        watch = Watch(root, [place for place in places if mounts.is_writable(place.parent)])
        _hide_private(mounts, project, granted=[root, *readable, *writable])
        yield mounts.arguments(), watch


def _real(path: Path) -> Path:
    """Unlike Path.resolve, this takes a loop of links."""
    return Path(os.path.realpath(path))


def _configured(names: Iterable[str], root: Path) -> list[Path]:
    return [Path(os.path.normpath(root / Path(name).expanduser())) for name in names]


def _replace_home(mounts: Mounts, home: Path, private_home: Path, scratch: Path) -> None:
    mounts.stand_in(home, private_home)
    for name in HOME_SETTINGS.split():
        if os.access(home / name, os.R_OK):
            copy = scratch / name.replace("/", "-")
            if not copy.exists():
                copy.write_bytes(_CREDENTIAL_LINE.sub(b"", (home / name).read_bytes()))
            mounts.stand_in(home / name, copy, writable=False)


def _toolchains(home: Path, root: Path) -> Iterator[Path]:
    yield from map(Path, SYSTEM_EXTRAS.split())
    variables = [Path(os.environ.get(name, "")) for name in PATH_VARIABLES.split()]
    in_home = [*(home / name for name in HOME_TOOLCHAINS.split()), *user_settings(home)]
    programs = list(map(Path, os.get_exec_path()))
    prefixes = [folder.parent for folder in programs if os.access(folder.parent / "lib", os.F_OK)]
    for path in [*variables, *in_home, *prefixes, *programs]:
        # A command could turn a folder of the project into a link to anywhere.
        if (
            path.is_absolute()
            and os.access(path, os.F_OK)
            and not within(str(path), str(root))
            and not _is_too_wide(path, home)
        ):
            yield Path(os.path.normpath(path))


def _is_too_wide(folder: Path, home: Path) -> bool:
    """Whether showing it would show the user's files or sockets too."""
    real = os.path.realpath(folder)
    private = (f"{home}/.local", f"{home.resolve()}/.local", "/tmp", "/var/tmp", "/run/user")
    return any(within(place, real) for place in private)


def _hide_private(mounts: Mounts, project: Project, granted: list[Path]) -> None:
    for folder in map(Path, project.own_folders):
        if mounts.is_writable(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)  # or a command could make it
        mounts.hide(folder)
    for folder in map(Path, project.private_folders):
        if not any(path.is_relative_to(folder) for path in granted):
            mounts.hide(folder)
