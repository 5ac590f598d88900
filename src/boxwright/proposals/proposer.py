"""The contract of everything that says where objects might be."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from boxwright.core.boxes import Floats
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Picture, name_of
from boxwright.core.model_folder import ModelInfo
from boxwright.engine.streaming import OnError, Work, stream

LABEL = "object"
DEFAULT_TOP = 1000


class Proposer:
    """Yields scored boxes of no class, best first. Get one from `boxwright.load_proposer`."""

    threads = 1
    folder: Path | None = None
    """Its model's, if it has one."""
    info: ModelInfo | None = None

    def __call__(self, picture: Picture, *, top: int = DEFAULT_TOP) -> Detections:
        return self._work(top)(picture, self.threads)

    def stream(
        self, pictures: Iterable[Picture], *, top: int = DEFAULT_TOP, on_error: OnError = None
    ) -> Iterator[Detections]:
        return stream(self._work(top), pictures, self.threads, on_error)

    def propose(self, picture: Picture, name: str | None, top: int, threads: int) -> Detections:
        """`name` is the picture's path, which a caller that has decoded it still knows."""
        raise NotImplementedError

    def check(self, names: Iterable[str]) -> None:
        """Refuse now if it would have nothing for one of these pictures."""

    def save(self, folder: Path) -> None:
        """Copy all that it needs to `folder`, if it can run on pictures that it has not seen."""

    def _work(self, top: int) -> Work:
        if top < 1:
            raise BoxwrightError(f"the number of proposals must be at least 1, not {top}")
        return lambda picture, threads: replace(
            self.propose(picture, name_of(picture), top, threads), source=picture
        )


def proposals(boxes: Floats, scores: Floats, size: tuple[int, int], name: str | None) -> Detections:
    """`size` is the picture's width and height."""
    return Detections(
        boxes.astype(np.float32),
        scores.astype(np.float32),
        [LABEL] * len(boxes),
        *size,
        name,
        classes=(LABEL,),
    )
