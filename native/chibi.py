"""Find Chibi-Scheme 0.12, or fetch Debian's, and lay it out in a folder of the build's own.

The layout: libchibi-scheme.so.0, include/, modules/ (Scheme and native) and licences/.
"""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from native.glibc import adapt_if_needed

LIBRARY = "libchibi-scheme.so.0"
DEBIAN_SUITE = "forky"
DEBIAN_PACKAGES = [
    "libchibi-scheme0",
    "libchibi-scheme-dev",
    "libchibi-scheme-ffi",
    "chibi-scheme-common",
]
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

HOW_TO_INSTALL = (
    "Build it from https://github.com/ashinn/chibi-scheme (release 0.12): "
    "make install PREFIX=$HOME/chibi\n"
    "Then install nodwyn again with CHIBI_PREFIX=$HOME/chibi set."
)


class BuildError(Exception):
    pass


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise BuildError(f"{command[0]} failed ({done.returncode}):\n{done.stdout}{done.stderr}")
    return done.stdout


def provide(cache: Path) -> Path:
    """The folder that has Chibi, which is made if this is the first build with this Chibi."""
    if platform.system() != "Linux":
        raise BuildError("nodwyn runs on Linux only; on Windows, use WSL.")
    prefix = _installed_prefix()
    target = cache / ("chibi" + re.sub(r"\W", "-", str(prefix or "-debian")))
    if not target.exists():
        with TemporaryDirectory(dir=cache) as scratch:
            staged = Path(scratch, "staged")
            _lay_out(prefix or _download(Path(scratch)), staged)
            staged.rename(target)
    return target


def _installed_prefix() -> Path | None:
    if prefix := os.environ.get("CHIBI_PREFIX"):
        return Path(prefix).resolve()
    try:
        run("pkg-config", "--exists", "chibi-scheme >= 0.12", "chibi-scheme < 0.13")
        return Path(run("pkg-config", "--variable=prefix", "chibi-scheme").strip())
    except BuildError:
        return None


def _download(folder: Path) -> Path:
    """Have apt fetch and verify the packages, with private state and so without root."""
    if not (shutil.which("apt-get") and DEBIAN_KEYRING.exists()):
        raise BuildError(f"nodwyn needs Chibi-Scheme 0.12. {HOW_TO_INSTALL}")
    sources = folder / "sources.list"
    sources.write_text(f"deb [signed-by={DEBIAN_KEYRING}] {_mirror()} {DEBIAN_SUITE} main\n")
    for name in ("lists/partial", "cache/archives/partial", "empty"):
        (folder / name).mkdir(parents=True)
    # Leaving out apt.conf.d would lose the machine's proxy, so only its hooks are cleared.
    settings = folder / "apt.conf"
    settings.write_text(
        f'Dir::Etc::SourceList "{sources}"; Dir::Etc::SourceParts "{folder}/empty";\n'
        f'Dir::State::Lists "{folder}/lists"; Dir::Cache "{folder}/cache";\n'
        'Acquire::Languages "none"; Acquire::Retries "3";\n'
        "#clear APT::Update::Pre-Invoke;\n"
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    print(f"Fetching Chibi-Scheme from Debian {DEBIAN_SUITE}", flush=True)
    try:
        run("apt-get", "-c", settings, "--error-on=any", "update")
        run("apt-get", "-c", settings, "download", *DEBIAN_PACKAGES, cwd=folder)
    except BuildError as error:
        raise BuildError(
            f"{error}\nSet DEBIAN_MIRROR to a mirror that you can reach, or install "
            f"Chibi-Scheme yourself. {HOW_TO_INSTALL}"
        ) from None
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder / "root")
    return folder / "root/usr"


def _mirror() -> str:
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return mirror
    known = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    for uri in known:
        if uri.rstrip("/").endswith(("/debian", "/debian.list")):  # cloud images list their mirrors
            return uri
    raise BuildError(
        "apt's configuration names no Debian mirror to fetch Chibi-Scheme from. Set DEBIAN_MIRROR "
        f"to the address of one, or install Chibi-Scheme yourself. {HOW_TO_INSTALL}"
    )


def _lay_out(prefix: Path, target: Path) -> None:
    libraries = [
        *prefix.glob(f"lib*/{LIBRARY}.12*"),
        *prefix.glob(f"lib/{platform.machine()}-*/{LIBRARY}.12*"),
    ]
    if not libraries or not (prefix / "include/chibi/eval.h").exists():
        raise BuildError(f"{prefix} has no Chibi-Scheme 0.12 with its headers. {HOW_TO_INSTALL}")
    shutil.copytree(prefix / "include/chibi", target / "include/chibi")
    for tree in (prefix / "share/chibi", libraries[0].parent / "chibi"):
        shutil.copytree(tree, target / "modules", dirs_exist_ok=True)
    (target / LIBRARY).write_bytes(adapt_if_needed(libraries[0].read_bytes()))
    (target / "licences").mkdir()
    for notice in prefix.glob("share/doc/*chibi*/copyright"):
        shutil.copyfile(notice, target / "licences" / f"{notice.parent.name}.txt")
