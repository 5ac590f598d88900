"""The rows of YOLO label files: a class, then numbers that are shares of the picture.

Four numbers are a box. What further ones mean is not marked, so it is judged from the whole set.
"""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from boxwright.core.errors import BoxwrightError
from boxwright.data import shapes
from boxwright.data.collector import Collector
from boxwright.data.formats.class_lists import class_name
from boxwright.data.numbers import unwrapped


class _LongRow(NamedTuple):
    picture: int
    name: str
    box: shapes.Box
    """From its first four numbers."""
    outline: shapes.Box
    """From all of them, as a polygon."""
    length: int
    last: float
    keypoints: int
    """How many numbers each keypoint has if the row could be a pose: 2 or 3, or else 0."""
    convex: bool
    """Whether, if it could be a pose, it also makes a convex polygon."""


def numbers_in(line: str) -> list[float]:
    """Raises ValueError. Commas part fields where nothing else does, and are decimal otherwise."""
    try:
        return list(map(float, line.split()))
    except ValueError:
        line = unwrapped(line).strip()
    fields = re.split(r"[\s;]+", line.replace(", ", " ").strip(";"))
    fields = line.split(",") if len(fields) == 1 else [f.replace(",", ".") for f in fields]
    return list(map(float, fields))


def are_pixels(values: list[float]) -> bool:
    return min(map(abs, values[:4])) > 2 or min(values[2:4]) > 2


class Rows:
    def __init__(self, names: Mapping[int, str], pose: bool | None, into: Collector) -> None:
        """`pose` is whether the set's description gives keypoints, or None if it has none."""
        self._names, self._pose, self._into = names, pose, into
        self._long: list[_LongRow] = []

    def read(self, text: str, path: Path, picture: int) -> None:
        boxes, size = [], self._into.size(picture)
        for number, line in enumerate(text.splitlines(), start=1):
            if not (line := line.partition("#")[0].strip()):
                continue
            place = f"{path}, line {number}"
            try:
                label, *values = numbers_in(line)
                box = shapes.scaled(shapes.from_centre(*values[:4]), *size)
            except (ValueError, TypeError):
                reason = f"expected a class and 4 numbers or a polygon, found {line[:60]!r}"
                self._into.lose(picture, place, reason)
                continue
            if are_pixels(values):
                raise BoxwrightError(
                    f"{place}: these look like pixels; YOLO wants shares from 0 to 1"
                )
            name = class_name(label, self._names, place)
            if len(values) == 4 or self._pose:
                boxes.append(shapes.Shape(name, box))
                continue
            # An odd number at the end of a polygon is a confidence.
            outline = shapes.scaled(shapes.around_points(values[:-1:2], values[1::2]), *size)
            keypoints = _keypoints(values)
            convex = keypoints == 2 and shapes.is_convex(values[::2], values[1::2])
            row = _LongRow(picture, name, box, outline, len(values), values[-1], keypoints, convex)
            self._long.append(row)
        self._into.add(picture, boxes)

    def finish(self, place: Path) -> None:
        """Add the rows with more than four numbers."""
        unit = self._angle_unit([row for row in self._long if row.length == 5], place)
        is_pose = self._is_pose([row for row in self._long if row.length > 5], place)
        for row in self._long:
            is_tracked = row.length == 6 and row.last > 1 and row.last.is_integer()
            box = row.box if row.length == 5 or is_pose or is_tracked else row.outline
            turn = row.last * unit if row.length == 5 and unit else 0
            self._into.add(row.picture, [shapes.Shape(row.name, box, turn=turn)])

    def _angle_unit(self, rows: list[_LongRow], place: Path) -> float:
        """In radians; 0 where the number after each box is a confidence or a track's id."""
        values = [row.last for row in rows]
        if shapes.are_scores(values):
            return 0
        ids = {value for value in values if value >= 0 and value.is_integer()}
        repeats = max(Counter((row.picture, row.last) for row in rows).values()) > 1
        if ids.issuperset(values) and not repeats and max(ids) <= max(2 * len(ids), 6):
            self._into.report(place, "the number after each box is taken for a track's id")
            return 0
        name, unit = shapes.angle_unit(values)
        self._into.report(place, f"the number after each box is taken for its angle in {name}")
        return unit

    def _is_pose(self, rows: list[_LongRow], place: Path) -> bool:
        kinds = Counter(row.keypoints for row in rows)
        if len({row.length for row in rows}) != 1:
            return False
        if kinds[3] > len(rows) / 2:
            return True
        # A polygon in mid-picture lies in its "box" too. Any triangle is convex, so many must.
        most, could_be_triangles = 0.9 * len(rows), rows[0].length == 6
        are_outlines = len(rows) < 10 if could_be_triangles else sum(r.convex for r in rows) >= most
        if self._pose is None and kinds[2] + kinds[3] >= most and not are_outlines:
            advice = "if they are polygons, add a data.yaml that has no kpt_shape"
            self._into.report(place, f"the rows are taken for boxes with keypoints; {advice}")
            return True
        return False


def _keypoints(values: list[float]) -> int:
    x1, y1, x2, y2 = shapes.from_centre(*values[:4])
    if not (-0.05 < x1 < x2 < 1.05 and -0.05 < y1 < y2 < 1.05):
        return 0
    rest, across, down = values[4:], (x2 - x1) / 10, (y2 - y1) / 10

    def lie_in_box(step: int) -> bool:
        points = zip(rest[::step], rest[1::step], strict=False)
        near = (
            (x1 - across < x < x2 + across and y1 - down < y < y2 + down) or x == y == 0
            for x, y in points
        )
        return all(near)

    if len(rest) % 3 == 0 and (set(rest[2::3]) <= {0, 1, 2} or (len(rest) % 2 and lie_in_box(3))):
        return 3  # the third is a visibility, or a model's confidence
    return 2 if len(rest) % 2 == 0 and lie_in_box(2) else 0
