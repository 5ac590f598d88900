"""Detections lined up with a data set's pictures and classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxwright.core.boxes import Floats, Ints


class Prediction(NamedTuple):
    """The detections in one picture, with classes numbered as in the data set."""

    boxes: Floats
    scores: Floats
    classes: Ints


def prediction(
    boxes: Floats, scores: Floats, labels: Sequence[str], numbers: dict[str, int]
) -> Prediction:
    """Keep the detections whose label is in `numbers`."""
    classes = np.array([numbers.get(label, -1) for label in labels], np.int64)
    known = classes >= 0
    return Prediction(
        boxes[known].astype(np.float64), scores[known].astype(np.float64), classes[known]
    )
