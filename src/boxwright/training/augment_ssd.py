"""The SSD paper's augmentation: colour distortion, zoom out, a crop by overlap, any resampling."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from boxwright.core import boxes as geometry
from boxwright.core.images import Pixels
from boxwright.core.specs import ResizeRule
from boxwright.training.augment import View, whole, window

_LEAST_IOUS = (None, 0.1, 0.3, 0.5, 0.7, 0.9, 0.0)  # None keeps the whole picture
_TRIES = 50
_RESAMPLERS = (
    cv2.INTER_LINEAR,
    cv2.INTER_AREA,
    cv2.INTER_NEAREST,
    cv2.INTER_CUBIC,
    cv2.INTER_LANCZOS4,
)


def paper_ssd(
    view: View, size: tuple[int, int], rng: Generator, rule: ResizeRule = "smooth"
) -> View:
    view = view._replace(pixels=_distort(view.pixels, rng))
    if rng.random() < 0.5:
        view = _zoom_out(view, rng)
    view = _crop(view, rng)
    if rule != "smooth":  # an imported model keeps its own
        return whole(view, size, rule)
    rows, columns = view.pixels.shape[:2]
    pixels = cv2.resize(view.pixels, size[::-1], interpolation=rng.choice(_RESAMPLERS))
    boxes = geometry.scale(view.boxes, size[1] / columns, size[0] / rows)
    return View(cast(Pixels, pixels), boxes, view.classes)


def _distort(pixels: Pixels, rng: Generator) -> Pixels:
    def maybe(low: float, high: float) -> float:
        return rng.uniform(low, high) if rng.random() < 0.5 else (low + high) / 2

    levels = np.arange(256)
    light = ((levels + maybe(-32, 32)) * maybe(0.5, 1.5)).clip(0, 255).astype(np.uint8)
    hue = (levels + round(maybe(-18, 18))) % 180  # OpenCV's hue runs from 0 to 180
    saturation = (levels * maybe(0.5, 1.5)).clip(0, 255)
    table = np.dstack([hue, saturation, levels]).astype(np.uint8)
    hsv = cv2.cvtColor(cv2.LUT(pixels, light), cv2.COLOR_RGB2HSV)
    return cast(Pixels, cv2.cvtColor(cv2.LUT(hsv, table), cv2.COLOR_HSV2RGB))


def _zoom_out(view: View, rng: Generator) -> View:
    rows, columns = view.pixels.shape[:2]
    ratio = rng.uniform(1, 4)
    height, width = int(rows * ratio), int(columns * ratio)
    top, left = (int(rng.integers(spare + 1)) for spare in (height - rows, width - columns))
    return window(view, -left, -top, width, height)


def _crop(view: View, rng: Generator) -> View:
    """A patch that overlaps some object enough. It keeps the objects whose centres it holds."""
    least_iou = _LEAST_IOUS[rng.integers(len(_LEAST_IOUS))]
    if least_iou is None or len(view.boxes) == 0:
        return view
    rows, columns = view.pixels.shape[:2]
    centres = (view.boxes[:, :2] + view.boxes[:, 2:]) / 2
    for _ in range(_TRIES):
        scale = rng.uniform(0.3, 1)
        root = math.sqrt(np.clip(rng.uniform(0.5, 2), scale**2, scale**-2))
        width, height = max(1, int(columns * scale * root)), max(1, int(rows * scale / root))
        left, top = (int(rng.integers(spare + 1)) for spare in (columns - width, rows - height))
        patch = np.array([[left, top, left + width, top + height]], float)
        held = ((centres > patch[:, :2]) & (centres < patch[:, 2:])).all(axis=1)
        if held.any() and geometry.iou(patch, view.boxes).max() >= least_iou:
            pixels, boxes, classes = window(view, left, top, width, height)
            return View(pixels, geometry.clip(boxes[held], width, height), classes[held])
    return view
