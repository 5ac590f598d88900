"""Numba's compiler, with the options that every kernel here shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

unsigned: Any = np.uint64
"""An index of this type spares the check for a negative one."""


def kernel(function: F) -> F:
    """Compiled on first use and cached on disk. It frees the GIL, so threads share the work."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def lean_kernel(function: F) -> F:
    """A kernel that is inlined, and makes no arrays, so need not count references to any."""
    options: Any = {"_nrt": False, "forceinline": True, "fastmath": True}
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
