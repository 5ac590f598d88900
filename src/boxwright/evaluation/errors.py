"""Why AP falls short: each kind of error, and the AP50 that mending it alone would gain.

The kinds and their mending follow TIDE (Bolya et al., 2020), on VOC's matching.
Shapes: D detections, G objects.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from boxwright.core.boxes import Flags, Ints, iou
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample
from boxwright.evaluation.predictions import Prediction
from boxwright.evaluation.voc_metrics import IOU, Ranking, match

KINDS = ("wrong class", "poor box", "duplicate", "background", "missed")
WRONG_CLASS, POOR_BOX, DUPLICATE, BACKGROUND, MISSED = range(5)
RIGHT, IGNORED = -1, -2
_TOUCHING = 0.1


class Verdicts(NamedTuple):
    """For one picture."""

    found: Prediction
    """Best first."""
    kinds: Ints
    """D: a kind of error, RIGHT or IGNORED."""
    mended: Ints
    """D: the class of the object that a wrong class or a poor box would find, or -1."""
    missed: Flags
    """G: the objects that nothing found, or nearly found."""


@dataclass(frozen=True)
class ErrorCost:
    kind: str
    count: int
    """At the score threshold."""
    ap50: float


def judge(sample: Sample, found: Prediction) -> Verdicts:
    found, claimed, counted = match(sample, found)
    count = len(found.scores)
    kinds, mended = np.full(count, BACKGROUND), np.full(count, -1)
    unfound = ~(sample.difficult | sample.crowd)
    unfound[claimed[claimed >= 0]] = False
    if len(sample.boxes):
        overlap, same = iou(found.boxes, sample.boxes), found.classes[:, None] == sample.classes
        own, other = overlap * same, overlap * ~same
        kinds[own.max(axis=1) >= _TOUCHING] = POOR_BOX
        kinds[other.max(axis=1) >= IOU] = WRONG_CLASS
        kinds[own.max(axis=1) >= IOU] = DUPLICATE
        for row in np.flatnonzero(kinds <= POOR_BOX):
            aim = (other if kinds[row] == WRONG_CLASS else own)[row].argmax()
            if unfound[aim]:
                mended[row], unfound[aim] = sample.classes[aim], False
    kinds[claimed >= 0] = RIGHT
    kinds[~counted] = IGNORED
    return Verdicts(found, kinds, mended, unfound)


def confident(found: Prediction, threshold: float) -> Prediction:
    return Prediction(*(column[found.scores >= threshold] for column in found))  # type: ignore[arg-type]


def error_costs(
    data: Dataset, predictions: Sequence[Prediction], shown: Sequence[Verdicts]
) -> list[ErrorCost]:
    """`shown` are the verdicts on the detections above the threshold."""
    verdicts = [judge(sample, found) for sample, found in zip(data, predictions, strict=True)]
    scores, classes, kinds, mended = map(
        np.concatenate,
        zip(*((v.found.scores, v.found.classes, v.kinds, v.mended) for v in verdicts), strict=True),
    )
    order = np.argsort(-scores, kind="stable")

    def tally(flags: list[Flags]) -> Ints:
        labels = np.concatenate([s.classes[f] for s, f in zip(data, flags, strict=True)])
        return np.bincount(labels, minlength=len(data.classes))

    objects = tally([~(sample.difficult | sample.crowd) for sample in data])

    def ap50(without: int | None) -> float:
        turned = (kinds == without) & (mended >= 0)
        rows = order[((kinds != IGNORED) & ((kinds != without) | turned))[order]]
        left = objects - (without == MISSED) * tally([verdict.missed for verdict in verdicts])
        hits, labels = (kinds == RIGHT) | turned, np.where(turned, mended, classes)
        ranking = Ranking(scores[rows], labels[rows], hits[rows], left)
        # A class whose every object is forgiven has nothing left to get wrong.
        figures = (ranking.average_precisions(int(n)) or (1, 1) for n in np.flatnonzero(objects))
        return fmean([pair[1] for pair in figures] or [0])

    counts = [sum(int((v.kinds == kind).sum()) for v in shown) for kind in range(MISSED)]
    counts.append(sum(int(verdict.missed.sum()) for verdict in shown))
    base = ap50(None)
    return [ErrorCost(name, counts[kind], ap50(kind) - base) for kind, name in enumerate(KINDS)]


def confusion(data: Dataset, shown: Sequence[Verdicts]) -> Ints:
    """Objects by their class (rows) and the class that they were given. Last comes "nothing"."""
    nothing = len(data.classes)
    counts = np.zeros((nothing + 1, nothing + 1), np.int64)
    for sample, verdict in zip(data, shown, strict=True):
        kinds, given = verdict.kinds, verdict.found.classes
        truth = np.where((kinds == WRONG_CLASS) & (verdict.mended >= 0), verdict.mended, nothing)
        truth = np.where(kinds == RIGHT, given, truth)[kinds != IGNORED]
        np.add.at(counts, (truth, given[kinds != IGNORED]), 1)
        np.add.at(counts[:, nothing], sample.classes[~(sample.difficult | sample.crowd)], 1)
    counts[:nothing, nothing] -= counts[:nothing, :nothing].sum(axis=1)
    return counts
