"""A bound on the pixels that all requests together hold decoded."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

from boxwright.core.memory import return_freed_memory

_LARGE = 30_000_000  # pixels


class PixelBudget:
    """An upload's size says little of its memory: a PNG of 1 MB can decode to 1 GB."""

    def __init__(self, megapixels: float) -> None:
        self._most = self._free = round(megapixels * 1e6)
        self._line, self._freed = threading.Lock(), threading.Condition()

    @contextmanager
    def share(self, pixels: int) -> Iterator[None]:
        """Wait until there is room for so many pixels, and hold it for the block."""
        if pixels > self._most:
            raise HTTPException(
                413, f"the picture is over the limit of {self._most / 1e6:g} megapixels"
            )
        # One waits at a time, or small pictures could keep a large one out for ever.
        with self._line, self._freed:
            self._freed.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            if pixels > _LARGE:
                return_freed_memory()
            with self._freed:
                self._free += pixels
                self._freed.notify()
