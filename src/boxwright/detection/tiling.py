"""Detecting in a large picture, tile by tile.

Tiles overlap by half, so an object of up to half a tile lies whole in the tile whose middle is
nearest, and only that tile may report it. Larger objects are left to tiles of twice the side,
and so on up to the whole picture. So no box is ever put together from pieces.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from boxwright.core.boxes import Flags, Floats, Ints, iou
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Pixels, size_of
from boxwright.core.parallel import ordered_map

Found = tuple[Floats, Floats, Ints]
"""Boxes, scores and classes."""
Frame = tuple[int, int, int, int]

SMALLEST_TILE = 64
_MOST_TILES = 50_000
OVERLAP = 0.5
REACH = 0.2  # of a tile, from a cut to a centre: under a quarter, as neighbours differ a little
RIM = 0.01  # of a tile: a box this near a cut may go on beyond it
LARGE = 0.2  # of a coarser tile: smaller boxes are the finer tiles' to find


def check_tile(side: int | None) -> None:
    if side and side < SMALLEST_TILE:
        raise BoxwrightError(f"--tile must be at least {SMALLEST_TILE} pixels, or 0 for none")


def windows(width: int, height: int, side: int, overlap: float) -> list[Frame]:
    """Evenly spread, from edge to edge, and overlapping by at least that share."""
    columns, rows = (_starts(length, side, overlap) for length in (width, height))
    if len(columns) * len(rows) > _MOST_TILES:
        raise BoxwrightError(f"a {width}×{height} picture needs a larger --tile than {side}")
    return [(x, y, min(x + side, width), min(y + side, height)) for y, x in product(rows, columns)]


def detect_in_tiles(
    detect: Callable[[Pixels], Found], pixels: Pixels, side: int, nms_iou: float, workers: int
) -> Found:
    size = size_of(pixels)

    def in_tile(job: tuple[int, Frame]) -> Found:
        tile, (x1, y1, x2, y2) = job
        boxes, scores, classes = detect(pixels[y1:y2, x1:x2])
        boxes = boxes + np.array([x1, y1, x1, y1], np.float32)
        own = _owned(boxes[:, 0::2], x1, x2, size[0], tile) & _owned(
            boxes[:, 1::2], y1, y2, size[1], tile
        )
        if tile > side:
            own &= (boxes[:, 2:] - boxes[:, :2]).max(axis=1) > LARGE * tile
        return boxes[own], scores[own], classes[own]

    parts = ordered_map(in_tile, _jobs(size, side), workers if workers > 1 else 0)
    boxes, scores, classes = map(np.concatenate, zip(*parts, strict=True))
    kept = _suppress(boxes, scores, classes, nms_iou)
    return boxes[kept], scores[kept], classes[kept]


def _starts(length: int, side: int, overlap: float) -> list[int]:
    count = 1 + math.ceil(max(0, length - side) / (side * (1 - overlap)))
    return [round(start) for start in np.linspace(0, max(0, length - side), count)]


def _jobs(size: tuple[int, int], side: int) -> Iterator[tuple[int, Frame]]:
    while True:
        yield from ((side, frame) for frame in windows(*size, side, OVERLAP))
        if side >= max(size):
            return
        side *= 2


def _owned(spans: Floats, start: int, end: int, length: int, tile: int) -> Flags:
    """Along one axis: the boxes that are clear of this tile's cuts, and central enough."""
    centres, reach = spans.mean(axis=1), REACH * tile
    first = (start == 0) | ((spans[:, 0] > start + RIM * tile) & (centres > start + reach))
    last = (end == length) | ((spans[:, 1] < end - RIM * tile) & (centres < end - reach))
    return np.asarray(first & last)


def _suppress(boxes: Floats, scores: Floats, classes: Ints, most: float) -> Ints:
    """Per-class NMS, best first. Sorting by left edge confines each box to its neighbours."""
    alive = np.ones(len(boxes), bool)
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        rows = rows[np.argsort(boxes[rows, 0])]
        own, lefts = boxes[rows], boxes[rows, 0].copy()
        widths = own[:, 2] - lefts
        # A box that starts further left would be too wide to overlap by enough.
        firsts = np.searchsorted(lefts, lefts - widths / max(most, 1e-3))
        lasts = np.searchsorted(lefts, own[:, 2])
        for index in np.argsort(-scores[rows], kind="stable"):
            if alive[rows[index]]:
                near = slice(firsts[index], lasts[index])
                alive[rows[near][iou(own[index : index + 1], own[near])[0] > most]] = False
                alive[rows[index]] = True
    kept = np.flatnonzero(alive)
    return kept[np.argsort(-scores[kept], kind="stable")]
