"""What hatchling cannot know: the built interpreter, and the platform that it needs."""

import os
import platform
import re
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

from native.commands import run
from native.compile import ROOT, build_into
from native.glibc import needed_versions
from nodwyn.interpreter.bridge import BUILT


class Hook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            build_into(BUILT)
            return
        self._scratch = TemporaryDirectory()
        built = Path(self._scratch.name)
        build_into(built)
        _point_modules_at_chibi(built)
        build_data["force_include"][str(built)] = str(BUILT.relative_to(ROOT))
        build_data.update(pure_python=False, tag=f"cp311-abi3-{_platform_tag(built)}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self._scratch.cleanup()


def _point_modules_at_chibi(built: Path) -> None:
    """Chibi is loaded before its modules are, but auditwheel wants each to find it by itself."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    for module in built.glob("modules/**/*.so"):
        rpath = f"$ORIGIN/{os.path.relpath(built, module.parent)}"
        run("patchelf", "--set-rpath", rpath, module, env=os.environ | {"PATH": path})


def _platform_tag(built: Path) -> str:
    """The libraries need nothing but glibc, so the tag is the newest version that they name.
    A version with no number, such as GLIBC_ABI_DT_RELR, is known only to be in this machine's."""
    libc, own = platform.libc_ver()
    if libc != "glibc":
        return f"linux_{platform.machine()}"
    names = {name for file in built.rglob("*.so*") for name in needed_versions(file.read_bytes())}
    numbers = [
        name.removeprefix("GLIBC_") if re.match(r"GLIBC_\d", name) else own for name in names
    ]
    return f"manylinux_2_{max(int(each.split('.')[1]) for each in numbers)}_{platform.machine()}"
