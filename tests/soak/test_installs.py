"""Each way to install nodwyn, and the interpreter's tests on each toolchain and processor.

These fetch packages, and the last needs Debian's qemu-user and gcc-aarch64-linux-gnu.
"""

import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from native import debian
from tests.support.needs import need

pytestmark = pytest.mark.timeout(1800)

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent
ENV = {"PATH": f"{TOOLS}:{os.environ['PATH']}"}

# Flags of the kind that each distribution builds its packages with.
HARDENING = "-O2 -g -D_FORTIFY_SOURCE=3 -fstack-protector-strong -fstack-clash-protection"
PACKAGING = f"{HARDENING} -flto=auto -ffat-lto-objects -Werror=format-security" + (
    " -fcf-protection" if platform.machine() == "x86_64" else " -mbranch-protection=standard"
)
TOOLCHAINS = {
    "clang": {"CC": "clang"},
    "ubuntu": {
        "CC": "gcc",
        "CFLAGS": f"{PACKAGING} -fno-omit-frame-pointer",
        "LDFLAGS": "-Wl,-Bsymbolic-functions -Wl,-z,relro -Wl,-z,now -Wl,--as-needed",
    },
    "fedora": {
        "CC": "gcc",
        "CFLAGS": f"{PACKAGING} -fexceptions -fasynchronous-unwind-tables",
        "LDFLAGS": "-Wl,-z,relro -Wl,--as-needed -Wl,-z,pack-relative-relocs -Wl,-z,now",
    },
}


def run(*command, cwd=ROOT, **env):
    return subprocess.check_output(command, cwd=cwd, env=os.environ | ENV | env, text=True)


def release(folder, processor):
    run(".ci/wheels", folder, processor)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Made from the source archive, and accepted by auditwheel."""
    return release(tmp_path_factory.mktemp("dist"), platform.machine())


def assert_works(program, home):
    env = {"HOME": str(home), "PATH": os.devnull}
    command = [program, "eval", "(fold + 0 (iota 10))"]
    assert subprocess.check_output(command, cwd=home, env=env, stdin=subprocess.DEVNULL) == b"45\n"


@pytest.mark.parametrize("installer", [["pipx"], ["uv", "tool"]], ids=["pipx", "uv"])
def test_the_wheel_installs_with_no_compiler(wheel, tmp_path, installer):
    places = {name: str(tmp_path / "tools") for name in ("PIPX_HOME", "UV_TOOL_DIR")}
    places |= {name: str(tmp_path / "bin") for name in ("PIPX_BIN_DIR", "UV_TOOL_BIN_DIR")}
    places |= {"PIPX_MAN_DIR": str(tmp_path / "man"), "PATH": str(TOOLS)}
    run(*installer, "install", "--python", sys.executable, wheel, cwd=tmp_path, **places)
    assert_works(tmp_path / "bin/nodwyn", tmp_path)


@pytest.mark.parametrize("way", ["git", "editable"])
def test_pip_installs_the_last_commit(tmp_path, way):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    run("uv", "venv", "--quiet", "--python", sys.executable, tmp_path / "venv")
    what = [f"git+file://{tmp_path}/clone"] if way == "git" else ["--editable", tmp_path / "clone"]
    run("pip", "--python", tmp_path / "venv", "install", "--quiet", "--no-compile", *what)
    assert_works(tmp_path / "venv/bin/nodwyn", tmp_path)


@pytest.mark.parametrize("architecture", debian.PINNED)
def test_the_pinned_packages_are_those_that_debian_signs_today(tmp_path, architecture):
    """When this fails, Debian has a new revision: pin that one."""
    debian.by_apt(debian.mirror_of_apt(), architecture, tmp_path)
    mirror = tmp_path / "mirror"
    (mirror / debian.POOL).parent.mkdir(parents=True)
    (mirror / debian.POOL).symlink_to(tmp_path)
    assert len(debian.by_hash(mirror.as_uri(), architecture)) == 4


def assert_the_interpreters_tests_pass(wheel, site, python, slowdown=1):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    for folder in ("tests/interpreter", "tests/support"):
        shutil.copytree(ROOT / folder, site / folder)
    shutil.copy(ROOT / "pyproject.toml", site)
    tests = [
        "tests/interpreter",
        "--ignore=tests/interpreter/test_build.py",
        "--hypothesis-profile=ci",
    ]
    env = os.environ | ENV | {"NODWYN_SLOWDOWN": str(slowdown)}
    command = [python, "-m", "pytest", "-q", *tests]
    done = subprocess.run(command, cwd=site, env=env, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_the_bridge_works_from_this_toolchain(tmp_path, toolchain):
    need(TOOLCHAINS[toolchain]["CC"])
    run("hatchling", "build", "-t", "wheel", "-d", tmp_path, **TOOLCHAINS[toolchain])
    assert_the_interpreters_tests_pass(next(tmp_path.glob("*.whl")), tmp_path / "s", sys.executable)


def test_the_arm64_wheel_works_under_qemu(tmp_path):
    need("qemu-aarch64"), need("aarch64-linux-gnu-gcc")
    wheel = release(tmp_path, "aarch64")
    # With no source allowed, this also shows that each dependency has a wheel for arm64.
    run(
        *("uv", "pip", "install", "--quiet", "--python", "/usr/bin/python3", "--compile-bytecode"),
        *("--python-platform", "aarch64-manylinux_2_34", "--only-binary", ":all:"),
        *("--target", tmp_path / "site", wheel, "hypothesis", "pytest-timeout", "pytest-trio"),
    )
    assert_the_interpreters_tests_pass(
        wheel, tmp_path / "site", ROOT / ".ci/arm64-python", slowdown=12
    )
