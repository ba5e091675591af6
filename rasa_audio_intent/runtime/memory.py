"""Limits the garbage collector's pauses, and returns freed memory to the operating system."""

import ctypes
import gc
import platform

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_free_memory() -> None:
    """glibc keeps each thread's freed blocks for reuse, which is hundreds of megabytes after a long clip."""
    if _LIBC:
        _LIBC.malloc_trim(0)


def freeze_live_objects() -> None:
    """Exclude the live objects from garbage collection, which stops every thread for half a second to scan Rasa's.

    The objects of an earlier call are examined again, so a replaced model is freed.
    """
    gc.unfreeze()
    gc.collect()
    gc.freeze()
