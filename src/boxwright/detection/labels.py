"""Detections as a data set, for people to correct in a labelling tool and train on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from boxwright.core.detections import Detections
from boxwright.data.collector import Collector
from boxwright.data.dataset import Dataset
from boxwright.data.model_labels import DETECTIONS


def as_labels(results: Iterable[Detections], classes: Sequence[str]) -> Dataset:
    labels = Collector()
    labels.declare(classes)
    for found in results:
        assert found.image is not None
        picture = labels.add_picture(found.image, (found.width, found.height), Path(), None)
        assert picture is not None
        for label, (x1, y1, x2, y2) in zip(found.labels, found.boxes.tolist(), strict=True):
            labels.add_box(picture, label, (round(x1, 1), round(y1, 1), round(x2, 1), round(y2, 1)))
    return Dataset(Path(), DETECTIONS, tuple(classes), labels.samples())
