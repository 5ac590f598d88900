"""Pascal VOC's AP at IoU 0.5, and the score threshold that its matching suggests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boxwright.core.boxes import Flags, Floats, Ints, iou
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample
from boxwright.evaluation.predictions import Prediction

IOU = 0.5


@dataclass(frozen=True)
class Ranking:
    """All detections, best first, less those on difficult or crowd objects."""

    scores: Floats
    classes: Ints
    hits: Flags
    objects: Ints
    """How many objects of each class there are to find."""

    def average_precisions(self, label: int) -> tuple[float, float] | None:
        """The 11-point AP of VOC 2007 and the all-point AP of later years."""
        if self.objects[label] == 0:
            return None
        hits, found, envelope = self._envelope(label)
        # In whole numbers, as 3 / 10 falls short of 0.1 * 3 in floating point.
        reached = np.searchsorted(found * 10, np.arange(11) * self.objects[label])
        eleven_point = np.append(envelope, 0)[reached].mean()
        return float(eleven_point), float(envelope[hits].sum() / self.objects[label])

    def curve(self, label: int) -> list[tuple[float, float]]:
        """The best precision at each hundredth of recall."""
        _, found, envelope = self._envelope(label)
        reached = np.searchsorted(found * 100, np.arange(101) * self.objects[label])
        return [(n / 100, float(value)) for n, value in enumerate(np.append(envelope, 0)[reached])]

    def _envelope(self, label: int) -> tuple[Flags, Ints, Floats]:
        hits = self.hits[self.classes == label]
        precision = hits.cumsum() / np.arange(1, len(hits) + 1)
        return hits, hits.cumsum(), np.maximum.accumulate(precision[::-1])[::-1]

    def best_threshold(self) -> float | None:
        """The score above which F1 is highest; None if nothing was found."""
        if not self.hits.any():
            return None
        f1 = self.hits.cumsum() / (np.arange(1, len(self.hits) + 1) + self.objects.sum())
        following = np.append(self.scores[1:], 0)
        last = np.where(self.scores > following, f1, 0).argmax()  # no cut between equal scores
        return float((self.scores[last] + following[last]) / 2)


def match(sample: Sample, found: Prediction, least: float = IOU) -> tuple[Prediction, Ints, Flags]:
    """Match as VOC does: a detection claims the object that it overlaps most, once.

    Returns the detections best first, the object that each claimed or -1, and which count.
    """
    order = np.argsort(-found.scores, kind="stable")
    found = Prediction(found.boxes[order], found.scores[order], found.classes[order])
    claimed, counted = np.full(len(order), -1), np.ones(len(order), bool)
    if len(sample.boxes):
        overlap = iou(found.boxes, sample.boxes) * (found.classes[:, None] == sample.classes)
        nearest = overlap.argmax(axis=1)
        close = np.flatnonzero(overlap.max(axis=1) >= least)
        first = close[np.unique(nearest[close], return_index=True)[1]]
        claimed[first] = nearest[first]
        counted[close] = ~(sample.difficult | sample.crowd)[nearest[close]]
    return found, claimed, counted


def rank(data: Dataset, predictions: Sequence[Prediction]) -> Ranking:
    objects = np.zeros(len(data.classes), np.int64)
    parts = []
    for sample, given in zip(data, predictions, strict=True):
        found, claimed, counted = match(sample, given)
        wanted = sample.classes[~(sample.difficult | sample.crowd)]
        objects += np.bincount(wanted, minlength=len(objects))
        parts.append((found.scores[counted], found.classes[counted], claimed[counted] >= 0))
    scores, classes, hits = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(-scores, kind="stable")
    return Ranking(scores[order], classes[order], hits[order], objects)
