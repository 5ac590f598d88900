"""The enclosed-contour score of a box, and moving a box's sides to raise it.

Boxes here are whole pixels x1, y1, x2, y2, whose sides run along those pixels.
"""

from typing import NamedTuple

import numpy as np

from boxwright.core.boxes import Floats, Ints
from boxwright.proposals.edge_boxes.groups import WEAKEST_LINK, Groups
from boxwright.proposals.edge_boxes.jit import lean_kernel
from boxwright.proposals.edge_boxes.jit import unsigned as u

LEAST_STEP = 2


class Scratch(NamedTuple):
    """One thread's working memory."""

    spans: Floats
    """What a score is divided by, for each half perimeter."""
    ties: Floats
    """Each group's tie to the box's sides, added to `base`, so that none is ever cleared."""
    base: Floats
    queue: Ints
    """The links that are still to be followed."""


def scratch_for(groups: Groups, kappa: float) -> Scratch:
    count, spans = len(groups.table), np.arange(sum(groups.row_marks.shape)).clip(1) ** kappa
    return Scratch(spans * 1.0, np.zeros(count), np.zeros(1), np.empty(64 * count, np.uint32))


@lean_kernel
def score_and_refine(
    groups: Groups, scratch: Scratch, boxes: Ints, scores: Floats, step: float, min_score: float
) -> None:
    """Fill in each box's score, or 0 if under `min_score`. The others move to a better one."""
    height, width = groups.row_marks.shape
    for index in range(len(boxes)):
        box = boxes[index]
        best = _score(groups, scratch, box[0], box[1], box[2], box[3], min_score)
        across, down = int((box[2] - box[0]) * step) >> 1, int((box[3] - box[1]) * step) >> 1
        while best > 0 and max(across, down) > LEAST_STEP:
            for side in (1, 3, 0, 2):
                start, end = box[side], (height if side & 1 else width) - 1
                outward = max(1, down if side & 1 else across) * (1 if side > 1 else -1)
                for move in (outward, -outward):
                    box[side] = min(max(start + move, 0), end)
                    if box[side] != start and box[0] < box[2] and box[1] < box[3]:
                        trying = _score(groups, scratch, box[0], box[1], box[2], box[3], best)
                        if trying > 0:
                            best = trying
                            break
                    box[side] = start
            across, down = across >> 1, down >> 1
        scores[index] = best


@lean_kernel
def _score(g: Groups, s: Scratch, x1: int, y1: int, x2: int, y2: int, to_beat: float) -> float:
    """The mass inside, less the edges in the middle, less each group's tie to the sides.

    A tie is the best chain of affinities. Every term only lowers the score, so this gives up,
    with 0, as soon as it falls to `to_beat`.
    """
    w, h = (x2 - x1) >> 1, (y2 - y1) >> 1
    left, top, span = x1 + (w >> 1), y1 + (h >> 1), s.spans[u(w + h)]
    mass = _total(g.mass_sums, x1, y1, x2, y2) - _total(g.edge_sums, left, top, left + w, top + h)
    needed = to_beat * span + 1e-4
    if mass <= needed:
        return 0.0
    s.base[0] += 2
    base, queued, done, room = s.base[0], u(0), u(0), u(len(s.queue) - 2)
    for first, last in (
        (g.row_marks[u(y1), u(x1)], g.row_marks[u(y1), u(x2)]),
        (g.row_marks[u(y2), u(x1)], g.row_marks[u(y2), u(x2)]),
        (g.column_marks[u(x1), u(y1)], g.column_marks[u(x1), u(y2)]),
        (g.column_marks[u(x2), u(y1)], g.column_marks[u(x2), u(y2)]),
    ):
        for run in range(first >> 1, (last + 1) >> 1):
            number = g.runs[u(run)]
            group, new = g.table[number], s.ties[number] < base
            s.ties[number], s.queue[queued] = base + 1, group["first_link"]
            queued += u(new & (group["first_link"] > 0))
            mass -= group["mass"] * (new & _within(group["x"], group["y"], x1, y1, x2, y2))
    # One flat loop with no branch in it: mispredicted branches cost more than all the rest.
    while (done < queued) & (mass > needed) & (queued < room):
        link = g.links[s.queue[done]]
        done += u(1)
        s.queue[queued] = link["next"]
        queued += u(link["next"] > 0)
        group, before = g.table[link["to"]], max(s.ties[link["to"]], base - 0.5)
        tie = (s.ties[link["from"]] - base) * link["affinity"]
        gain = tie - max(before - base, 0.0)
        better = (gain > 1e-6) & (tie >= WEAKEST_LINK)
        better &= _within(group["x"], group["y"], x1, y1, x2, y2)
        s.ties[link["to"]] = before + (base + tie - before) * better
        s.queue[queued] = group["first_link"]
        queued += u(better & (group["first_link"] > 0))
        mass -= gain * group["mass"] * better
    return float(mass / span) if mass > needed else 0.0


@lean_kernel
def _total(sums: Floats, x1: int, y1: int, x2: int, y2: int) -> float:
    left, top, right, bottom = u(x1), u(y1), u(x2 + 1), u(y2 + 1)
    return float(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left])


@lean_kernel
def _within(x: int, y: int, x1: int, y1: int, x2: int, y2: int) -> bool:
    return bool((u(x - x1) <= u(x2 - x1)) & (u(y - y1) <= u(y2 - y1)))
