"""Geometry of boxes: rows of x1, y1, x2, y2 in continuous pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def area(boxes: Floats) -> Floats:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of each of N boxes with each of M, as N×M."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    shared = area(np.concatenate([low, high], axis=-1))
    return np.asarray(shared / np.maximum(area(first)[:, None] + area(second) - shared, 1e-12))


def clip(boxes: Floats, width: float, height: float) -> Floats:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def scale(boxes: Floats, x: float, y: float) -> Floats:
    return boxes * np.array([x, y, x, y], boxes.dtype)


def turned(boxes: Floats, width: float, height: float, orientation: int) -> Floats:
    """From a picture as stored, of this size, to it as displayed under an EXIF orientation."""
    corners = boxes.reshape(-1, 2, 2)
    mirrored = np.array([orientation in (2, 3, 7, 8), orientation in (3, 4, 6, 7)])
    corners = np.where(mirrored, np.array([width, height]) - corners, corners)
    return np.sort(corners[..., ::-1] if orientation >= 5 else corners, axis=1).reshape(-1, 4)


def from_xywh(boxes: Floats) -> Floats:
    return np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], axis=1)


def to_xywh(boxes: Floats) -> Floats:
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
