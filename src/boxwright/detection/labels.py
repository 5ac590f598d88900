"""Detections as a data set, for people to correct in a labelling tool and train on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from boxwright.core.detections import Detections
from boxwright.data.collector import Collector
from boxwright.data.dataset import Dataset
from boxwright.data.model_labels import DETECTIONS
from boxwright.data.shapes import Shape


def as_labels(results: Iterable[Detections], classes: Sequence[str]) -> Dataset:
    labels = Collector()
    labels.declare(classes)
    for found in results:
        assert found.image is not None
        picture = labels.add_picture(found.image, (found.width, found.height), Path(), None)
        boxes = found.boxes.astype(float).round(1).tolist()
        labels.add(picture, map(Shape, found.labels, map(tuple, boxes)))
    return Dataset(Path(), DETECTIONS, tuple(classes), labels.samples())
