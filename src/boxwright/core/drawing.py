"""Boxes drawn on their picture."""

import colorsys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from boxwright.core.boxes import Floats
from boxwright.core.images import Pixels
from boxwright.core.outputs import MARK


def draw_boxes(pixels: Pixels, boxes: Floats, labels: Sequence[str], scores: Floats) -> Image.Image:
    """A copy of the picture with each box, its label and its score."""
    image = Image.fromarray(pixels)
    image.info["comment"] = MARK  # which Pillow writes into a JPEG file
    pen = ImageDraw.Draw(image)
    unit = max(1.0, max(image.size) / 640)
    # Tags in proportion to a huge picture would bury its small objects.
    typical = np.median((boxes[:, 2:] - boxes[:, :2]).max(axis=1)) if len(boxes) else 0
    unit = max(1.0, min(unit, float(typical) / 60))
    font, margin = _font(round(13 * unit), all(map(str.isascii, labels))), round(2 * unit)
    # Worst first, so that the best end up on top; and all boxes first, so that none crosses a tag.
    ranked = list(zip(boxes.tolist(), labels, scores.tolist(), strict=True))[::-1]
    for box, label, _ in ranked:
        pen.rectangle(box, outline=colour_of(label), width=margin)
    for box, label, score in ranked[-100:]:
        text = f"{' '.join(label.split())[:60]} {score:.2f}"
        _, _, right, bottom = pen.textbbox((0, 0), text, font)
        width, height = right + 2 * margin, bottom + margin
        x, y = max(0, min(box[0], image.width - width)), max(0, box[1] - height)
        pen.rectangle((x, y, x + width, y + height), fill=colour_of(label))
        pen.text((x + margin, y), text, fill="black", font=font)
    return image


def colour_of(label: str) -> tuple[int, int, int]:
    """A light colour that depends on the name alone, so that it is the same in every picture."""
    hue = zlib.crc32(label.encode(errors="replace")) / 2**32
    red, green, blue = (round(255 * value) for value in colorsys.hsv_to_rgb(hue, 0.65, 1))
    return red, green, blue


@cache
def _font(size: int, is_ascii: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has little beyond ASCII."""
    for name in () if is_ascii else ("Arial Unicode.ttf", "DejaVuSans.ttf", "arial.ttf"):
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
