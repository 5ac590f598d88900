"""From a picture to a network's input. Training and detection resize by the same rule."""

import math
from collections.abc import Callable
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from boxwright.core.boxes import Floats, Ints
from boxwright.core.images import Pixels
from boxwright.core.specs import InputSpec, ResizeRule

_BAND = 16_000  # values resized at a time: larger temporaries cost more to allocate than to fill
_SMALLEST = 32  # a sliver of a picture still gets a cell on every map


def resize(pixels: Pixels, height: int, width: int, rule: ResizeRule = "smooth") -> Pixels:
    if rule == "smooth":
        return _smooth(pixels, height, width)
    image = np.rint(_bilinear(pixels, height, width, rule)[0])
    return cast(Pixels, image.transpose(1, 2, 0).astype(np.uint8, order="C"))


def _smooth(pixels: Pixels, height: int, width: int) -> Pixels:
    """Bilinear resize, after halving until it reads every pixel, so that no thin line is lost.

    Halving has a fast path in OpenCV; its general area filter is several times slower.
    """
    while True:
        rows, columns = pixels.shape[:2]
        halved = (
            (columns + 1) // 2 if columns > 2 * width else columns,
            (rows + 1) // 2 if rows > 2 * height else rows,
        )
        if halved == (columns, rows):
            return cast(Pixels, cv2.resize(pixels, (width, height)))
        pixels = cast(Pixels, cv2.resize(pixels, halved))


def input_size(spec: InputSpec, rows: int, columns: int) -> tuple[int, int]:
    """The height and width that a picture is given for the network."""
    if not spec.keep_aspect:
        return spec.size
    scale = min(spec.size[0] / min(rows, columns), spec.size[1] / max(rows, columns))
    whole: Callable[[float], int] = math.floor if spec.resize == "torchvision" else round
    if spec.resize == "tensorflow":
        whole = _round_in_float32
        scale = float(np.float32(scale))
    least = smallest_side(spec)
    return max(least, whole(rows * scale)), max(least, whole(columns * scale))


def smallest_side(spec: InputSpec) -> int:
    return 1 if spec.pad_to >= _SMALLEST or spec.pad_square else _SMALLEST


def _round_in_float32(value: float) -> int:
    return round(float(np.float32(value)))


def as_input(pixels: Pixels) -> NDArray[np.float32]:
    return pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C")


def prepare(pixels: Pixels, spec: InputSpec) -> NDArray[np.float32]:
    """The graph's `image` input: 1×3×H×W, RGB from 0 to 255."""
    height, width = input_size(spec, *pixels.shape[:2])
    if spec.resize == "smooth":
        return as_input(resize(pixels, height, width))
    return _bilinear(pixels, height, width, spec.resize)


def _bilinear(pixels: Pixels, height: int, width: int, rule: ResizeRule) -> NDArray[np.float32]:
    """A framework's own resize, to 1×3×H×W."""
    shift = 0 if rule == "tensorflow" else 0.5  # TensorFlow aligns corners, not centres
    above, below, down = _neighbours(pixels.shape[0], height, shift)
    left, right, across = _neighbours(pixels.shape[1], width, shift)
    # Places along a row of the picture, ordered by channel and then by column.
    lefts, rights = (3 * columns + np.arange(3)[:, None] for columns in (left, right))
    image, step = np.empty((1, 3, height, width), np.float32), max(1, _BAND // lefts.size)
    for band in (slice(top, top + step) for top in range(0, height, step)):
        upper, lower = (
            _blend(rows.take(lefts, axis=1), rows.take(rights, axis=1), across)
            for chosen in (above[band], below[band])
            for rows in [pixels[chosen].reshape(len(chosen), -1)]
        )
        image[0, :, band] = _blend(upper, lower, down[band, None, None]).transpose(1, 0, 2)
    return image


def _neighbours(before: int, after: int, shift: float) -> tuple[Ints, Ints, Floats]:
    """For each new pixel along a side, the two old ones around it and the second's weight.

    Positions are rounded to float32 as the frameworks round them. OpenCV's are more exact, and a
    network can magnify the difference to a tenth of a pixel.
    """
    step = float(np.float32(before) / np.float32(after))
    places = np.maximum(step * (np.arange(after) + shift) - shift, 0).astype(np.float32)
    first = places.astype(np.intp)
    return first, np.minimum(first + 1, before - 1), places - np.floor(places)


def _blend(first: Pixels | Floats, second: Pixels | Floats, weight: Floats) -> NDArray[np.float32]:
    blended: NDArray[np.float32] = np.subtract(second, first, dtype=np.float32)
    blended *= weight
    blended += first
    return blended
