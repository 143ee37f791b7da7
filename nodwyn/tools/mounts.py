"""What a sandboxed command sees. It starts from nothing, so no socket of the host is in view."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nodwyn.config.schema import Sandbox
from nodwyn.tools.guarded import Watch, find_repository
from nodwyn.tools.workspace import Workspace, within

SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix/store /gnu/store /snap"
SYSTEM_EXTRAS = "/var/lib/dpkg /var/cache/fontconfig /run/current-system /home/linuxbrew/.linuxbrew"
HOME_TOOLCHAINS = """
    .pyenv .nvm .rustup .cargo/bin .cargo/env .volta .fnm .bun/bin .deno/bin .rbenv .rvm .asdf
    .tool-versions .sdkman .ghcup .opam .elan .nix-profile go/bin sdk miniconda3 miniforge3
    anaconda3 .conda/envs .virtualenvs .local/bin .local/lib .local/pipx .local/share/pipx
    .local/share/uv/python .local/share/uv/tools .local/share/mise .config/mise .local/share/fnm
    .local/share/virtualenvs .cache/pypoetry/virtualenvs .cache/ms-playwright
    .gitconfig .gitconfig.local .gitignore .gitignore_global .gitattributes
    .config/git/config .config/git/ignore .config/git/attributes
"""
# These name package mirrors, and sometimes their passwords: commands get a copy without those.
HOME_SETTINGS = ".npmrc .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .cargo/config.toml"
PATH_VARIABLES = """
    PYENV_ROOT NVM_DIR RUSTUP_HOME VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT GIT_CONFIG_GLOBAL
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
"""
_CREDENTIAL_LINE = re.compile(
    rb"(?im)^([^=\n]*(auth|token|password)[^=\n]*=.*\n?)|(?<=://)[^/\s]+@"
)


class Mounts:
    """Bubblewrap's mount options, by destination. A later one for the same place wins."""

    def __init__(self) -> None:
        self._options: dict[Path, tuple[str, Path | None]] = {}
        self._stand_ins: dict[Path, Path] = {}
        for name in SYSTEM.split():
            path = Path(name)
            if path.is_symlink():
                self._options[path] = "--symlink", path.readlink()
            else:
                self.show(path)
        self._options[Path("/proc")] = "--proc", None
        self._options[Path("/dev")] = "--dev", None

    def _holder(self, path: Path) -> Path | None:
        """The innermost mount that `path` is in."""
        while path not in self._options:
            if not path.name:
                return None
            path = path.parent
        return path

    def _shows(self, path: Path, *options: str) -> bool:
        """Whether the host's own `path` is in view, through one of these options."""
        holder = self._holder(path)
        return holder is not None and self._options[holder] in [(o, holder) for o in options]

    def show(self, path: Path, *, writable: bool = False) -> None:
        if not os.access(path, os.F_OK):
            return
        real = path.resolve()
        for place in {real, path}:
            holder = self._holder(place)
            linked = holder and self._options[holder][0] == "--symlink"
            in_view = linked or self._shows(place, "--bind", "--ro-bind")
            if not in_view or (writable and place == real):
                self._options[place] = "--bind" if writable else "--ro-bind", real
                self._stand_ins.pop(place, None)

    def stand_in(self, place: Path, source: Path, *, writable: bool = True) -> None:
        self._options[place] = "--bind" if writable else "--ro-bind", source
        if writable:
            self._stand_ins[place] = source

    def empty(self, place: Path) -> None:
        self._options[place] = "--tmpfs", None

    def _pin(self, path: Path) -> None:
        """A mount point cannot be renamed, so no parent can be swapped for a copy."""
        for parent in path.parents:
            if self._shows(parent, "--bind") and parent.is_dir():
                self._options[parent] = "--bind", parent

    def freeze(self, path: Path) -> None:
        real = Path(os.path.realpath(path))
        self._pin(path.parent.resolve() / path.name)
        if real.exists() and self._shows(real, "--bind"):
            self._pin(real)
            self._options[real] = "--ro-bind", real

    def hide(self, folder: Path) -> None:
        for place, (option, source) in list(self._options.items()):
            if source is None or option == "--symlink" or place in self._stand_ins:
                continue
            if within(str(source), str(folder)):
                self._options.pop(place, None)
            elif within(str(folder), str(source)) and folder.is_dir():
                inside = place / folder.relative_to(source)
                holder = self._holder(inside)
                if holder not in self._stand_ins:
                    self._pin(inside)
                    self.empty(inside)

    def is_writable(self, path: Path) -> bool:
        return self._shows(path, "--bind")

    def arguments(self) -> list[str]:
        arguments = []
        for place in sorted(self._options, key=lambda place: len(place.parts)):
            option, source = self._options[place]
            self._clear_the_way(place)
            arguments += [option, *([str(source)] if source else []), str(place)]
        return arguments if Path("/") in self._options else [*arguments, "--remount-ro", "/"]

    def _clear_the_way(self, place: Path) -> None:
        """An earlier command may have left a link where a mount point goes."""
        holder = self._holder(place.parent)
        if holder in self._stand_ins:
            step = self._stand_ins[holder]
            for part in place.relative_to(holder).parts:
                step /= part
                if step.is_symlink():
                    step.unlink()


