"""Tuning the allocator, in processes that are Boxwright's own."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory(megabytes: int) -> None:
    """glibc returns each large array to the system, and the next picture faults it back in."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)
