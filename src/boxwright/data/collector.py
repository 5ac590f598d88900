"""Gathers what a format's reader finds, and checks every box in one place."""

import math
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from boxwright.core import boxes as geometry
from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.images import Packed, name_of, read_size
from boxwright.data.class_names import final_names
from boxwright.data.sample import Problem, Sample

_LONGEST_SIDE = 1 << 24
_CHUNK = 50_000  # boxes checked at a time, to bound memory
_SLACK = 1.0  # pixels that a box may overhang unremarked, as rounding and 1-based tools do


class _Picture(NamedTuple):
    file: str | Packed
    width: int
    height: int
    label_file: Path
    split: str | None
    source_id: int | str | None
    written: str


def _claim(picture: _Picture) -> tuple[bool, int]:
    """How surely an entry means the file that was found for it."""
    file = Path(str(picture.file))
    if picture.written:
        parts = PureWindowsPath(picture.written).parts
        return file.name == parts[-1], len(set(parts) & set(file.parts))
    label = picture.label_file
    return file.stem == label.stem, len(set(label.parent.parts) & set(file.parts))


class Collector:
    def __init__(self) -> None:
        self.classes: dict[str, int] = {}
        self.class_ids: dict[int | str, str] = {}
        """The label files' own id for each class, where they have ids."""
        self.split_class_ids: dict[str, dict[int | str, str]] = {}
        """The same for each split, whose file may number them otherwise."""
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
        file: str | Packed,
        size: tuple[float, float] | None,
        label_file: Path,
        split: str | None,
        source_id: int | str | None = None,
        written: str = "",
    ) -> int | None:
        """The picture's index. Where `size` is no size it is read, and None means that failed.

        `written` is its name in a file that labels many pictures.
        """
        width, height = size or (0, 0)
        if not (1 <= width <= _LONGEST_SIDE and 1 <= height <= _LONGEST_SIDE):
            try:
                width, height = read_size(file)
            except PictureError as error:
                self.report(label_file, f"{error}; left out")
                return None
        self._pictures.append(
            _Picture(file, int(width), int(height), label_file, split, source_id, written)
        )
        return len(self._pictures) - 1

    def size(self, picture: int) -> tuple[int, int]:
        return self._pictures[picture][1:3]

    def add_box(
        self,
        picture: int,
        name: str,
        box: tuple[float, float, float, float],
        *,
        difficult: bool = False,
        crowd: bool = False,
    ) -> None:
        if not name.strip():
            self.report(self._pictures[picture].label_file, "an object has no class; left out")
            return
        label = self.classes.setdefault(name, len(self.classes))
        self._rows.extend((picture, label, *box, math.nan, difficult, crowd))

    def add_rows(self, rows: geometry.Floats) -> None:
        """Many boxes at once, as N×9: picture, class, four corners, area, difficult, crowd."""
        self._rows.frombytes(rows.tobytes())

    def sort_classes(self) -> None:
        """For formats that list no classes."""
        self._relabel({name: name for name in sorted(self.classes)})

    def drop_if_unused(self, names: Collection[str]) -> None:
        counts = self._counts()
        if any(not counts.get(name, 1) for name in names):
            self._relabel({n: n for n in self.classes if counts[n] or n not in names})

    def settle_classes(
        self, place: Path, rename: Mapping[str, str], pick: Sequence[str] | None
    ) -> None:
        names, notes = final_names(self._counts(), rename, pick)
        for note in notes:
            self.report(place, note)
        self._relabel(names)

    def _table(self) -> geometry.Floats:
        return np.frombuffer(self._rows).reshape(-1, 9)

    def _counts(self) -> dict[str, int]:
        counts = np.bincount(self._table()[:, 1].astype(int) + 1, minlength=len(self.classes) + 1)
        return dict(zip(self.classes, counts[1:].tolist(), strict=True))

    def _relabel(self, names: Mapping[str, str]) -> None:
        """Give classes new names, in this order. The boxes of the others get the class -1."""
        classes = {name: index for index, name in enumerate(dict.fromkeys(names.values()))}
        numbers = [classes[names[old]] if old in names else -1 for old in self.classes]
        labels = self._table()[:, 1]
        labels[:] = np.array([*numbers, -1])[labels.astype(int)]
        self.classes = classes
        for ids in (self.class_ids, *self.split_class_ids.values()):
            ids.update({key: names.get(old, old) for key, old in ids.items()})

    def samples(self) -> list[Sample]:
        """The pictures with their boxes, repaired where there is one obvious way."""
        rows = self._table()
        sizes = np.array([(p.width, p.height) * 2 for p in self._pictures]).reshape(-1, 4)
        sound = rows[:, 1] >= 0
        for start in range(0, len(rows), _CHUNK):
            sound[start : start + _CHUNK] &= self._repair(rows[start : start + _CHUNK], sizes)
        order = np.argsort(rows[:, 0].astype(np.int64) * len(rows) + np.arange(len(rows)))  # stable
        rows = rows[order[sound[order]]]
        self._rows = array("d")
        boxes, classes = rows[:, 2:6].copy(), rows[:, 1].astype(np.int64)
        areas = np.where(np.isnan(rows[:, 6]), geometry.area(boxes), rows[:, 6])
        difficult, crowd = rows[:, 7] > 0, rows[:, 8] > 0
        starts = np.searchsorted(rows[:, 0], np.arange(len(self._pictures) + 1)).tolist()
        samples = [
            Sample(
                p.file,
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
        return self._each_once(samples)

    def _each_once(self, samples: list[Sample]) -> list[Sample]:
        """Where two entries of a split lead to one file, keep the one that really names it."""
        first: dict[tuple[object, str | None], int] = {}
        for index, picture in enumerate(self._pictures):
            other = first.setdefault((picture.file, picture.split), index)
            if other == index:
                continue
            loser, winner = sorted((index, other), key=lambda i: _claim(self._pictures[i]))
            lost, won = self._pictures[loser], self._pictures[winner]
            if _claim(lost) < _claim(won):
                name = lost.written or lost.label_file.stem
                self.report(lost.label_file, f"the picture {name} is missing; left out")
            elif all(
                np.array_equal(getattr(samples[loser], f), getattr(samples[winner], f))
                for f in ("boxes", "classes")
            ):
                self.report(lost.label_file, f"labels {lost.file} a second time; left out")
            else:
                raise BoxwrightError(
                    f"{won.label_file} and {lost.label_file} label {won.file} differently; "
                    "keep one, or name the file to read"
                )
            first[picture.file, picture.split] = winner
        return [samples[index] for index in sorted(first.values())]

    def report_unlabelled(self, place: Path, pictures: Iterable[Path]) -> None:
        labelled = {picture.file for picture in self._pictures}
        if others := [path.name for path in pictures if str(path) not in labelled]:
            self.report(place, f"no label file is for {some(others)}; left out")

    def _repair(self, rows: geometry.Floats, sizes: geometry.Ints) -> geometry.Flags:
        """Mend the rows' boxes in place, report each fault, and say which rows to keep."""
        owners, given = rows[:, 0].astype(np.int64), rows[:, 2:6].copy()
        low, high = np.minimum(given[:, :2], given[:, 2:]), np.maximum(given[:, :2], given[:, 2:])
        ordered = np.concatenate([low, high], axis=1)
        clipped = np.clip(ordered, 0, sizes[owners])
        with np.errstate(all="ignore"):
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
        for row in np.flatnonzero(np.any(list(faults.values()), axis=0) & (rows[:, 1] >= 0)):
            picture = self._pictures[owners[row]]
            corners = ", ".join(f"{value:g}" for value in given[row])
            fault = next(message for message, found in faults.items() if found[row])
            name = Path(str(name_of(picture.file))).name
            self.report(
                picture.label_file,
                f"{names[int(rows[row, 1])]} box ({corners}) of {name} {fault}",
            )
        rows[:, 2:6] = np.where(overhangs[:, None], clipped, ordered)
        return np.asarray(~np.any(list(dropped.values()), axis=0))
