"""COCO annotations that are more than an upright box: masks alone, and turned boxes."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from boxwright.data import shapes
from boxwright.data.collector import Collector
from boxwright.data.masks import around_coco_mask
from boxwright.data.numbers import numeric

_CENTRE_AND_DEGREES = (4, "XYWHA_ABS")  # as Detectron2's `bbox_mode` names it
_Polygon = list[list[float] | float]  # x and y by turns, or in pairs


class Mask(msgspec.Struct):
    size: tuple[int, int]
    counts: list[int] | str


class Loose(msgspec.Struct):
    """Whatever an annotation says of its place."""

    image_id: int | str
    category_id: Any = None
    bbox: Any = None
    bbox_mode: Any = None
    segmentation: Any = None
    attributes: Any = None
    rotation: Any = None
    angle: Any = None
    area: Any = None
    iscrowd: Any = None
    difficult: Any = None
    score: Any = None


class Angled(NamedTuple):
    row: tuple[float, ...]
    """As the collector takes it."""
    angle: float
    is_fifth: bool
    """Whether it is the fifth number of `bbox`, which has no agreed meaning."""


def place_of(note: Loose) -> tuple[shapes.Box, float, float | None]:
    """Its box, its turn in radians, and any number that comes with the box but has no unit."""
    values = list(map(numeric, note.bbox)) if isinstance(note.bbox, list) else []
    box = shapes.from_corner(*values[:4]) if len(values) in (4, 5) else shapes.NO_BOX
    if len(values) == 5 and note.bbox_mode in _CENTRE_AND_DEGREES:
        return shapes.from_centre(*values[:4]), math.radians(values[4]), None
    angles = (angle for angle in map(numeric, (note.rotation, note.angle)) if abs(angle) > 0)
    extra = values[4] if len(values) == 5 else next(angles, None)
    if extra is not None or math.isnan(sum(box)) or not values[2] * values[3]:
        outline = _around_segmentation(note.segmentation)
        if not math.isnan(outline[0]):
            return outline, 0, None
    if len(values) == 8:
        return shapes.around_points(values[::2], values[1::2]), 0, None
    attributes = note.attributes if isinstance(note.attributes, dict) else {}
    if abs(degrees := numeric(attributes.get("rotation"))) > 0:  # CVAT's
        return box, math.radians(degrees), None
    return box, 0, extra if values else None


def add_angled(notes: list[Angled], path: Path, into: Collector) -> None:
    rows, angles = np.array([note.row for note in notes], float), [note.angle for note in notes]
    are_fifth = all(note.is_fifth for note in notes)
    if are_fifth and shapes.are_scores(angles):
        into.add_rows(rows, {})
        return
    # Some tools then give the centre for x and y. That shows in which way fits the pictures.
    sizes = np.array([into.size(int(picture)) * 2 for picture in rows[:, 0]])
    cornered = rows[:, 2:6]
    centred = cornered - np.tile((cornered[:, 2:] - cornered[:, :2]) / 2, 2)
    misfits = [
        np.count_nonzero((boxes < -1) | (boxes > sizes + 1)) for boxes in (centred, cornered)
    ]
    anchor = "centre" if are_fifth and misfits[0] < misfits[1] else "top left corner"
    rows[:, 2:6] = centred if anchor == "centre" else cornered
    name, unit = shapes.angle_unit(angles)
    into.report(path, f"its boxes are taken to give their {anchor}, size and angle in {name}")
    into.add_rows(rows, {row: angle * unit for row, angle in enumerate(angles)})


def _around_segmentation(given: Any) -> shapes.Box:
    with suppress(msgspec.ValidationError):
        found: Mask | list[_Polygon | float]
        found = msgspec.convert(given, Mask | list[_Polygon | float], strict=False)
        if isinstance(found, Mask):
            return around_coco_mask(found.counts, found.size[0])
        values = _flat(found)
        return shapes.around_points(values[::2], values[1::2])
    return shapes.NO_BOX


def _flat(nested: object) -> list[Any]:
    return [n for part in nested for n in _flat(part)] if isinstance(nested, list) else [nested]
