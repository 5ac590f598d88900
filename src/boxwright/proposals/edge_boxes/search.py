"""The box search: slide windows, score and refine each, suppress."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from boxwright.core.boxes import Floats, Ints
from boxwright.core.specs import EdgeBoxesSpec
from boxwright.proposals.edge_boxes.groups import find_groups
from boxwright.proposals.edge_boxes.jit import kernel
from boxwright.proposals.edge_boxes.scoring import LEAST_STEP, score_and_refine, scratch_for


def search(
    edges: Floats, angles: Floats, spec: EdgeBoxesSpec, top: int, threads: int = 1
) -> tuple[Floats, Floats]:
    """The best `top` boxes in a thinned float32 edge map, and their scores."""
    groups = find_groups(edges, angles, spec)
    height, width = edges.shape
    shapes, step = _window_shapes(spec, max(height, width)), (1 - spec.alpha) / (1 + spec.alpha)

    def part(number: int) -> tuple[Ints, Floats]:
        windows = _slide(shapes, step, width, height)[number::threads].copy()
        scores, scratch = np.empty(len(windows), np.float32), scratch_for(groups, spec.kappa)
        score_and_refine(groups, scratch, windows, scores, step, spec.min_score)
        return windows[scores > 0], scores[scores > 0]

    with ThreadPoolExecutor(threads) as pool:
        boxes, scores = map(np.concatenate, zip(*pool.map(part, range(threads)), strict=True))
    # Ties go by position, so that the result does not depend on the number of threads.
    places = (boxes[:, 0] * 31 + boxes[:, 1] * 1021 + boxes[:, 2] * 7919 + boxes[:, 3]) & 0xFFFFFF
    order = np.argsort(-((scores.view(np.int32).astype(np.int64) << 24) + places))
    boxes, scores = boxes[order].astype(np.float32) + 0.5, scores[order]
    kept = suppress(boxes, spec.beta, spec.eta, min(top, len(boxes)))
    return boxes[kept], scores[kept]


def _window_shapes(spec: EdgeBoxesSpec, longest: int) -> Ints:
    """Widths and heights, so spaced that a window overlaps its neighbour by `alpha`."""
    smallest, stretch = math.sqrt(spec.min_box_area), (1 + spec.alpha) / (2 * spec.alpha)
    scales = math.ceil(2 * math.log(smallest / longest, spec.alpha))
    reach = int(math.log(spec.max_aspect_ratio, stretch**2))
    sides = smallest * spec.alpha ** (-np.arange(scales)[:, None] / 2)
    ratios = stretch ** np.arange(-reach, reach + 1)
    return np.stack([sides * ratios, sides / ratios], axis=-1).reshape(-1, 2).astype(np.int64)


@kernel
def _slide(shapes: Ints, step: float, width: int, height: int) -> Ints:
    """Every window. The last of a row or column reaches or overhangs the far edge."""
    windows, count = np.empty((0, 4), np.int32), 0
    for filling in (False, True):
        if filling:
            windows, count = np.empty((count, 4), np.int32), 0
        for index in range(len(shapes)):
            w, h = shapes[index, 0], shapes[index, 1]
            across, down = max(LEAST_STEP, int(w * step)), max(LEAST_STEP, int(h * step))
            for y in range(0, height - h + down, down):
                for x in range(0, width - w + across, across):
                    if filling:
                        windows[count, 0], windows[count, 1] = x, y
                        windows[count, 2] = min(x + w, width - 1)
                        windows[count, 3] = min(y + h, height - 1)
                    count += 1
    return windows


@kernel
def suppress(boxes: Floats, beta: float, eta: float, top: int) -> Ints:
    """Greedy NMS over sorted boxes. The allowed overlap shrinks by `eta` with each box kept."""
    chosen, count = np.empty(top, np.int64), 0
    lefts, tops, rights, bottoms, areas = (
        np.empty(top, np.float32),
        np.empty(top, np.float32),
        np.empty(top, np.float32),
        np.empty(top, np.float32),
        np.empty(top, np.float32),
    )
    zero = np.float32(0)
    for index in range(len(boxes)):
        if count == top:
            break
        x1, y1, x2, y2 = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        area, share, covered = (x2 - x1) * (y2 - y1), np.float32(beta / (1 + beta)), False
        for kept in range(count):  # no early exit, so that it compiles to vector instructions
            w = max(min(x2, rights[kept]) - max(x1, lefts[kept]), zero)
            h = min(y2, bottoms[kept]) - max(y1, tops[kept])
            covered |= w * h > share * (area + areas[kept])
        if not covered:
            lefts[count], tops[count], rights[count], bottoms[count] = x1, y1, x2, y2
            areas[count], chosen[count] = area, index
            count += 1
            beta *= eta if beta > 0.5 else 1
    return chosen[:count]
