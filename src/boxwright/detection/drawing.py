"""Detections drawn on their picture."""

import colorsys
import zlib
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from boxwright.core.detections import Detections
from boxwright.core.images import Picture, read_pixels


def draw(picture: Picture, found: Detections) -> Image.Image:
    """A copy of the picture with each box, its label and its score."""
    image = Image.fromarray(read_pixels(picture))
    pen = ImageDraw.Draw(image)
    unit = max(1.0, max(image.size) / 640)
    font = ImageFont.load_default(round(13 * unit))
    margin = round(2 * unit)
    # Worst first, so that the best end up on top; and all boxes first, so that none crosses a tag.
    ranked = list(zip(found.boxes.tolist(), found.labels, found.scores.tolist(), strict=True))[::-1]
    for box, label, _ in ranked:
        pen.rectangle(box, outline=_colour(label), width=margin)
    for box, label, score in ranked:
        text = f"{' '.join(label.split())} {score:.2f}"
        _, _, right, bottom = pen.textbbox((0, 0), text, font)
        width, height = right + 2 * margin, bottom + margin
        x, y = max(0, min(box[0], image.width - width)), max(0, box[1] - height)
        pen.rectangle((x, y, x + width, y + height), fill=_colour(label))
        pen.text((x + margin, y), text, fill="black", font=font)
    return image


def save_drawing(picture: Picture, found: Detections, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(picture, found).save(path, quality=90, compress_level=1)


def _colour(label: str) -> tuple[int, int, int]:
    """A light colour that depends on the name alone, so that it is the same in every picture."""
    hue = zlib.crc32(label.encode()) / 2**32
    red, green, blue = (round(255 * value) for value in colorsys.hsv_to_rgb(hue, 0.65, 1))
    return red, green, blue
