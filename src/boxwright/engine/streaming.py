"""Working through many pictures in order, with some decoding while others are in a network."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.images import Picture
from boxwright.core.parallel import ordered_map

OnError = Callable[[PictureError], object] | None
Work = Callable[[Picture, int], Detections]
"""From a picture, and the number of threads that it may use."""

MAX_WORKERS = 4  # each holds one picture's activations
_FEW = 8  # fewer pictures than this do not repay compiling the graph a second time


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
    # A video reader may fill one array again and again.
    rest = (p.copy() if isinstance(p, np.ndarray) else p for p in pictures)
    first = list(islice(rest, _FEW))
    # Several pictures at once, each on a share of the cores, beats one at a time on all.
    workers = min(threads, MAX_WORKERS) if len(first) == _FEW else 1

    def attempt(picture: Picture) -> Detections | PictureError:
        try:
            return work(picture, threads // workers)
        except PictureError as error:
            return error

    for result in ordered_map(attempt, chain(first, rest), workers if workers > 1 else 0):
        if isinstance(result, Detections):
            yield result
        elif on_error is None:
            raise result
        else:
            on_error(result)
