"""From the shapes that labelling tools draw to the upright boxes around them."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from boxwright.core.boxes import Ints

Box = tuple[float, float, float, float]

NO_BOX: Box = (math.nan,) * 4


class Shape(NamedTuple):
    """One object as a reader found it."""

    name: str
    box: Box | None
    """None for a point or a line."""
    difficult: bool = False
    crowd: bool = False
    turn: float = 0.0
    """Radians by which the box is turned about its centre, either way."""
    angle: float = 0.0
    """The same, where the file does not say whether in degrees or in radians."""


def from_corner(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def scaled(box: Box, across: float, down: float) -> Box:
    return box[0] * across, box[1] * down, box[2] * across, box[3] * down


def around_points(xs: Sequence[float], ys: Sequence[float]) -> Box:
    if not xs or len(xs) != len(ys) or math.isnan(sum(xs) + sum(ys)):
        return NO_BOX
    return min(xs), min(ys), max(xs), max(ys)


def is_convex(xs: Sequence[float], ys: Sequence[float]) -> bool:
    """Whether the outline bends the same way at every corner."""
    edges = [complex(xs[n] - xs[n - 1], ys[n] - ys[n - 1]) for n in range(len(xs))]
    bends = [(edges[n - 1].conjugate() * edge).imag for n, edge in enumerate(edges)]
    return min(bends) >= 0 or max(bends) <= 0


def around_turned(box: Box, turn: float) -> Box:
    x1, y1, x2, y2 = box
    cosine, sine = map(abs, _direction(turn))
    width, height = abs(x2 - x1), abs(y2 - y1)
    size = width * cosine + height * sine, width * sine + height * cosine
    return from_centre((x1 + x2) / 2, (y1 + y2) / 2, *size)


def around_turned_at_corner(box: Box, turn: float) -> Box:
    """For a box that is turned clockwise about its top left corner."""
    x, y, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
    cosine, sine = _direction(turn)
    centre = x + (width * cosine - height * sine) / 2, y + (width * sine + height * cosine) / 2
    return around_turned(from_centre(*centre, width, height), turn)


def around_ellipse(x: float, y: float, a: float, b: float, turn: float = 0) -> Box:
    """`a` and `b` are its radii, across and down before the turn."""
    cosine, sine = _direction(turn)
    across, down = math.hypot(a * cosine, b * sine), math.hypot(a * sine, b * cosine)
    return from_centre(x, y, 2 * across, 2 * down)


def _direction(turn: float) -> tuple[float, float]:
    return (math.cos(turn), math.sin(turn)) if math.isfinite(turn) else (math.nan, math.nan)


def around_runs(starts: Ints, ends: Ints, line: int) -> Box:
    """For a mask given as runs of pixels, counted along lines of this length.

    The box's x is along the lines. A run covers `start` up to but without `end`.
    """
    first, last = starts[ends > starts], ends[ends > starts] - 1
    if not len(first) or line < 1:
        return NO_BOX
    wraps = bool(np.any(first // line != last // line))
    x1, x2 = (0, line) if wraps else ((first % line).min(), (last % line).max() + 1)
    return float(x1), float(first.min() // line), float(x2), float(last.max() // line + 1)


def angle_unit(angles: Collection[float]) -> tuple[str, float]:
    """The name of the unit that a whole set's angles are in, and its size in radians."""
    real = [angle for angle in angles if math.isfinite(angle)]
    small = all(abs(angle) <= 2 * math.pi + 0.01 for angle in real)
    in_radians = small and not all(map(float.is_integer, real))
    return ("radians", 1.0) if in_radians else ("degrees", math.pi / 180)


def are_scores(values: Iterable[float]) -> bool:
    """Whether the numbers that follow a set's boxes are confidences, and so no angles."""
    distinct = set(values)
    has_upright = 0 in distinct and not distinct <= {0, 1}  # nothing is found with no confidence
    return not has_upright and not any(value < 0 or value > 1 for value in distinct)
