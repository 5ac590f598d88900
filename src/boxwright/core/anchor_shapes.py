"""The usual ways to list a cell's anchors."""

import math
from collections.abc import Sequence

Shapes = tuple[tuple[float, float], ...]


def default_boxes(sizes: Sequence[float], counts: Sequence[int]) -> tuple[Shapes, ...]:
    """SSD's, for each map: two squares, then ratios 2, 1/2, 3 and 1/3, up to the map's count."""
    shapes = []
    for size, larger, count in zip(sizes, sizes[1:], counts, strict=False):
        between = math.sqrt(size * larger)
        cell = [(size, size), (between, between)]
        for root in (math.sqrt(2), math.sqrt(3)):
            cell += [(size * root, size / root), (size / root, size * root)]
        shapes.append(tuple(cell[:count]))
    return tuple(shapes)


def scales_by_ratios(sizes: Sequence[float], ratios: Sequence[float]) -> Shapes:
    """Faster R-CNN's, for one map: every size at every ratio of width to height."""
    return tuple((s * math.sqrt(r), s / math.sqrt(r)) for r in ratios for s in sizes)
