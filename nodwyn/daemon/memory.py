"""Give the system back what closed sessions held."""

import gc


def give_back() -> None:
    """A session's parts refer to each other, and glibc keeps freed pages until it is asked."""
    import ctypes

    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
