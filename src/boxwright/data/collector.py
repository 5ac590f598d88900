"""Gathers what a format's reader finds, and checks every box in one place."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from boxwright.core import boxes as geometry
from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.images import Packed, read_size
from boxwright.data.class_names import final_names, in_order
from boxwright.data.entry import Entry
from boxwright.data.repairs import (
    are_plain,
    are_shares,
    are_small,
    fit_percent,
    percent_signs,
    repaired,
)
from boxwright.data.repeats import each_once
from boxwright.data.sample import Problem, Sample
from boxwright.data.shapes import Shape, angle_unit, around_turned

T = TypeVar("T")

_LONGEST_SIDE = 1 << 24
_MOST_UNLABELLED = 0.25  # of a split's pictures; past that, the labelling was not finished
_DOUBT_OF_PERCENT, _SURE_OF_PERCENT = 3, 10  # boxes; a few may lie in one corner by chance


class Collector:
    def __init__(self) -> None:
        self.classes: dict[str, int] = {}
        self.class_ids: dict[int | str, str] = {}
        """The label files' own id for each class, where they have ids."""
        self.split_class_ids: dict[str, dict[int | str, str]] = {}
        """The same for each split, whose file may number them otherwise."""
        self.problems: list[Problem] = []
        self.unread: list[Path] = []
        """Label files that could not be read."""
        self._pictures: list[Entry] = []
        self._rows = array("d")  # picture, class, box, area, difficult, crowd
        self._turns: dict[int, float] = {}  # by row
        self._angles: dict[int, float] = {}  # the same, in a unit yet to be judged
        self._losers: set[int] = set()  # pictures that lost an object

    def declare(self, names: Iterable[str]) -> None:
        for name in names:
            self.classes.setdefault(name, len(self.classes))

    def report(self, place: object, message: str) -> None:
        self.problems.append(Problem(str(place), message))

    def readable(
        self,
        files: Iterable[Path],
        parse: Callable[[Path], T],
        fault: type[BoxwrightError] = BoxwrightError,
    ) -> Iterator[tuple[Path, T]]:
        """Each file with its content. One with this `fault` is reported, and stops no other."""
        for path in files:
            try:
                content = parse(path)
            except fault as error:
                self.report(path, f"{str(error).removeprefix(f'{path}: ')}; left out")
                self.unread.append(path)
            else:
                yield path, content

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
            Entry(file, int(width), int(height), label_file, split, source_id, written)
        )
        return len(self._pictures) - 1

    def size(self, picture: int) -> tuple[int, int]:
        return self._pictures[picture][1:3]

    def add(self, picture: int | None, shapes: Iterable[Shape]) -> None:
        """A picture's objects. Those of one that `add_picture` left out are passed over."""
        if picture is None:
            return
        for name, box, difficult, crowd, turn, angle in shapes:
            if box is None or not name.strip():
                entry = self._pictures[picture]
                lack = "is a point or a line, so has no area" if name.strip() else "has no class"
                what = f"{name.strip() or 'an object'} in {entry.name}"
                self.lose(picture, entry.label_file, f"{what} {lack}")
                continue
            if turn:
                self._turns[len(self._rows) // 9] = turn
            if angle and math.isfinite(angle):  # a column of that name may hold words
                self._angles[len(self._rows) // 9] = angle
            label = self.classes.setdefault(name, len(self.classes))
            self._rows.extend((picture, label, *box, math.nan, difficult, crowd))

    def add_rows(self, rows: geometry.Floats, turns: Mapping[int, float]) -> None:
        """Many boxes at once, as N×9: picture, class, four corners, area, difficult, crowd."""
        self._turns |= {len(self._rows) // 9 + row: turn for row, turn in turns.items()}
        self._rows.frombytes(rows.tobytes())

    def lose(self, picture: int, place: object, reason: str) -> None:
        """Report an object that cannot be read. Its picture is then no negative."""
        self._losers.add(picture)
        self.report(place, f"{reason}; left out")

    def are_negatives(self, place: object, names: Sequence[str], total: int, advice: str) -> bool:
        """Whether these few of `total` pictures, which nobody marked as empty, count as empty."""
        if len(names) <= max(1, _MOST_UNLABELLED * total):
            return True
        count = f"{len(names)} of {total} pictures"
        self.report(place, advice.format(count=count, names=some(names, 3)))
        return False

    def report_unlabelled(self, place: Path, pictures: Iterable[str]) -> None:
        labelled = {picture.file for picture in self._pictures}
        failed = {path.stem for path in self.unread}
        unlabelled = (Path(name) for name in pictures if name not in labelled)
        if others := [path.name for path in unlabelled if path.stem not in failed]:
            self.report(place, f"no label file is for {some(others)}; left out")

    def sort_classes(self) -> None:
        """For formats that list no classes."""
        self._relabel(in_order(self.classes))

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

    def scale_shares(self) -> list[Path]:
        """Where a label file holds shares of the picture, make them pixels. Returns those files."""
        rows = self._table()
        small = np.flatnonzero((np.abs(rows[:, 4]) < 2) | np.isnan(rows[:, 4]))  # a quick sieve
        small = small[are_small(rows[small, 2:6])]
        if not len(small):
            return []
        owners = rows[:, 0].astype(np.int64)
        in_pixels = {self._pictures[i].label_file for i in np.unique(np.delete(owners, small))}
        by_file = defaultdict(list)
        for row in small.tolist():
            by_file[self._pictures[owners[row]].label_file].append(row)
        files, sizes = [], self._sizes()
        for file, own in by_file.items():
            if file not in in_pixels and are_shares(rows[own, 2:6], alone=not in_pixels):
                rows[own, 2:6] *= sizes[owners[own]]
                rows[own, 6] = np.nan
                files.append(file)
        return files

    def scale_percent(self, place: Path) -> None:
        """Where the whole set is in per cent of the picture, make it pixels."""
        rows = self._table()
        if not fit_percent(rows[:, 2:6]):
            return
        sizes = self._sizes()[rows[:, 0].astype(np.int64)]
        signs = percent_signs(rows[:, 2:6], sizes)
        sign = "no coordinate is over 100, though the pictures are much larger"
        if signs >= _SURE_OF_PERCENT:
            rows[:, 2:6] *= sizes / 100
            rows[:, 6] = np.nan
            self.report(place, f"{sign}, so they are taken for per cent; scaled to pixels")
        elif signs >= _DOUBT_OF_PERCENT:
            advice = "if they are per cent, divide them by 100"
            self.report(place, f"{sign}; read as pixels ({advice})")

    def _table(self) -> geometry.Floats:
        return np.frombuffer(self._rows).reshape(-1, 9)

    def _sizes(self) -> geometry.Ints:
        sides = [p.width for p in self._pictures], [p.height for p in self._pictures]
        return np.array(sides * 2, np.int64).T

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

    def samples(self, absent: Collection[str] = ()) -> list[Sample]:
        """The pictures with their boxes, repaired where there is one obvious way.

        Those `absent` are known to be missing, and are left out.
        """
        rows, sizes = self._table(), self._sizes()
        self._turn(rows)
        sound = self._repair(rows, sizes)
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
        kept = each_once(self._pictures, samples, absent, self.report)
        emptied = {index for index in self._losers if not len(samples[index].boxes)}
        if names := [self._pictures[index].name for index in sorted(emptied)]:
            place = self._pictures[min(emptied)].label_file
            self.report(place, f"no box is left in {some(names)}; left out, not taught as empty")
        return [samples[index] for index in kept if index not in emptied]

    def _turn(self, rows: geometry.Floats) -> None:
        """Make each turned box the upright one around it."""
        name, unit = angle_unit(self._angles.values())
        if name == "radians":
            place = self._pictures[int(rows[min(self._angles), 0])].label_file
            self.report(place, "the angles of boxes are all small, so are taken for radians")
        turns = self._turns | {row: angle * unit for row, angle in self._angles.items()}
        for row, turn in turns.items():
            rows[row, 2:7] = *around_turned(rows[row, 2:6].tolist(), turn), np.nan

    def _repair(self, rows: geometry.Floats, sizes: geometry.Ints) -> geometry.Flags:
        """Mend the rows' boxes in place, report each fault, and say which rows to keep."""
        owners, sound = rows[:, 0].astype(np.int64), rows[:, 1] >= 0
        suspects = np.flatnonzero(sound & ~are_plain(rows[:, 2:6], sizes, owners))
        plain_boxes = np.bincount(owners, minlength=len(sizes))
        plain_boxes -= np.bincount(owners[suspects], minlength=len(sizes))
        owners, given, names = owners[suspects], rows[suspects, 2:6], list(self.classes)
        rows[suspects, 2:6], sound[suspects], faults = repaired(
            given, sizes[owners], trusted=plain_boxes[owners] > 0
        )
        for index, fault in faults.items():
            picture = self._pictures[owners[index]]
            corners = ", ".join(f"{value:g}" for value in given[index])
            box = f"{names[int(rows[suspects[index], 1])]} box ({corners}) of {picture.name}"
            self.report(picture.label_file, f"{box} {fault}")
        self._losers.update(owners[~sound[suspects]].tolist())
        return sound
