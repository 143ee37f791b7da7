"""Find Chibi-Scheme 0.12, or fetch Debian's, and lay it out in a folder of the build's own.

The layout: libchibi-scheme.so.0, include/, modules/ (Scheme and native) and licences/.
"""

import os
import platform
import shutil
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from native import debian
from native.commands import BuildError, run
from native.glibc import adapt

LIBRARY = "libchibi-scheme.so.0"

_WAYS_ON = """nodwyn needs Chibi-Scheme 0.12. Do one of these:
- install nodwyn's wheel, which holds it;
- set DEBIAN_MIRROR to the address of a Debian mirror (this works on any distribution);
- set CHIBI_PREFIX to the folder in which you have installed it."""


def provide(cache: Path) -> Path:
    """The folder that has Chibi, which is made if this is the first build with this Chibi."""
    if platform.system() != "Linux":
        raise BuildError("nodwyn runs on Linux only; on Windows, use WSL.")
    if prefix := os.environ.get("CHIBI_PREFIX"):
        return _from_prefix(cache, Path(prefix).resolve())
    try:
        return _cached(cache / "chibi-debian", debian.unpack_chibi)
    except BuildError as error:
        # This comes last, since a distribution may link its Chibi so that it cannot be stopped.
        if installed := _known_to_pkg_config():
            return _from_prefix(cache, installed)
        raise BuildError(f"{error}\n{_WAYS_ON}") from None


def _known_to_pkg_config() -> Path | None:
    try:
        run("pkg-config", "--exists", "chibi-scheme >= 0.12", "chibi-scheme < 0.13")
        return Path(run("pkg-config", "--variable=prefix", "chibi-scheme").strip())
    except BuildError:
        return None


def _from_prefix(cache: Path, prefix: Path) -> Path:
    digest = sha256(_library_in(prefix).read_bytes()).hexdigest()
    return _cached(cache / f"chibi-{digest[:16]}", lambda _: prefix)


def _cached(target: Path, prefix_from: Callable[[Path], Path]) -> Path:
    if not target.exists():
        with TemporaryDirectory(dir=target.parent) as scratch:
            staged = Path(scratch, "staged")
            _lay_out(prefix_from(Path(scratch)), staged)
            staged.rename(target)
    return target


def _library_in(prefix: Path) -> Path:
    libraries = [
        *prefix.glob(f"lib*/{LIBRARY}.12*"),
        *prefix.glob(f"lib/{platform.machine()}-*/{LIBRARY}.12*"),
    ]
    if not libraries or not (prefix / "include/chibi/eval.h").exists():
        raise BuildError(f"{prefix} has no Chibi-Scheme 0.12 with its headers")
    return libraries[0]


def _lay_out(prefix: Path, target: Path) -> None:
    library = _library_in(prefix)
    shutil.copytree(prefix / "include/chibi", target / "include/chibi")
    for tree in (prefix / "share/chibi", library.parent / "chibi"):
        shutil.copytree(tree, target / "modules", dirs_exist_ok=True)
    (target / LIBRARY).write_bytes(adapt(library.read_bytes()))
    (target / "licences").mkdir()
    for notice in prefix.glob("share/doc/*chibi*/copyright"):
        shutil.copyfile(notice, target / "licences" / f"{notice.parent.name}.txt")
