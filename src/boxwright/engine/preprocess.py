"""From a picture to a network's input. Training and detection resize by the same rule."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from boxwright.core.images import Pixels
from boxwright.core.specs import InputSpec


def resize(pixels: Pixels, height: int, width: int) -> Pixels:
    """Bilinear resize, after halving until it reads every pixel, so that nothing aliases.

    Halving has a fast path in OpenCV; its general area filter is several times slower.
    """
    while True:
        rows, columns = pixels.shape[:2]
        halved = (
            columns // 2 if columns > 2 * width else columns,
            rows // 2 if rows > 2 * height else rows,
        )
        if halved == (columns, rows):
            return cast(Pixels, cv2.resize(pixels, (width, height)))
        pixels = cast(Pixels, cv2.resize(pixels, halved))


def prepare(pixels: Pixels, spec: InputSpec) -> NDArray[np.float32]:
    """The graph's `image` input: 1×3×H×W, RGB from 0 to 255."""
    return resize(pixels, *spec.size).transpose(2, 0, 1)[None].astype(np.float32, order="C")
