"""Pascal VOC's AP at IoU 0.5, and the score threshold that its matching suggests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boxwright.core.boxes import Flags, Floats, Ints, iou
from boxwright.data.dataset import Dataset
from boxwright.evaluation.predictions import Prediction

_IOU = 0.5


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
        hits = self.hits[self.classes == label]
        found = hits.cumsum()
        precision = found / np.arange(1, len(hits) + 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        # In whole numbers, as 3 / 10 falls short of 0.1 * 3 in floating point.
        reached = np.searchsorted(found * 10, np.arange(11) * self.objects[label])
        eleven_point = np.append(envelope, 0)[reached].mean()
        return float(eleven_point), float(envelope[hits].sum() / self.objects[label])

    def best_threshold(self) -> float | None:
        """The score above which F1 is highest; None if nothing was found."""
        if not self.hits.any():
            return None
        f1 = self.hits.cumsum() / (np.arange(1, len(self.hits) + 1) + self.objects.sum())
        following = np.append(self.scores[1:], 0)
        last = np.where(self.scores > following, f1, 0).argmax()  # no cut between equal scores
        return float((self.scores[last] + following[last]) / 2)


def rank(data: Dataset, predictions: Sequence[Prediction]) -> Ranking:
    """Match as VOC does: a detection claims the object that it overlaps most, once."""
    objects = np.zeros(len(data.classes), np.int64)
    parts = []
    for sample, found in zip(data, predictions, strict=True):
        order = np.argsort(-found.scores, kind="stable")
        boxes, scores, classes = found.boxes[order], found.scores[order], found.classes[order]
        spared = sample.difficult | sample.crowd
        objects += np.bincount(sample.classes[~spared], minlength=len(objects))
        hits, counted = np.zeros(len(scores), bool), np.ones(len(scores), bool)
        if len(sample.boxes):
            overlap = iou(boxes, sample.boxes) * (classes[:, None] == sample.classes)
            nearest = overlap.argmax(axis=1)
            close = np.flatnonzero(overlap.max(axis=1) >= _IOU)
            hits[close[np.unique(nearest[close], return_index=True)[1]]] = True
            counted[close] = ~spared[nearest[close]]
        parts.append((scores[counted], classes[counted], hits[counted]))
    scores, classes, hits = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(-scores, kind="stable")
    return Ranking(scores[order], classes[order], hits[order], objects)
