"""Build all that the interpreter needs at run time, doing only the steps whose inputs changed."""

import fcntl
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from native import chibi
from native.commands import BuildError, run
from nodwyn.interpreter import bridge
from nodwyn.interpreter.sources import shipped_library

NATIVE = Path(__file__).resolve().parent
ROOT = NATIVE.parent
CACHE = ROOT / ".build"


def build_into(target: Path) -> None:
    """Files are swapped in one by one, so processes that are using `target` go on working."""
    with _cache() as cache:
        source = chibi.provide(cache)
        staged = source.with_name(f"{source.name}-built")
        staged.mkdir(exist_ok=True)
        inputs = [Path(__file__), source / chibi.LIBRARY, *NATIVE.glob("*.[ch]")]
        _step(staged / ".bridge", inputs, lambda: _compile_bridge(source, staged))
        inputs += [NATIVE / "images.py", *(ROOT / "scheme/runtime").iterdir()]
        _step(staged / ".runtime", inputs, lambda: _save_runtime(source, staged))
        try:
            _save_library(staged)
        finally:
            _publish(staged, target)


@contextmanager
def _cache() -> Iterator[Path]:
    """The checkout's cache, locked; or a passing one, if the checkout is somebody else's."""
    if not os.access(CACHE if CACHE.exists() else ROOT, os.W_OK):
        with TemporaryDirectory() as folder:
            yield Path(folder)
        return
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE


def _step(stamp: Path, inputs: Iterable[Path], action: Callable[[], None]) -> None:
    contents = b"".join(path.read_bytes() for path in sorted(inputs))
    state = sha256(contents + shlex.join(_compiler()).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != state:
        stamp.unlink(missing_ok=True)
        action()
        stamp.write_text(state)


def _compiler() -> list[str]:
    flags = [os.environ.get(name, "") for name in ("CPPFLAGS", "CFLAGS", "LDFLAGS")]
    return shlex.split(" ".join([os.environ.get("CC") or "cc", "-O2", *flags]))


def _compile_bridge(source: Path, staged: Path) -> None:
    from cffi import FFI

    print("Compiling the bridge", flush=True)
    headers = Path(sysconfig.get_path("include"))
    compiler = _compiler()
    if not (shutil.which(compiler[0]) and (headers / "Python.h").exists()):
        raise BuildError(
            "nodwyn needs a C compiler and Python's headers. On Debian: apt install gcc python3-dev"
        )
    shutil.copyfile(source / chibi.LIBRARY, staged / chibi.LIBRARY)
    shutil.copytree(source / "licences", staged / "licences", dirs_exist_ok=True)
    ffi = FFI()
    ffi.cdef((NATIVE / "api.h").read_text())
    ffi.set_source("_chibi", '#include "api.h"')
    glue = staged / ".glue.c"
    with redirect_stdout(None):
        ffi.emit_c_code(str(glue))
    # No SEXP_ flag is passed: Chibi's headers already match its library.
    run(
        *compiler,
        *("-shared", "-fPIC", "-Wall", "-D_GNU_SOURCE=", "-fno-strict-aliasing"),
        *(f"-I{NATIVE}", f"-I{headers}", "-isystem", source / "include"),
        *(glue, *sorted(NATIVE.glob("*.c"))),
        *(f"-L{staged}", f"-l:{chibi.LIBRARY}", "-ldl", "-Wl,-rpath,$ORIGIN"),
        *("-o", staged / bridge.EXTENSION),
    )


def _save_runtime(source: Path, staged: Path) -> None:
    print("Saving the runtime's image", flush=True)
    _remove_images(staged, "*.img")
    shutil.rmtree(staged / "modules", ignore_errors=True)
    _image_step("save_bare", staged, source / "modules")
    _image_step("prove_stoppable", staged)


def _save_library(staged: Path) -> None:
    if not (staged / bridge.library_image(shipped_library())).exists():
        print("Saving the library's image", flush=True)
        _remove_images(staged, "library-*.img")
        _image_step("save_library", staged)


def _remove_images(folder: Path, pattern: str) -> None:
    for image in folder.glob(pattern):
        image.unlink()


def _image_step(name: str, *paths: Path) -> None:
    # pipx sets this variable, which would keep ROOT off the child's path.
    env = os.environ | {"PYTHONSAFEPATH": ""}
    run(sys.executable, "-m", "native.images", name, *paths, cwd=ROOT, env=env)


def _publish(staged: Path, target: Path) -> None:
    wanted = {target / path.relative_to(staged): path for path in staged.rglob("[!.]*.*")}
    for destination, path in wanted.items():
        if not destination.exists() or destination.read_bytes() != path.read_bytes():
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, partial := destination.with_name(".partial"))
            partial.replace(destination)
    for path in list(target.rglob("*")):
        if path.is_file() and path not in wanted:
            path.unlink()
