"""`evaluate`: COCO and VOC figures for a model or a detections file."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from boxwright.core.classes import match_classes
from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import StrPath
from boxwright.data.checks import refuse_missing_pictures, warn_of
from boxwright.data.dataset import Dataset, as_dataset
from boxwright.detection.detector import Detector
from boxwright.evaluation.coco_metrics import COCO_CAP, coco_curves, mean
from boxwright.evaluation.detections_file import read_detections
from boxwright.evaluation.predictions import Prediction, prediction
from boxwright.evaluation.voc_metrics import rank

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassFigures:
    """Figures are None for a class with no objects to find."""

    objects: int
    ap: float | None
    ap50: float | None
    ap75: float | None
    voc_ap_11_point: float | None
    voc_ap_all_point: float | None


@dataclass(frozen=True)
class Evaluation:
    """Figures from 0 to 1, averaged over the classes that have objects."""

    ap: float
    """COCO's AP, over IoU 0.5 to 0.95."""
    ap50: float
    ap75: float
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ar: float
    voc_ap_11_point: float
    """VOC 2007's mAP. VOC figures neither reward nor punish finding a `difficult` object."""
    voc_ap_all_point: float
    best_threshold: float | None
    """The score threshold with the highest F1 at IoU 0.5."""
    per_class: dict[str, ClassFigures]
    split: str
    pictures: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(
    detector: Detector | None,
    data: Dataset | StrPath,
    *,
    split: str | None = None,
    detections: StrPath | None = None,
) -> Evaluation:
    """Score a model, or with `detector=None` a `detections` file.

    Without `split`, it takes the validation split if there is one, else every picture.
    """
    if (detector is None) == (detections is None):
        raise BoxwrightError("give either a model or a detections file to evaluate")
    if not isinstance(detector, Detector | None):
        raise BoxwrightError(f"evaluate takes a detector: pass boxwright.load({detector!r})")
    data, part, split = choose_split(data, split)
    if detector is not None:
        _compare_classes(detector.classes, data, "the model")
        refuse_missing_pictures(part)
        return score(part, predict(detector, part), split)
    assert detections is not None
    found = read_detections(Path(detections), data, part)
    labels = sorted({label for _, _, labels in found for label in labels})
    if labels:
        _compare_classes(labels, data, "the detections file")
    numbers = match_classes(labels, data.classes)
    return score(part, [prediction(*entry, numbers) for entry in found], split)


def choose_split(data: Dataset | StrPath, split: str | None) -> tuple[Dataset, Dataset, str]:
    """The whole data set, the part of it to score, and that part's name."""
    data = as_dataset(data)
    split = split or ("val" if "val" in data.splits else "all")
    part = data.split(split)
    warn_of(data.problems)
    return data, part, split


def predict(detector: Detector, data: Dataset) -> list[Prediction]:
    """All that the model reports on each picture."""
    numbers = match_classes(detector.classes, data.classes)
    stream = detector.stream((sample.path for sample in data), score=0)
    return [prediction(found.boxes, found.scores, found.labels, numbers) for found in stream]


def score(data: Dataset, predictions: Sequence[Prediction], split: str) -> Evaluation:
    if all(sample.crowd.all() for sample in data):
        raise BoxwrightError(
            f"{data.source}: the {split} pictures hold no objects to score against"
        )
    curves = coco_curves(data, predictions, COCO_CAP)
    ranking = rank(data, predictions)
    voc = [ranking.average_precisions(label) for label in range(len(data.classes))]
    defined = [pair for pair in voc if pair] or [(0.0, 0.0)]
    precision = curves.precision[..., 0]
    per_class = {
        name: ClassFigures(
            int(ranking.objects[label]),
            mean(precision[:, :, label]),
            mean(precision[0, :, label]),
            mean(precision[5, :, label]),
            *(voc[label] or (None, None)),
        )
        for label, name in enumerate(data.classes)
    }
    return Evaluation(
        ap=mean(precision) or 0.0,
        ap50=mean(precision[0]) or 0.0,
        ap75=mean(precision[5]) or 0.0,
        ap_small=mean(curves.precision[..., 1]),
        ap_medium=mean(curves.precision[..., 2]),
        ap_large=mean(curves.precision[..., 3]),
        ar=mean(curves.recall[..., 0]) or 0.0,
        voc_ap_11_point=fmean(pair[0] for pair in defined),
        voc_ap_all_point=fmean(pair[1] for pair in defined),
        best_threshold=ranking.best_threshold(),
        per_class=per_class,
        split=split,
        pictures=len(data),
    )


def _compare_classes(names: Collection[str], data: Dataset, owner: str) -> None:
    shared = match_classes(names, data.classes)
    if not shared:
        raise BoxwrightError(
            f"{owner} ({some(names)}) and {data.source} ({some(data.classes)}) share no class"
        )
    if lacking := [name for i, name in enumerate(data.classes) if i not in shared.values()]:
        log.warning("Not in %s, so scored 0: %s", owner, some(lacking, 20))
    if extra := [name for name in names if name not in shared]:
        log.warning("Not in the data, so not scored: %s", some(extra, 20))
