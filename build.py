"""nodwyn's build backend (PEP 517 and 660). `python build.py` builds in place, for a checkout.

The interpreter's own build is in native/compile.py; this file packs it.
"""

import platform
import re
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from native.chibi import BuildError
from native.compile import ROOT, build_into
from nodwyn.interpreter.bridge import BUILT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RELEASE = f"{PROJECT['name']}-{PROJECT['version']}"
PLATFORM = sysconfig.get_platform().replace("-", "_")
SOURCE_TREES = ["nodwyn", "native", "scheme"]
SOURCE_FILES = ["build.py", "pyproject.toml", "README.md", "LICENSE"]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    files = _tree(ROOT / "nodwyn", "nodwyn") | _tree(ROOT / "scheme", "nodwyn/scheme")
    with TemporaryDirectory() as built:
        _build(Path(built))
        files |= _tree(Path(built), "nodwyn/interpreter/_built")
    return _write_wheel(wheel_directory, files, _manylinux(files))


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    _build(BUILT)
    return _write_wheel(wheel_directory, {"nodwyn.pth": f"{ROOT}\n".encode()}, PLATFORM)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    files = {"PKG-INFO": _metadata()} | _present(SOURCE_FILES)
    for name in SOURCE_TREES:
        files |= _tree(ROOT / name, name)
    with tarfile.open(Path(sdist_directory, f"{RELEASE}.tar.gz"), "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{RELEASE}/{name}")
            member.size = len(content)
            archive.addfile(member, BytesIO(content))
    return f"{RELEASE}.tar.gz"


def _build(target: Path) -> None:
    try:
        build_into(target)
    except BuildError as error:
        sys.exit(str(error))


def _tree(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("[!.]*")) if path.is_file()]
    return {
        f"{prefix}/{path}": (folder / path).read_bytes()
        for path in paths
        if not {"__pycache__", BUILT.name} & set(path.parts)
    }


def _present(names: list[str], prefix: str = "") -> dict[str, bytes]:
    return {prefix + name: (ROOT / name).read_bytes() for name in names if (ROOT / name).exists()}


def _metadata_fields() -> Iterator[tuple[str, str]]:
    yield "Metadata-Version", "2.4"
    yield "Name", PROJECT["name"]
    yield "Version", PROJECT["version"]
    yield "Summary", PROJECT["description"]
    yield "License-Expression", PROJECT["license"]
    yield "Requires-Python", PROJECT["requires-python"]
    yield "Description-Content-Type", "text/markdown"
    yield from (("License-File", name) for name in _present(["LICENSE"]))
    yield from (("Requires-Dist", requirement) for requirement in PROJECT["dependencies"])
    for extra, requirements in PROJECT["optional-dependencies"].items():
        yield "Provides-Extra", extra
        yield from (("Requires-Dist", f'{each}; extra == "{extra}"') for each in requirements)


def _metadata() -> bytes:
    head = "".join(f"{field}: {value}\n" for field, value in _metadata_fields())
    return f"{head}\n".encode() + b"".join(_present([PROJECT["readme"]]).values())


def _manylinux(files: dict[str, bytes]) -> str:
    """The libraries need nothing but glibc, so the tag is the newest version that they name.
    One above this machine's is a name that native/glibc.py has left unused."""
    libc, version = platform.libc_ver()
    if libc != "glibc":
        return PLATFORM
    libraries = b"".join(content for name, content in files.items() if ".so" in name[-5:])
    named = {int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)", libraries)}
    needed = max(minor for minor in named if minor <= int(version.split(".")[1]))
    return PLATFORM.replace("linux", f"manylinux_2_{needed}")


def _write_wheel(directory: str, files: dict[str, bytes], platform_tag: str) -> str:
    tag = f"cp311-abi3-{platform_tag}"
    info = f"{RELEASE}.dist-info"
    scripts = "".join(f"{name} = {target}\n" for name, target in PROJECT["scripts"].items())
    wheel = f"Wheel-Version: 1.0\nGenerator: nodwyn\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files |= _present(["LICENSE"], f"{info}/licenses/") | {
        f"{info}/METADATA": _metadata(),
        f"{info}/WHEEL": wheel.encode(),
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}".encode(),
    }
    rows = [f"{name},sha256={_hash(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()
    name = f"{RELEASE}-{tag}.whl"
    with zipfile.ZipFile(Path(directory, name), "w") as archive:
        for path, content in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return name


def _hash(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).rstrip(b"=").decode()


if __name__ == "__main__":
    _build(BUILT)
