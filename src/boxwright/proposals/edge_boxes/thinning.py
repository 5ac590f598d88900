"""From a soft edge map to lines one pixel wide, and the direction across them."""

import math

import cv2
import numpy as np

from boxwright.core.boxes import Floats
from boxwright.proposals.edge_boxes.jit import kernel

_TRIANGLE = np.array([1, 2, 3, 4, 5, 4, 3, 2, 1], np.float32) / 25


def thin(edges: Floats, least: float) -> tuple[Floats, Floats]:
    """The ridges of `edges` that are above `least`, and their normals' angles from 0 to π."""
    blurred = cv2.sepFilter2D(edges, -1, _TRIANGLE, _TRIANGLE)
    xx, xy, yy = (np.asarray(cv2.Sobel(blurred, -1, x, 2 - x), np.float32) for x in (2, 1, 0))
    ridges, angles = np.zeros_like(edges), np.zeros_like(edges)
    _keep_ridges(edges, xx, xy, yy, least, ridges, angles)
    return ridges, angles


@kernel
def _keep_ridges(
    edges: Floats, xx: Floats, xy: Floats, yy: Floats, least: float, ridges: Floats, angles: Floats
) -> None:
    for y in range(edges.shape[0]):
        for x in range(edges.shape[1]):
            strength = edges[y, x]
            if strength <= least:
                continue
            # The direction in which the map curves down most steeply.
            angle = 0.5 * math.atan2(-2 * xy[y, x], yy[y, x] - xx[y, x]) % math.pi
            across, down = math.cos(angle), math.sin(angle)
            for step in (-1, 1, -2, 2):
                if _sample(edges, x + step * across, y + step * down) > strength:
                    break
            else:
                ridges[y, x], angles[y, x] = strength, angle


@kernel
def _sample(values: Floats, x: float, y: float) -> float:
    x, y = min(max(x, 0), values.shape[1] - 1.001), min(max(y, 0), values.shape[0] - 1.001)
    left, top = int(x), int(y)
    upper = values[top, left] + (x - left) * (values[top, left + 1] - values[top, left])
    lower = values[top + 1, left] + (x - left) * (values[top + 1, left + 1] - values[top + 1, left])
    return float(upper + (y - top) * (lower - upper))
