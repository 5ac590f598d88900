"""Tuning the allocator and the garbage collector, and running out of memory."""

import ctypes
import gc
import platform
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from boxwright.core.errors import PictureError

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
# OpenCV and ONNX Runtime raise their own errors, which only the text tells apart.
_NO_MEMORY = re.compile("Insufficient memory|Failed to allocate|bad.alloc", re.I)


class NoMemoryError(PictureError):
    """One picture needed more memory than there was."""


@contextmanager
def memory_for(name: str | None) -> Iterator[None]:
    """Make a lack of memory in the block an error of this one picture."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        traceback.clear_frames(error.__traceback__)  # or they would hold the pixels
        raise NoMemoryError(
            f"{name or 'the picture'}: there is not enough memory for it; scale it down, "
            "or free some"
        ) from None


def keep_freed_memory(megabytes: int) -> None:
    """glibc returns each large array to the system, and the next picture faults it back in.

    Only for processes that are Boxwright's own.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)


def return_freed_memory() -> None:
    """glibc keeps what one thread freed for that thread, where no other can use it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def no_cycle_collection() -> Iterator[None]:
    """For work that makes millions of lasting objects, which Python would search many times."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Keep the garbage collector off what the block imports, during it, afterwards and at exit.

    Only for processes that are Boxwright's own.
    """
    with no_cycle_collection():
        yield
        gc.freeze()
