"""The wheel, and the build's refusals."""

import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

from native import chibi, compile, debian
from native.commands import BuildError
from nodwyn.interpreter.bridge import BUILT
from tests.support.needs import need

USE = """
import trio
from nodwyn.interpreter import bridge
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source, shipped_library

async def main():
    interpreter = await Interpreter.start([], shipped_library(), None)
    source = Source("use", "(list agent-turn (hash-table-size (make-hash-table)))")
    print(await interpreter.load(source, None))
    print((bridge.BUILT / bridge.library_image(shipped_library())).exists())
    mapped = {line.split()[-1] for line in open("/proc/self/maps")}
    print(*[name for name in mapped if "chibi" in name or "/modules/" in name])

trio.run(main)
"""


def hatchling(target, folder):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder]
    subprocess.run(command, cwd=compile.ROOT, check=True)
    return next(folder.iterdir())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return hatchling("wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def unpacked(wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.with_name("site"))
    return wheel.with_name("site")


def test_auditwheel_gives_the_wheel_the_tag_that_it_has(wheel):
    tag = wheel.stem.partition("-cp311-abi3-")[2]
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
    assert tag.startswith("manylinux_2_")
    assert f'consistent with the following platform tag: "{tag}"' in " ".join(report.split())


def test_the_wheel_runs_scheme_from_its_own_files_alone(unpacked):
    output = subprocess.check_output([sys.executable, "-c", USE], cwd=unpacked, text=True)
    value, has_image, libraries = output.splitlines()
    assert (value, has_image) == ("(#<procedure agent-turn> 0)", "True")
    assert all(Path(name).is_relative_to(unpacked) for name in libraries.split())


def test_the_wheel_lists_its_files_and_has_its_metadata(unpacked):
    distribution = PathDistribution(next(unpacked.glob("*.dist-info")))
    listed = {str(file) for file in distribution.files}
    assert listed >= {"nodwyn/scheme/library.txt", "nodwyn/console/index.html"}
    assert any("_built/licences/" in name for name in listed)
    assert all((unpacked / name).is_file() for name in listed)
    assert distribution.entry_points["nodwyn"].value == "nodwyn.cli.main:main"
    assert any(requirement.startswith("trio") for requirement in distribution.requires)


def test_the_source_archive_has_the_bridge_and_nothing_built(tmp_path):
    with tarfile.open(hatchling("sdist", tmp_path)) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names >= {"PKG-INFO", "build.py", "native/fiber.c", "scheme/runtime/core.sld"}
    assert not [name for name in names if name.endswith((".so", ".img", ".pyc"))]


def test_a_build_step_runs_the_checkouts_code_under_pipx(tmp_path, monkeypatch):
    (tmp_path / "native.py").write_text("raise SystemExit('not the checkout')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONSAFEPATH", "1")
    compile._image_step("prove_stoppable", BUILT)


def test_a_prefix_without_chibi_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("CHIBI_PREFIX", str(tmp_path))
    with pytest.raises(BuildError, match=f"{tmp_path} has no Chibi-Scheme 0.12"):
        chibi.provide(tmp_path)


@pytest.fixture
def without_apt(monkeypatch):
    """Nor pkg-config, nor a variable that names a source."""
    monkeypatch.delenv("CHIBI_PREFIX", raising=False)
    monkeypatch.delenv("DEBIAN_MIRROR", raising=False)
    monkeypatch.setenv("PATH", os.devnull)


def test_with_no_mirror_the_build_names_the_ways_on(tmp_path, without_apt):
    with pytest.raises(BuildError, match=r"(?s)no Debian mirror.*wheel.*_MIRROR.*CHIBI_PREFIX"):
        chibi.provide(tmp_path)


@pytest.fixture
def prefix(tmp_path):
    """An installed Chibi: the real library, and little else."""
    made = tmp_path / "package/usr"
    for name in ("include/chibi/eval.h", "share/chibi/init-7.scm", "lib/chibi/ast.so"):
        (made / name).parent.mkdir(parents=True)
        (made / name).touch()
    shutil.copyfile(BUILT / chibi.LIBRARY, made / f"lib/{chibi.LIBRARY}.12.0")
    return made


def test_a_chibi_that_was_installed_again_is_taken_again(tmp_path, prefix, monkeypatch):
    monkeypatch.setenv("CHIBI_PREFIX", str(prefix))
    chibi.provide(tmp_path)
    with (prefix / f"lib/{chibi.LIBRARY}.12.0").open("ab") as library:
        library.write(b"newer")
    assert (chibi.provide(tmp_path) / chibi.LIBRARY).read_bytes().endswith(b"newer")


@pytest.fixture
def pinned_package(tmp_path, prefix, monkeypatch, request):
    """The one package of a mirror on loopback, for a machine without apt."""
    package = tmp_path / debian.POOL / "chibi.deb"
    package.parent.mkdir(parents=True)
    (prefix.parent / "DEBIAN").mkdir(0o755)
    (prefix.parent / "DEBIAN/control").write_text("Package: c1\nVersion: 1\nArchitecture: all\n")
    subprocess.run([need("dpkg-deb"), "-Zxz", "--build", prefix.parent, package], check=True)
    pins = {package.name: sha256(package.read_bytes()).hexdigest()}
    monkeypatch.setattr(debian, "PINNED", dict.fromkeys(debian.PINNED, pins))
    request.getfixturevalue("without_apt")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBIAN_MIRROR", f"http://127.0.0.1:{web.server_port}/")
        yield package
        web.shutdown()


def test_without_apt_the_pinned_packages_come_from_a_mirror(tmp_path, pinned_package):
    laid_out = chibi.provide(tmp_path)
    assert (laid_out / chibi.LIBRARY).read_bytes() == (BUILT / chibi.LIBRARY).read_bytes()
    assert (laid_out / "modules/init-7.scm").exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(Path.unlink, "404"), (lambda file: file.write_text("<html>"), "SHA-256 differs")],
)
def test_a_missing_or_changed_package_is_refused(tmp_path, pinned_package, spoil, cause):
    spoil(pinned_package)
    with pytest.raises(BuildError, match=rf"chibi\.deb.*{cause}"):
        chibi.provide(tmp_path)
    assert not list(tmp_path.glob("chibi-*"))
