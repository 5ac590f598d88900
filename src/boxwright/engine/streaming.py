"""Working through many pictures in order, with some decoding while others are in a network."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

import numpy as np
from PIL import Image

from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.images import Picture, name_of, read_pixels
from boxwright.core.memory import memory_for
from boxwright.core.parallel import ordered_map

OnError = Callable[[PictureError], object] | None
Work = Callable[[Picture, int], Detections]
"""From a picture, and the number of threads that it may use."""

MAX_WORKERS = 4  # each holds one picture's activations
_FEW = 8  # fewer pictures than this do not repay compiling the graph a second time


class _Taken(NamedTuple):
    picture: Picture
    stamp: tuple[int, int] | None = None
    """A file's size and time when it was handed over."""


def stream(
    work: Work, pictures: Iterable[Picture], threads: int, on_error: OnError
) -> Iterator[Detections]:
    """An unreadable picture raises in its turn, or is passed to `on_error` and skipped."""
    if isinstance(pictures, str | bytes | Path):
        raise BoxwrightError("stream takes several pictures; for one, call the model itself")
    return _stream(work, pictures, threads, on_error)


def _stream(
    work: Work, pictures: Iterable[Picture], threads: int, on_error: OnError
) -> Iterator[Detections]:
    rest = map(_take, pictures)
    first = list(islice(rest, _FEW))
    # Several pictures at once, each on a share of the cores, beats one at a time on all.
    workers = min(threads, MAX_WORKERS) if len(first) == _FEW else 1

    def attempt(taken: _Taken | PictureError) -> Detections | PictureError:
        if isinstance(taken, PictureError):
            return taken
        try:
            with memory_for(name_of(taken.picture)):
                found = work(taken.picture, threads // workers)
        except PictureError as error:
            return error
        if _file_stamp(taken.picture) != taken.stamp:
            return PictureError(f"{found.image}: changed while it waited its turn; pass its bytes")
        return found

    for result in ordered_map(attempt, chain(first, rest), workers if workers > 1 else 0):
        if isinstance(result, Detections):
            yield result
        elif on_error is None:
            raise result
        else:
            on_error(result)


def _take(picture: Picture) -> _Taken | PictureError:
    """The picture as it is now: a reader of frames may fill one array or image again and again."""
    if isinstance(picture, Image.Image):
        try:
            with memory_for(None):
                return _Taken(read_pixels(picture))
        except PictureError as error:
            return error
    if isinstance(picture, np.ndarray):
        return _Taken(picture.copy())
    return _Taken(picture, _file_stamp(picture))


def _file_stamp(picture: Picture) -> tuple[int, int] | None:
    if isinstance(picture, str | os.PathLike):
        with suppress(OSError, ValueError):
            status = Path(picture).stat()
            return (status.st_size, status.st_mtime_ns) if S_ISREG(status.st_mode) else None
    return None
