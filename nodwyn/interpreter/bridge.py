"""The compiled bridge (native/), as two plain classes. Nothing here knows of trio."""

import threading
from collections import OrderedDict
from contextlib import suppress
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
# Past this many heaps in one process, the longest unused is parked: it keeps only what differs from
# its image. Waking it takes a millisecond or two.
MAX_AWAKE_HEAPS = 20
LARGEST_PARKED_BYTES = 12 << 20  # a larger one would stall the event loop, and gain little
PARKED_GARBAGE_BYTES = 512 << 10  # one that kept this much is collected before it is parked again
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


def _load(image: Path) -> Any:
    module = native(image.parent)
    handle = module.lib.nw_open(fsencode(image), SPARE_HEAP_BYTES, limits(module))
    if not handle:
        raise NodwynError(f"cannot start Scheme from {image}; {_REBUILD}")
    return handle


@cache
def _pattern(image: Path) -> Any:
    return native(image.parent).lib.nw_make_pattern(_load(image))


_awake: OrderedDict["Heap", Path] = OrderedDict()  # each with its image; the longest unused first
_parking = threading.Lock()  # for the patterns, which change as they are used


class Heap:
    """One Scheme heap. `with heap as handle` wakes it, and keeps other threads out."""

    def __init__(self, module: Any, handle: Any) -> None:
        self.ffi = module.ffi
        self.lib = module.lib
        self.is_settled = True  # no fiber has stopped halfway through a step
        self._handle = handle
        self._lock = threading.Lock()
        self._parked: tuple[Path, bytes] | None = None
        self._last_kept = 0

    @classmethod
    def open(cls, image: Path) -> "Heap":
        with _parking:
            cls._make_room()
            heap = cls(native(image.parent), _load(image))
            _awake[heap] = image
        return heap

    def __enter__(self) -> Any:
        self._lock.acquire()
        if self._parked:
            (image, changes), self._parked = self._parked, None
            with _parking:
                self._make_room()
                self.lib.nw_wake(self._handle, _pattern(image), changes, len(changes))
                _awake[self] = image
        elif self in _awake:
            _awake.move_to_end(self)
        return self._handle

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @staticmethod
    def _make_room() -> None:
        for heap, image in _awake.copy().items():
            if len(_awake) < MAX_AWAKE_HEAPS:
                break
            if heap._lock.acquire(blocking=False):
                with suppress(NodwynError):  # an upgrade has removed its image
                    heap._park(image)
                heap._lock.release()

    def _park(self, image: Path) -> None:
        if self.is_settled and self.lib.nw_heap_size(self._handle) <= LARGEST_PARKED_BYTES:
            if self._last_kept > PARKED_GARBAGE_BYTES:
                self.lib.nw_shrink(self._handle)
            changes = self.contents(self.lib.nw_park(self._handle, _pattern(image)))
            self._parked, self._last_kept = (image, changes), len(changes)
            del _awake[self]

    def contents(self, buffer: Any) -> bytes:
        return bytes(self.ffi.unpack(buffer.data, buffer.size)) if buffer.size else b""

    def names(self, only: str | None = None) -> list[str]:
        wanted = self.ffi.NULL if only is None else only.encode(errors="replace")
        with self as handle:
            found = wire.decode(self.contents(self.lib.nw_names(handle, wanted)))
        return sorted({str(name) for name in found})

    def size(self) -> int:
        with self as handle:
            return int(self.lib.nw_heap_size(handle))

    def shrink(self) -> int:
        with self as handle:
            self.lib.nw_shrink(handle)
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
        with self as handle, _parking:
            _awake.pop(self, None)
            self.lib.nw_close(handle)


class Fiber:
    """One evaluation. A branch's parent waits in `parallel`, or in a sandbox's `eval`."""

    def __init__(self, heap: Heap, parent: "Fiber | None" = None, sandboxed: bool = False) -> None:
        self._heap = heap
        self._lib = heap.lib
        self._input = b""
        # The other half is for the strategy, which goes on after a sandbox has run out.
        self.heap_bytes = MAX_HEAP_BYTES // 2 if sandboxed else MAX_HEAP_BYTES
        above: Any = parent._handle if parent else heap.ffi.NULL
        with heap as machine:
            self._handle: Any = self._lib.nw_spawn(machine, above, self.heap_bytes)
        if not self._handle:
            raise NodwynError("there is no memory for another Scheme evaluation")

    def run(self, answer: bytes | None, seconds: float, may_block: bool) -> int:
        """Start with a job, go on with the answer to a message, or with None end a pause."""
        given: tuple[Any, int] = self._heap.ffi.NULL, 0
        if answer is not None:
            self._input = answer  # C reads it in place, maybe after a pause
            given = answer, len(answer)
        with self._heap:
            status: int = self._lib.nw_run(self._handle, *given, seconds, may_block)
            self._heap.is_settled = status == Status.MESSAGE
        return status

    @property
    def interrupted(self) -> bool:
        """Whether a signal stopped it, maybe halfway through a change to the heap."""
        return bool(self._lib.nw_interrupted(self._handle))

    def message(self) -> bytes:
        return self._heap.contents(self._lib.nw_message(self._handle))

    def trace(self) -> Value:
        if self._handle is None:
            return []
        with self._heap:
            return wire.decode(self._heap.contents(self._lib.nw_trace(self._handle)))

    def drop(self) -> None:
        if self._handle is not None:
            with self._heap:
                self._lib.nw_drop(self._handle)
            self._handle = None
