"""Make the heap images, and prove that the interpreter can be stopped.

build.py runs each step in a process of its own: `python -m native.images STEP FOLDER ...`.
"""

import shutil
import sys
from os import fsencode
from pathlib import Path

from nodwyn.interpreter import bridge, wire
from nodwyn.interpreter.bridge import Fiber, Heap, Status
from nodwyn.interpreter.failures import from_report
from nodwyn.interpreter.sources import Source, scheme_dir, shipped_library
from nodwyn.interpreter.values import Symbol


def save_bare(folder: Path, modules: Path) -> None:
    module = bridge.native(folder)
    handle = module.lib.nw_boot(fsencode(modules), fsencode(scheme_dir()), bridge.limits(module))
    if not handle:
        sys.exit("scheme/runtime/ does not load")
    heap = Heap(module, handle)
    for name in wire.decode(heap.contents(heap.lib.nw_relocate(handle, fsencode(modules)))):
        target = folder / "modules" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(modules / name, target)
    _save(heap, folder / bridge.BARE_IMAGE)


def save_library(folder: Path) -> None:
    """The compiler treats calls of primitives specially, but only the session knows their names.
    So a first load finds them: they are the names that the library leaves undefined."""
    library = shipped_library()
    primitives = _loaded(folder, library, []).run_plain([Symbol("unbound-names")])[1]
    _save(_loaded(folder, library, primitives), folder / bridge.library_image(library))


def prove_stoppable(folder: Path) -> None:
    """The limits depend on how Chibi's library was linked, so each build tries them."""
    bridge.MAX_HEAP_BYTES = 8 << 20
    for source, seconds, expected in [
        ("(let spin () (spin))", 0.05, Status.PAUSED),
        ("(length (map make-vector (make-list 4000 999)))", 60, Status.OUT_OF_MEMORY),
        ("(" * 200_000, 60, Status.TOO_NESTED),
    ]:
        fiber = Fiber(Heap.open(folder / bridge.BARE_IMAGE))
        if fiber.run(wire.encode([Symbol("load"), "trial", source]), seconds, True) != expected:
            sys.exit(
                f"this build of Chibi cannot be stopped in {source[:60]}\nIts library must call "
                "its own functions through the PLT: no -Bsymbolic, no -fno-semantic-interposition."
            )


def _loaded(folder: Path, library: list[Source], primitives: list[Symbol]) -> Heap:
    heap = Heap.open(folder / bridge.BARE_IMAGE)
    heap.run_plain([Symbol("expect-primitives"), *primitives])
    for source in library:
        outcome, *report = heap.run_plain([Symbol("load"), source.name, source.text])
        if outcome == "failed":
            sys.exit(str(from_report(report, heap.names)))
        if outcome != "done":
            sys.exit(f"{source.name} calls {outcome} as it loads, which the library must not do")
    return heap


def _save(heap: Heap, image: Path) -> None:
    with heap as handle:
        if not heap.lib.nw_save(handle, fsencode(image)):
            sys.exit(f"cannot write {image}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