def _is_too_wide(folder: Path, home: Path) -> bool:
    """Whether showing it would show the user's files or sockets too."""
    real = os.path.realpath(folder)
    private = (f"{home}/.local", f"{home.resolve()}/.local", "/tmp", "/var/tmp", "/run/user")
    return any(within(place, real) for place in private)


def _toolchains(home: Path, root: Path) -> Iterator[Path]:
    yield from map(Path, SYSTEM_EXTRAS.split())
    yield Path("/etc/resolv.conf")  # often a link into /run
    named = [os.environ.get(name, "") for name in PATH_VARIABLES.split()]
    named += (str(home / name) for name in HOME_TOOLCHAINS.split())
    programs = [Path(name) for name in os.get_exec_path() if name.startswith("/")]
    prefixes = [folder.parent for folder in programs if os.access(folder.parent / "lib", os.F_OK)]
    for path in [*(Path(name) for name in named if name.startswith("/")), *prefixes, *programs]:
        # A command could turn a folder of the project into a link to anywhere.
        if (
            os.access(path, os.F_OK)
            and not within(str(path), str(root))
            and not _is_too_wide(path, home)
        ):
            yield Path(os.path.normpath(path))


def _configured(names: Iterable[str], root: Path) -> list[Path]:
    return [Path(os.path.normpath(root / Path(name).expanduser())) for name in names]


def project_mounts(
    workspace: Workspace, settings: Sandbox, scratch: Path, private_home: Path
) -> tuple[list[str], Watch]:
    root, home = Path(workspace.root), Path.home()
    mounts = Mounts()
    mounts.stand_in(Path("/tmp"), scratch / "tmp")
    mounts.stand_in(Path("/var/tmp"), scratch / "tmp")
    if root != home.resolve():
        mounts.stand_in(home, private_home)
        for name in HOME_SETTINGS.split():
            if os.access(home / name, os.R_OK):
                copy = scratch / name.replace("/", "-")
                if not copy.exists():
                    copy.write_bytes(_CREDENTIAL_LINE.sub(b"", (home / name).read_bytes()))
                mounts.stand_in(home / name, copy, writable=False)
    mounts.show(root, writable=True)
    for path in [*_toolchains(home, root), scratch / "output", *_configured(settings.read, root)]:
        mounts.show(path)
    guarded = [root / ".nodwyn", root / ".nodwyn/init.scm", *workspace.protected]
    repository = find_repository(root)
    if repository and (repository.top == root or not _is_too_wide(repository.top, home)):
        mounts.show(repository.top)  # else git would take the files beside the project as deleted
        mounts.show(repository.common, writable=True)
        guarded += repository.settings()
        guarded += (hook for hook in repository.common.glob("hooks/*") if hook.is_symlink())
    elif (root / ".git").is_file():
        guarded.append(root / ".git")
    granted = _configured([*settings.read, *settings.write], root)
    for path in _configured(settings.write, root):
        mounts.show(path, writable=True)
    watched = [path.parent.resolve() / path.name for path in guarded]
    watched += [Path(os.path.realpath(path)) for path in guarded]
    for path in guarded:
        mounts.freeze(path)
    watch = Watch(root, [path for path in watched if mounts.is_writable(path.parent)])
    for folder in map(Path, workspace.own_folders):
        if mounts.is_writable(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)  # or a command could make it
        mounts.hide(folder)
    for folder in map(Path, workspace.private_folders):
        if not any(path.is_relative_to(folder) for path in [root, *granted]):
            mounts.hide(folder)
    return mounts.arguments(), watch
