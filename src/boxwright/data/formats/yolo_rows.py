"""The rows of YOLO label files: a class, then numbers that are shares of the picture.

Four numbers are a box. What further ones mean is not marked, so it is judged from the whole set.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from boxwright.core.errors import BoxwrightError
from boxwright.data import shapes
from boxwright.data.collector import Collector
from boxwright.data.formats.class_lists import class_name
from boxwright.data.numbers import unwrapped

_OBB_HEADER = "YOLO_OBB"  # labelImg_OBB's rows are a centre and a size in pixels, and degrees


class _Look(Enum):
    """What one long row looks like by itself."""

    POLYGON = auto()
    EITHER = auto()
    LIKELY_POSE = auto()
    POSE = auto()


class _LongRow(NamedTuple):
    picture: int
    name: str
    box: shapes.Box
    """From its first four numbers."""
    outline: shapes.Box
    """From all of them, as a polygon."""
    length: int
    last: float
    look: _Look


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
        is_obb, text = text.startswith(_OBB_HEADER), text.removeprefix(_OBB_HEADER)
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
            name = class_name(label, self._names, place)
            if is_obb and len(values) == 5 and are_pixels(values):
                turn = math.radians(values[4])
                boxes.append(shapes.Shape(name, shapes.from_centre(*values[:4]), turn=turn))
                continue
            if are_pixels(values):
                raise BoxwrightError(
                    f"{place}: these look like pixels; YOLO wants shares from 0 to 1"
                )
            if len(values) == 4 or self._pose:
                boxes.append(shapes.Shape(name, box))
                continue
            # An odd number at the end of a polygon is a confidence.
            outline = shapes.scaled(shapes.around_points(values[:-1:2], values[1::2]), *size)
            row = _LongRow(picture, name, box, outline, len(values), values[-1], _look(values))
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
        looks = Counter(row.look for row in rows)
        if looks[_Look.POSE] > len(rows) / 2:
            return True
        if self._pose is not None or len({row.length for row in rows}) != 1:
            return False
        if looks[_Look.POLYGON] > len(rows) / 10:
            return False
        # Any triangle is convex, so there only the number of rows that fit a pose is a sign.
        are_triangles = rows[0].length == 6
        if looks[_Look.EITHER] < 0.9 * len(rows) or (are_triangles and len(rows) >= 10):
            advice = "if they are polygons, add a data.yaml that has no kpt_shape"
            self._into.report(place, f"the rows are taken for boxes with keypoints; {advice}")
            return True
        if are_triangles:
            advice = "if they are boxes with a keypoint, add a data.yaml that has kpt_shape"
            self._into.report(place, f"the rows are taken for triangles; {advice}")
        return False


def _look(values: list[float]) -> _Look:
    """A pose is a box, then x and y for each keypoint, each perhaps with a third number."""
    x1, y1, x2, y2 = shapes.from_centre(*values[:4])
    if not (-0.05 < x1 < x2 < 1.05 and -0.05 < y1 < y2 < 1.05):
        return _Look.POLYGON
    rest, across, down = values[4:], (x2 - x1) / 10, (y2 - y1) / 10

    def are_keypoints(numbers: list[float], step: int) -> bool:
        return len(numbers) % step == 0 and all(
            (x1 - across < x < x2 + across and y1 - down < y < y2 + down) or x == y == 0
            for x, y in zip(numbers[::step], numbers[1::step], strict=True)
        )

    # No polygon has a visibility of 2 among its shares, or an odd count of them.
    are_visibilities = len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}
    if are_visibilities and (2 in rest[2::3] or len(rest) % 2):
        return _Look.POSE
    if len(rest) % 2 and are_keypoints(rest, 3):
        return _Look.POSE
    layouts = [(rest, 2), (rest, 3)]
    if len(rest) > 4:  # a model's confidence may end the row
        layouts += [(rest[:-1], 2), (rest[:-1], 3)]
    if not any(are_keypoints(*layout) for layout in layouts):
        return _Look.POLYGON
    # A polygon in mid-picture lies in its "box" too, and so does its second corner.
    is_outline = are_keypoints(values[2:4], 2) and shapes.is_convex(values[:-1:2], values[1::2])
    return _Look.EITHER if is_outline else _Look.LIKELY_POSE
