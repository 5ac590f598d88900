"""Whether one model is worse than another on the same pictures, by more than their luck.

It is a paired permutation test. If the two were equally good, swapping their results on some of
the pictures would as often widen the gap between them as narrow it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from boxwright.core.boxes import Flags, Floats
from boxwright.data.dataset import Dataset
from boxwright.evaluation.predictions import Prediction
from boxwright.evaluation.recall import score_overlaps
from boxwright.evaluation.voc_metrics import match

Mixed = Callable[[Flags], float]
"""A figure, from the first model's results on the flagged pictures and the second's on the rest."""

_DRAWS = 400
_CHANCE = 0.01  # strict, since the rival is usually the luckiest of several
_IOUS = (0.5, 0.6, 0.7, 0.8, 0.9)


def is_second_worse(figure: Mixed, pictures: int) -> bool:
    def gap(firsts: Flags) -> float:
        return figure(firsts) - figure(~firsts)

    seen, as_wide = gap(np.ones(pictures, bool)), 0
    for swaps in np.random.default_rng(0).random((_DRAWS, pictures)) < 0.5:
        as_wide += gap(swaps) >= seen
        if as_wide >= _CHANCE * _DRAWS:
            return False
    return True


def mixed_ap(data: Dataset, first: Sequence[Prediction], second: Sequence[Prediction]) -> Mixed:
    """AP over several IoUs, in proportion only. Matching is done once, so that a mix is quick."""
    objects, parts = np.zeros(len(data.classes)), []
    for number, sample in enumerate(data):
        np.add.at(objects, sample.classes[~(sample.difficult | sample.crowd)], 1)
        for is_first, given in ((True, first[number]), (False, second[number])):
            matches = [match(sample, given, least) for least in _IOUS]
            found, _, counted = matches[0]
            hits = np.stack([claimed[counted] >= 0 for _, claimed, _ in matches], axis=1)
            owner = np.full(len(hits), number), np.full(len(hits), is_first)
            parts.append((found.scores[counted], found.classes[counted], hits, *owner))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.lexsort((-columns[0], columns[1]))  # by class, then best first
    _, classes, hits, pictures, of_first = (column[order] for column in columns)
    rows = np.flatnonzero(hits.any(axis=1))  # only these add to AP
    labels, hits = classes[rows], hits[rows]
    starts, first_rows = np.searchsorted(classes, labels), np.searchsorted(labels, labels)

    def figure(firsts: Flags) -> float:
        used = firsts[pictures] == of_first
        right = hits & used[rows, None]
        detected, found = (np.insert(f.cumsum(axis=0), 0, 0, axis=0) for f in (used, right))
        ranks = np.maximum(detected[rows + 1] - detected[starts], 1)
        precisions = (found[1:] - found[first_rows]) / ranks[:, None]
        return float(((precisions * right).sum(axis=1) / objects[labels]).sum())

    return figure


def mixed_recall(data: Dataset, first: Sequence[Floats], second: Sequence[Floats]) -> Mixed:
    """The area under proposals' recall at IoU 0.7, from the results of `best_overlaps`."""

    def figure(firsts: Flags) -> float:
        mix = [a if flag else b for a, b, flag in zip(first, second, firsts, strict=True)]
        return score_overlaps(mix, data, "val").auc["0.7"]

    return figure
