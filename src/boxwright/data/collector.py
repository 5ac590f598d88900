"""Gathers what a format's reader finds, and checks every box in one place."""

from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boxwright.core import boxes as geometry
from boxwright.data.sample import Problem, Sample

_SLACK = 1.0  # pixels that a box may overhang unremarked, as rounding and 1-based tools do


class _Picture(NamedTuple):
    path: Path
    width: int
    height: int
    label_file: Path
    split: str | None
    source_id: int | str | None


class Collector:
    def __init__(self) -> None:
        self.classes: dict[str, int] = {}
        self.class_ids: dict[int | str, str] = {}
        """The label files' own id for each class, where they have ids."""
        self.problems: list[Problem] = []
        self._pictures: list[_Picture] = []
        self._rows = array("d")  # picture, class, box, area, difficult, crowd

    def declare(self, names: Iterable[str]) -> None:
        for name in names:
            self.classes.setdefault(name, len(self.classes))

    def report(self, place: object, message: str) -> None:
        self.problems.append(Problem(str(place), message))

    def add_picture(
        self,
        path: Path,
        size: tuple[int, int],
        label_file: Path,
        split: str | None,
        source_id: int | str | None = None,
    ) -> int:
        self._pictures.append(_Picture(path, *size, label_file, split, source_id))
        return len(self._pictures) - 1

    def add_box(
        self,
        picture: int,
        name: str,
        box: tuple[float, float, float, float],
        *,
        area: float | None = None,
        difficult: bool = False,
        crowd: bool = False,
    ) -> None:
        label = self.classes.setdefault(name, len(self.classes))
        self._rows.extend(
            (picture, label, *box, np.nan if area is None else area, difficult, crowd)
        )

    def samples(self) -> list[Sample]:
        """The pictures with their boxes, repaired where there is one obvious way."""
        rows = np.frombuffer(self._rows).reshape(-1, 9)
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        rows = rows[self._repair(rows)]
        boxes, classes = rows[:, 2:6].copy(), rows[:, 1].astype(np.int64)
        areas = np.where(np.isnan(rows[:, 6]), geometry.area(boxes), rows[:, 6])
        difficult, crowd = rows[:, 7] > 0, rows[:, 8] > 0
        starts = np.searchsorted(rows[:, 0], np.arange(len(self._pictures) + 1)).tolist()
        return [
            Sample(
                p.path,
                p.width,
                p.height,
                boxes[own],
                classes[own],
                difficult[own],
                crowd[own],
                areas[own],
                p.split,
                p.source_id,
            )
            for p, own in zip(self._pictures, map(slice, starts, starts[1:]), strict=True)
        ]

    def _repair(self, rows: geometry.Floats) -> geometry.Flags:
        """Mend the rows' boxes in place, report each fault, and say which rows to keep."""
        owners, given = rows[:, 0].astype(np.int64), rows[:, 2:6].copy()
        sizes = np.array([(p.width, p.height) * 2 for p in self._pictures]).reshape(-1, 4)[owners]
        ordered = np.sort(given.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        clipped = np.clip(ordered, 0, sizes)
        with np.errstate(invalid="ignore"):
            overhangs = (np.abs(clipped - ordered) > _SLACK).any(axis=1)
            dropped = {
                "is not made of numbers; left out": ~np.isfinite(given).all(axis=1),
                "has no width or height; left out": geometry.area(ordered) == 0,
                "lies outside the picture; left out": geometry.area(clipped) == 0,
            }
        mended = {
            "has its corners swapped; put in order": (ordered != given).any(axis=1),
            "reaches outside the picture; cut to fit": overhangs,
        }
        faults: dict[str, np.ndarray] = {
            message: np.asarray(found) for message, found in (*dropped.items(), *mended.items())
        }
        names = list(self.classes)
        for row in np.flatnonzero(np.any(list(faults.values()), axis=0)):
            picture = self._pictures[owners[row]]
            corners = ", ".join(f"{value:g}" for value in given[row])
            fault = next(message for message, found in faults.items() if found[row])
            self.report(
                picture.label_file,
                f"{names[int(rows[row, 1])]} box ({corners}) of {picture.path.name} {fault}",
            )
        rows[:, 2:6] = np.where(overhangs[:, None], clipped, ordered)
        return np.asarray(~np.any(list(dropped.values()), axis=0))
