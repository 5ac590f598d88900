"""Edge groups: short, nearly straight runs of edge pixels, and how well each continues another.

Shapes: H×W pixels, G groups. Group 0 stands for "no edge", and has no mass.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from boxwright.core.boxes import Floats, Ints
from boxwright.core.specs import EdgeBoxesSpec
from boxwright.proposals.edge_boxes.jit import kernel

WEAKEST_LINK = 0.05  # a chain of affinities whose product is less links nothing
_NONE, _FREE = 0, -1
# A group's mass is the sum of its edge strengths, and x and y are one pixel that stands for it.
_GROUP = np.dtype([("mass", "f4"), ("x", "i4"), ("y", "i4"), ("first_link", "u4")], align=True)
# A group's links are chained by `next`. Link 0 stands for "no more".
_LINK = np.dtype([("from", "u4"), ("to", "u4"), ("affinity", "f4"), ("next", "u4")], align=True)


class Groups(NamedTuple):
    """All that scoring a box needs."""

    table: NDArray[np.void]
    """G records of `_GROUP`."""
    links: NDArray[np.void]
    mass_sums: Floats
    """(H+1)×(W+1), like `edge_sums`: the integral image of the masses, each at its pixel."""
    edge_sums: Floats
    runs: Ints
    """The groups that each row meets, in order and row after row, then those of the columns."""
    row_marks: Ints
    """H×W: twice the number of runs begun up to this pixel, less one inside a run."""
    column_marks: Ints
    """W×H."""


def find_groups(edges: Floats, angles: Floats, spec: EdgeBoxesSpec) -> Groups:
    strong = edges > spec.edge_min_magnitude
    labels = np.zeros(edges.shape, np.int32)
    labels[1:-1, 1:-1][strong[1:-1, 1:-1]] = _FREE
    x, y = np.nonzero(labels.T)  # column by column
    _grow(labels, angles, x, y, spec.edge_merge_threshold)
    weak = (np.bincount(labels[y, x], edges[y, x]) <= spec.group_min_magnitude)[labels[y, x]]
    labels[y[weak], x[weak]] = _NONE
    _adopt(labels, angles, x[weak], y[weak])

    x, y = x[labels[y, x] > 0], y[labels[y, x] > 0]
    group, strength, doubled = labels[y, x], edges[y, x], 2 * angles[y, x]
    mass, sum_x, sum_y, cosine, sine = (
        np.bincount(group, strength * value, minlength=1)
        for value in (1, x, y, np.cos(doubled), np.sin(doubled))
    )
    table = np.zeros(len(mass), _GROUP)
    table["mass"], table["x"][group], table["y"][group] = mass, x, y
    placed = np.zeros(edges.shape, np.float32)
    placed[table["y"][group], table["x"][group]] = mass[group]

    one, other = np.divmod(np.unique(_close_pairs(labels, x, y, len(mass))), len(mass))
    offsets = (sums[one] / mass[one] - sums[other] / mass[other] for sums in (sum_y, sum_x))
    normal, angle = np.arctan2(*offsets) + math.pi / 2, np.arctan2(sine, cosine) / 2
    affinity = np.abs(np.cos(angle[one] - normal) * np.cos(angle[other] - normal)) ** spec.gamma
    linked = affinity >= WEAKEST_LINK
    one, numbers = one[linked], np.arange(1, linked.sum() + 1)
    links = np.zeros(len(one) + 1, _LINK)
    links["from"][1:], links["to"][1:], links["affinity"][1:] = one, other[linked], affinity[linked]
    links["next"][1:-1] = numbers[1:] * (one[1:] == one[:-1])
    table["first_link"][one[::-1]] = numbers[::-1]
    row_runs, row_marks = _runs(labels, 0)
    column_runs, column_marks = _runs(np.asarray(cv2.transpose(labels)), len(row_runs))
    return Groups(
        table,
        links,
        np.asarray(cv2.integral(placed, sdepth=cv2.CV_32F)),
        np.asarray(cv2.integral(edges * strong, sdepth=cv2.CV_32F)),
        np.concatenate([row_runs, column_runs]).astype(np.uint32),
        row_marks,
        column_marks,
    )


@kernel
def _turn(first: float, second: float) -> float:
    """The angle between two lines, in half turns."""
    gap = abs(first - second) / math.pi
    return min(gap, 1 - gap)


@kernel
def _grow(labels: Ints, angles: Floats, xs: Ints, ys: Ints, most_turn: float) -> None:
    """Each free pixel starts a group, which takes its straightest neighbour until it has turned."""
    seen = np.zeros(labels.shape, np.int32)
    frontier, costs = np.empty((len(xs), 2), np.int64), np.empty(len(xs))
    group = 0
    for seed in range(len(xs)):
        x, y = xs[seed], ys[seed]
        if labels[y, x] != _FREE:
            continue
        group, turned, waiting = group + 1, 0.0, 0
        while turned < most_turn:
            labels[y, x] = group
            for u in range(x - 1, x + 2):
                for v in range(y - 1, y + 2):
                    if labels[v, u] == _FREE and seen[v, u] != group:
                        seen[v, u] = group
                        frontier[waiting, 0], frontier[waiting, 1] = u, v
                        costs[waiting] = _turn(angles[v, u], angles[y, x])
                        waiting += 1
            if waiting == 0:
                break
            best = 0
            for index in range(1, waiting):
                best = index if costs[index] < costs[best] else best
            x, y, turned = frontier[best, 0], frontier[best, 1], turned + costs[best]
            waiting -= 1
            frontier[best, 0], frontier[best, 1] = frontier[waiting, 0], frontier[waiting, 1]
            costs[best] = costs[waiting]


@kernel
def _adopt(labels: Ints, angles: Floats, xs: Ints, ys: Ints) -> None:
    """Pixels without a group join that of the neighbour most like them, until none can."""
    joined = True
    while joined:
        joined = False
        for index in range(len(xs)):
            x, y = xs[index], ys[index]
            if labels[y, x] != _NONE:
                continue
            least, chosen = 1.0, _NONE
            for u in range(x - 1, x + 2):
                for v in range(y - 1, y + 2):
                    turn = _turn(angles[v, u], angles[y, x])
                    if labels[v, u] != _NONE and turn < least:
                        least, chosen = turn, labels[v, u]
            labels[y, x] = chosen
            joined |= chosen != _NONE


@kernel
def _close_pairs(labels: Ints, xs: Ints, ys: Ints, count: int) -> Ints:
    """Groups within two pixels of each other, as `one * count + other`, with repeats."""
    pairs, found = np.empty(24 * len(xs), np.int64), 0
    for index in range(len(xs)):
        x, y = xs[index], ys[index]
        for v in range(max(y - 2, 0), min(y + 3, labels.shape[0])):
            for u in range(max(x - 2, 0), min(x + 3, labels.shape[1])):
                if labels[v, u] != _NONE and labels[v, u] != labels[y, x]:
                    pairs[found] = labels[y, x] * count + labels[v, u]
                    found += found == 0 or pairs[found] != pairs[found - 1]
    return pairs[:found]


@kernel
def _runs(labels: Ints, before: int) -> tuple[Ints, Ints]:
    runs, marks, count = np.empty(labels.size, np.int32), np.empty(labels.shape, np.int32), 0
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            inside = labels[y, x] != _NONE  # never in the first column
            if inside and labels[y, x] != labels[y, x - 1]:
                runs[count] = labels[y, x]
                count += 1
            marks[y, x] = 2 * (before + count) - inside
    return runs[:count], marks
