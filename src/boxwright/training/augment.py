"""Random views of training pictures."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.random import Generator

from boxwright.core import boxes as geometry
from boxwright.core.boxes import Floats, Ints
from boxwright.core.images import Pixels
from boxwright.core.specs import AugmentSpec, ResizeRule
from boxwright.engine.preprocess import resize

FILL = (123, 117, 104)  # ImageNet's mean colour
_LUMA = np.array([0.299, 0.587, 0.114])
_LEAST_VISIBLE = 0.2  # of a cut object's area, for it to stay labelled
_STRETCH = 1.15
_MOSAIC_ZOOM = 0.65
_ON_AN_OBJECT = 0.5  # the share of views that are placed to show one


class View(NamedTuple):
    pixels: Pixels
    boxes: Floats
    classes: Ints


def whole(view: View, size: tuple[int, int], rule: ResizeRule) -> View:
    """The picture stretched to `size` (height, width), as detection sees it."""
    rows, columns = view.pixels.shape[:2]
    boxes = geometry.scale(view.boxes, size[1] / columns, size[0] / rows)
    return View(resize(view.pixels, *size, rule), boxes, view.classes)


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
    canvas: tuple[int, int],
    spec: AugmentSpec,
    rng: Generator,
    rule: ResizeRule = "smooth",
) -> View:
    """Zoom, shift and recolour; at times as one of four pictures that share the canvas.

    Pictures are scaled to about `size`, so a smaller canvas shows a part of one.
    """
    height, width = canvas
    pixels = np.empty((height, width, 3), np.uint8)
    rows, columns = [0, height], [0, width]
    if rng.random() < spec.mosaic:
        for cuts in (rows, columns):
            cuts.insert(1, int(cuts[1] * rng.uniform(0.3, 0.7)))
        size = round(_MOSAIC_ZOOM * size[0]), round(_MOSAIC_ZOOM * size[1])
    boxes: list[Floats] = []
    classes = []
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(columns)):
        source = another() if boxes else view
        tile = _paint(source, size, pixels[top:bottom, left:right], spec, rng, rule)
        boxes.append(tile.boxes + np.array([left, top, left, top]))
        classes.append(tile.classes)
    return _recolour(View(pixels, np.concatenate(boxes), np.concatenate(classes)), spec.colour, rng)


def _paint(
    view: View,
    size: tuple[int, int],
    frame: Pixels,
    spec: AugmentSpec,
    rng: Generator,
    rule: ResizeRule,
) -> View:
    """Put the picture, at about `size`, at a random place in or around `frame`."""
    zoom, stretch = spec.zoom ** rng.uniform(-1, 1), min(spec.zoom, _STRETCH) ** rng.uniform(-1, 1)
    have, room = np.array(view.pixels.shape[1::-1]), np.array(frame.shape[1::-1])  # x, y
    scale = np.array([size[1] * zoom / stretch, size[0] * zoom * stretch]) / have
    # Only what will be seen is resized.
    taken = np.clip(np.rint(room / scale), 1, have).astype(int)
    shown = np.where(taken < have, room, np.clip(np.rint(have * scale), 1, room)).astype(int)
    start, place = rng.integers(have - taken + 1), rng.integers(room - shown + 1)
    if len(view.boxes) and rng.random() < _ON_AN_OBJECT:
        centre = view.boxes[rng.integers(len(view.boxes))].reshape(2, 2).mean(axis=0)
        start = np.clip(centre - taken * rng.uniform(0.1, 0.9, 2), 0, have - taken).astype(int)
    part = view.pixels[start[1] : start[1] + taken[1], start[0] : start[0] + taken[0]]
    frame[0] = FILL
    frame[1:] = frame[0]
    frame[place[1] : place[1] + shown[1], place[0] : place[0] + shown[0]] = resize(
        part, shown[1], shown[0], rule
    )
    moved = geometry.scale(view.boxes - np.tile(start, 2), *(shown / taken))
    boxes = geometry.clip(moved, *shown)
    visible = geometry.area(boxes) > _LEAST_VISIBLE * geometry.area(moved)
    return View(frame, boxes[visible] + np.tile(place, 2), view.classes[visible])


def _recolour(view: View, amount: float, rng: Generator) -> View:
    """Brightness, contrast and saturation, as one affine map of the colours."""
    brightness, contrast, saturation = 1 + amount * rng.uniform(-1, 1, 3)
    mix = brightness * contrast * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    lift = brightness * (1 - contrast) * view.pixels[::8, ::8].mean()
    pixels = cv2.transform(view.pixels, np.column_stack([mix, np.full(3, lift)]))
    return view._replace(pixels=cast(Pixels, pixels))
