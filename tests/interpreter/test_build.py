"""The wheel, and the build's refusals."""

import re
import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

import build
from native import chibi, compile
from nodwyn.interpreter.bridge import BUILT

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


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with zipfile.ZipFile(folder / build.build_wheel(str(folder))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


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
    assert re.search(r"Tag: cp311-abi3-manylinux_2_\d+_", distribution.read_text("WHEEL"))
    assert any(requirement.startswith("trio") for requirement in distribution.requires)


def test_the_source_archive_has_the_bridge_and_nothing_built(tmp_path):
    with tarfile.open(tmp_path / build.build_sdist(str(tmp_path))) as archive:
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
    with pytest.raises(chibi.BuildError, match=f"{tmp_path} has no Chibi-Scheme 0.12"):
        chibi.provide(tmp_path)


def test_without_apt_the_build_says_how_to_get_chibi(tmp_path, monkeypatch):
    monkeypatch.delenv("CHIBI_PREFIX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(chibi.BuildError, match="CHIBI_PREFIX") as refusal:
        chibi.provide(tmp_path)
    assert len(str(refusal.value).splitlines()) == 2
