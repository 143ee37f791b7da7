"""What a long-lived process keeps for good, and giving back what closed sessions held."""

import gc
from functools import cache
from importlib import import_module

# A command imports these on first use, to start quickly. In a daemon that stalls every session.
_SLOW_TO_IMPORT = (
    "httpcore",
    "nodwyn.daemon.methods.every",
    "nodwyn.egress.pool",
    "nodwyn.tools.files.search",
    "nodwyn.tools.shell.tool",
    "nodwyn.tools.files.write",
    "tomlkit",
)


@cache
def load_ahead() -> None:
    for name in _SLOW_TO_IMPORT:
        import_module(name)
    gc.freeze()  # or each full collection would pause to walk all that code again


def give_back() -> None:
    """A session's parts refer to each other, and glibc keeps freed pages until it is asked."""
    import ctypes

    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
