"""Random views of training pictures."""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.random import Generator

from boxwright.core import boxes as geometry
from boxwright.core.boxes import Floats, Ints
from boxwright.core.images import Pixels
from boxwright.core.specs import AugmentSpec
from boxwright.engine.preprocess import resize

FILL = (123, 117, 104)  # ImageNet's mean colour
_LUMA = np.array([0.299, 0.587, 0.114])
_LEAST_VISIBLE = 0.25  # of a cut object's area, for it to stay labelled
_STRETCH = 1.15


class View(NamedTuple):
    pixels: Pixels
    boxes: Floats
    classes: Ints


def whole(view: View, size: tuple[int, int]) -> View:
    """The picture stretched to `size` (height, width), as detection sees it."""
    rows, columns = view.pixels.shape[:2]
    boxes = geometry.scale(view.boxes, size[1] / columns, size[0] / rows)
    return View(resize(view.pixels, *size), boxes, view.classes)


def flip(view: View) -> View:
    width = view.pixels.shape[1]
    boxes = view.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
    return View(cast(Pixels, cv2.flip(view.pixels, 1)), boxes, view.classes)


def window(view: View, left: int, top: int, width: int, height: int) -> View:
    """A rectangle of the picture, filled where it overhangs. Boxes are moved but not cut."""
    rows, columns = view.pixels.shape[:2]
    part = view.pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    margins = (-top, top + height - rows, -left, left + width - columns)
    above, below, before, after = (max(margin, 0) for margin in margins)
    pixels = cv2.copyMakeBorder(part, above, below, before, after, cv2.BORDER_CONSTANT, value=FILL)
    return View(cast(Pixels, pixels), view.boxes - [left, top, left, top], view.classes)


def jitter(
    view: View,
    another: Callable[[], View],
    size: tuple[int, int],
    spec: AugmentSpec,
    rng: Generator,
) -> View:
    """Zoom, shift and recolour; at times as one of four pictures that share the canvas."""
    height, width = size
    if rng.random() >= spec.mosaic:
        return _recolour(_zoomed(view, size, size, spec, rng), spec.colour, rng)
    x, y = (int(side * rng.uniform(0.3, 0.7)) for side in (width, height))
    pixels = np.empty((height, width, 3), np.uint8)
    boxes: list[Floats] = []
    classes = []
    for top, bottom in ((0, y), (y, height)):
        for left, right in ((0, x), (x, width)):
            smaller = (round(0.7 * height), round(0.7 * width))
            source = another() if boxes else view
            tile = _zoomed(source, smaller, (bottom - top, right - left), spec, rng)
            pixels[top:bottom, left:right] = tile.pixels
            boxes.append(tile.boxes + np.array([left, top, left, top]))
            classes.append(tile.classes)
    return _recolour(View(pixels, np.concatenate(boxes), np.concatenate(classes)), spec.colour, rng)


def _zoomed(
    view: View, size: tuple[int, int], frame: tuple[int, int], spec: AugmentSpec, rng: Generator
) -> View:
    """The picture at about `size`, placed at random in or around a frame."""
    zoom, stretch = spec.zoom ** rng.uniform(-1, 1), min(spec.zoom, _STRETCH) ** rng.uniform(-1, 1)
    rows, columns = math.ceil(size[0] * zoom * stretch), math.ceil(size[1] * zoom / stretch)
    top, left = (round(rng.random() * spare) for spare in (rows - frame[0], columns - frame[1]))
    view = window(whole(view, (rows, columns)), left, top, frame[1], frame[0])
    boxes = geometry.clip(view.boxes, frame[1], frame[0])
    visible = geometry.area(boxes) > _LEAST_VISIBLE * geometry.area(view.boxes)
    return View(view.pixels, boxes[visible], view.classes[visible])


def _recolour(view: View, amount: float, rng: Generator) -> View:
    """Brightness, contrast and saturation, as one affine map of the colours."""
    brightness, contrast, saturation = 1 + amount * rng.uniform(-1, 1, 3)
    mix = brightness * contrast * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    lift = brightness * (1 - contrast) * view.pixels[::8, ::8].mean()
    pixels = cv2.transform(view.pixels, np.column_stack([mix, np.full(3, lift)]))
    return view._replace(pixels=cast(Pixels, pixels))
