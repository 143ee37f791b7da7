"""The compiled bridge (native/), as two plain classes. Nothing here knows of trio."""

from enum import IntEnum
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from os import fsencode
from pathlib import Path
from typing import Any

from nodwyn.errors import NodwynError
from nodwyn.interpreter import wire
from nodwyn.interpreter.sources import Source, digest
from nodwyn.interpreter.values import Value

BUILT = Path(__file__).with_name("_built")
EXTENSION = "_chibi.abi3.so"
BARE_IMAGE = "bare.img"

# Limit on a Scheme heap: the turn ends, and the interpreter is replaced. Code in a sandbox gets an
# error at half of it.
MAX_HEAP_BYTES = 256 * 2**20
# Limit on the words of Scheme's stack, of which a call takes about 6: the turn ends.
MAX_STACK_WORDS = 900_000
# Limit on the C stack, which nested source and macros use (some thousands of levels): error, and
# the interpreter is replaced.
MAX_C_STACK_BYTES = 4 * 2**20
# Limit on a value passed to a primitive, to json-emit or to a regexp procedure: error.
MAX_MESSAGE_BYTES = 32 * 2**20
SPARE_HEAP_BYTES = 3 << 19
ALARM_NANOSECONDS = 3_000_000  # a fiber that overstays by this much is paused by a signal
# Soak tests set this, to force a collection after every so many allocations.
COLLECT_EVERY = 0

_REBUILD = "run `python build.py` in a checkout, or install nodwyn again"


class Status(IntEnum):
    """Why a fiber stopped running; the same order as in native/api.h."""

    MESSAGE = 0
    PAUSED = 1
    OUT_OF_MEMORY = 2
    OUT_OF_STACK = 3
    TOO_NESTED = 4
    LOST = 5


def library_image(library: list[Source]) -> str:
    return f"library-{digest(library)[:24]}.img"


@cache
def native(folder: Path) -> Any:
    spec = spec_from_file_location("_chibi", folder / EXTENSION)
    assert spec is not None
    try:
        return module_from_spec(spec)
    except ImportError as error:
        raise NodwynError(f"the Scheme interpreter is not built ({error}); {_REBUILD}") from None


def limits(module: Any) -> Any:
    return module.ffi.new(
        "nw_limits *",
        {
            "stack_words": MAX_STACK_WORDS,
            "c_stack_bytes": MAX_C_STACK_BYTES,
            "message_bytes": MAX_MESSAGE_BYTES,
            "message_depth": wire.MAX_DEPTH,
            "alarm_nanoseconds": ALARM_NANOSECONDS,
            "collect_every": COLLECT_EVERY,
        },
    )


class Heap:
    """One Scheme heap. Only one thread may use it at a time."""

    def __init__(self, module: Any, handle: Any) -> None:
        self.ffi = module.ffi
        self.lib = module.lib
        self.handle = handle

    @classmethod
    def open(cls, image: Path) -> "Heap":
        module = native(image.parent)
        handle = module.lib.nw_open(fsencode(image), SPARE_HEAP_BYTES, limits(module))
        if not handle:
            raise NodwynError(f"cannot start Scheme from {image}; {_REBUILD}")
        return cls(module, handle)

    def contents(self, buffer: Any) -> bytes:
        return bytes(self.ffi.unpack(buffer.data, buffer.size)) if buffer.size else b""

    def names(self, only: str | None = None) -> list[str]:
        wanted = self.ffi.NULL if only is None else only.encode(errors="replace")
        found = wire.decode(self.contents(self.lib.nw_names(self.handle, wanted)))
        return sorted({str(name) for name in found})

    def size(self) -> int:
        return int(self.lib.nw_heap_size(self.handle))

    def shrink(self) -> int:
        self.lib.nw_shrink(self.handle)
        return self.size()

    def run_plain(self, job: Value) -> Value:
        """Run a short job to its first message."""
        fiber = Fiber(self)
        try:
            if (status := fiber.run(wire.encode(job), float("inf"), True)) != Status.MESSAGE:
                raise NodwynError(f"the Scheme interpreter failed: {Status(status).name}")
            return wire.decode(fiber.message())
        finally:
            fiber.drop()

    def close(self) -> None:
        self.lib.nw_close(self.handle)


class Fiber:
    """One evaluation. A branch's parent waits in `parallel`, or in a sandbox's `eval`."""

    def __init__(self, heap: Heap, parent: "Fiber | None" = None, sandboxed: bool = False) -> None:
        self._heap = heap
        self._lib = heap.lib
        self._input = b""
        # The other half is for the strategy, which goes on after a sandbox has run out.
        self.heap_bytes = MAX_HEAP_BYTES // 2 if sandboxed else MAX_HEAP_BYTES
        above: Any = parent._handle if parent else heap.ffi.NULL
        self._handle: Any = self._lib.nw_spawn(heap.handle, above, self.heap_bytes)
        if not self._handle:
            raise NodwynError("there is no memory for another Scheme evaluation")

    def run(self, answer: bytes | None, seconds: float, may_block: bool) -> int:
        """Start with a job, go on with the answer to a message, or with None end a pause."""
        if answer is None:
            return int(self._lib.nw_run(self._handle, self._heap.ffi.NULL, 0, seconds, may_block))
        self._input = answer  # C reads it in place, maybe after a pause
        return int(self._lib.nw_run(self._handle, answer, len(answer), seconds, may_block))

    @property
    def interrupted(self) -> bool:
        """Whether a signal stopped it, maybe halfway through a change to the heap."""
        return bool(self._lib.nw_interrupted(self._handle))

    def message(self) -> bytes:
        return self._heap.contents(self._lib.nw_message(self._handle))

    def trace(self) -> Value:
        if self._handle is None:
            return []
        return wire.decode(self._heap.contents(self._lib.nw_trace(self._handle)))

    def drop(self) -> None:
        if self._handle is not None:
            self._lib.nw_drop(self._handle)
            self._handle = None
