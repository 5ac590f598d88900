"""The checks of boxes, many at a time, and the repairs that are obvious."""

import numpy as np

from boxwright.core.boxes import Flags, Floats, Ints, area

_SLACK = 1.0  # pixels that a box may overhang unremarked, as rounding and 1-based tools do
_MOST_SHARE = 1.5
_MOST_PERCENT = 101
_PIXEL = 0.99  # allowing for rounding


def are_plain(boxes: Floats, sizes: Ints, owners: Ints) -> Flags:
    """A quick sieve for the boxes that need no closer look. `owners` are rows of `sizes`."""
    x1, y1, x2, y2 = boxes.T
    with np.errstate(all="ignore"):
        inside = (x1 >= 0) & (y1 >= 0) & (x2 <= sizes[owners, 0]) & (y2 <= sizes[owners, 1])
        return np.asarray(inside & (x2 - x1 >= _PIXEL) & (y2 - y1 >= _PIXEL))


def repaired(given: Floats, sizes: Ints, trusted: Flags) -> tuple[Floats, Flags, dict[int, str]]:
    """N boxes mended, which to keep, and each faulty one's fault.

    `sizes` is N×4: w, h, w, h. A box is `trusted` to be in pixels if its picture has a plain one.
    """
    low, high = np.minimum(given[:, :2], given[:, 2:]), np.maximum(given[:, :2], given[:, 2:])
    ordered = np.concatenate([low, high], axis=1)
    clipped = np.clip(ordered, 0, sizes)
    with np.errstate(all="ignore"):
        overhangs = (np.abs(clipped - ordered) > _SLACK).any(axis=1)
        narrow, flat = (high - low < _PIXEL).T
        dropped = {
            "is not made of numbers; left out": ~np.isfinite(given).all(axis=1),
            "has no width or height; left out": area(ordered) == 0,
            "lies outside the picture; left out": area(clipped) == 0,
            "is smaller than a pixel, so its numbers may be in another unit; left out": (
                narrow & flat & ~trusted
            ),
        }
    kept = {
        "has its corners swapped; put in order": (ordered != given).any(axis=1),
        "reaches outside the picture; cut to fit": overhangs,
        "is thinner than a pixel; kept": (narrow | flat) & ~trusted,
    }
    faults = {message: np.asarray(found) for message, found in (*dropped.items(), *kept.items())}
    messages = {
        row: next(message for message, found in faults.items() if found[row])
        for row in np.flatnonzero(np.any(list(faults.values()), axis=0)).tolist()
    }
    sound = np.asarray(~np.any(list(dropped.values()), axis=0))
    return np.where(overhangs[:, None], clipped, ordered), sound, messages


def are_small(boxes: Floats) -> Flags:
    """Which boxes have no number too large for a share of the picture."""
    return np.asarray(~(np.abs(boxes) > _MOST_SHARE).any(axis=1))


def fit_percent(boxes: Floats) -> bool:
    return len(boxes) > 0 and not any((boxes[:, side] > _MOST_PERCENT).any() for side in (2, 3))


def percent_signs(boxes: Floats, sizes: Ints) -> int:
    """How many different boxes suggest that a set which fits per cent is in per cent.

    They then fill the top left 100×100 pixels of much larger pictures. `sizes` is N×4.
    """
    boxes = np.unique(boxes[np.isfinite(boxes).all(axis=1)], axis=0)
    fills = boxes[:, 2:].max(axis=0, initial=0).min() > 75 and sizes.min() >= 200
    return len(boxes) if fills and (boxes % 1).any() else 0


def are_shares(small: Floats, alone: bool) -> bool:
    """Whether one label file's boxes, all small, are shares of their pictures.

    Unless it is `alone`, with no boxes in pixels beside it, 0, 0, 1, 1 is a slip of the mouse.
    Where many overhang they are something else, such as centres and sizes.
    """
    boxes = small[np.isfinite(small).all(axis=1) & (area(small) > 0)]
    overhanging = int(((boxes < -0.05) | (boxes > 1.05)).any(axis=1).sum())
    fractions = bool((boxes % 1).any())
    return len(boxes) > 0 and (alone or fractions) and overhanging <= max(1, len(boxes) / 10)
