"""A file of proposals as a proposer."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from boxwright.core.boxes import area
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.files import read_text
from boxwright.core.images import Picture, read_size
from boxwright.core.records import ByPictureName, Record, parse_records
from boxwright.proposals.proposer import LABEL, Proposer


class FileProposer(Proposer):
    """Reads the JSON Lines that `propose` or `detect` wrote."""

    def __init__(self, path: Path) -> None:
        self._path = path
        records = parse_records(read_text(path).split("\n"), path)
        self._rows = ByPictureName((r.image, (_ranked(r), r.width, r.height)) for r in records)

    def propose(self, picture: Picture, name: str | None, top: int) -> Detections:
        if name is None:
            raise BoxwrightError(f"{self._path} lists proposals by file name, so pass a path")
        if (found := self._rows.get(name)) is None:
            raise PictureError(f"{name}: has no line in {self._path}")
        rows, width, height = found
        if width is None or height is None:
            width, height = read_size(Path(name))
        rows = rows[:top]
        return Detections(
            rows[:, :4].copy(), rows[:, 4].copy(), [LABEL] * len(rows), width, height, name
        )


def _ranked(record: Record) -> NDArray[np.float32]:
    """Rows of box and score, best first, without empty boxes."""
    rows = np.array([(*e.box, e.score) for e in record.detections], np.float32).reshape(-1, 5)
    rows = rows[area(rows[:, :4]) > 0]
    return rows[np.argsort(-rows[:, 4], kind="stable")]
