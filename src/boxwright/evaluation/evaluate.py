"""`evaluate`: COCO and VOC figures for a model or a detections file."""

import logging
from collections.abc import Collection
from pathlib import Path

from boxwright.core.classes import match_classes
from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.files import StrPath
from boxwright.data.checks import check_pictures, refuse_missing_pictures, warn_of, without_damaged
from boxwright.data.dataset import Dataset, as_dataset
from boxwright.detection.detector import Detector
from boxwright.evaluation.coco_metrics import COCO_CAP, detection_cap
from boxwright.evaluation.detections_file import read_detections
from boxwright.evaluation.figures import Evaluation, score
from boxwright.evaluation.predictions import Prediction, prediction

log = logging.getLogger(__name__)


def evaluate(
    detector: Detector | None,
    data: Dataset | StrPath,
    *,
    split: str | None = None,
    detections: StrPath | None = None,
    tile: int | None = None,
    report: StrPath | None = None,
) -> Evaluation:
    """Score a model, or with `detector=None` a `detections` file.

    Without `split`, it takes the validation split if there is one, else every picture.
    `report` names an HTML file to write, which shows where the errors lie.
    """
    part, predictions, split = _gather(detector, data, split, detections, tile)
    if report is None:
        return score(part, predictions, split)
    from boxwright.evaluation.report import write_report

    return write_report(Path(report), part, predictions, split)


def _gather(
    detector: Detector | None,
    data: Dataset | StrPath,
    split: str | None,
    detections: StrPath | None,
    tile: int | None,
) -> tuple[Dataset, list[Prediction], str]:
    """The pictures to score, what was found in each, and their split's name."""
    if (detector is None) == (detections is None):
        raise BoxwrightError("give either a model or a detections file to evaluate")
    if not isinstance(detector, Detector | None):
        raise BoxwrightError(f"evaluate takes a detector: pass boxwright.load({detector!r})")
    data, part, split = choose_split(data, split)
    if detector is not None:
        _compare_classes(detector.classes, data, "the model")
        refuse_missing_pictures(part)
        try:
            return part, predict(detector, part, tile=tile), split
        except PictureError:  # damaged past its header
            part = without_damaged(part)
            return part, predict(detector, part, tile=tile), split
    assert detections is not None
    found = read_detections(Path(detections), data, part)
    labels = sorted({label for _, _, labels in found for label in labels})
    if labels:
        _compare_classes(labels, data, "the detections file")
    numbers = match_classes(labels, data.classes)
    return part, [prediction(*entry, numbers) for entry in found], split


def choose_split(data: Dataset | StrPath, split: str | None) -> tuple[Dataset, Dataset, str]:
    """The whole data set, the part of it to score, and that part's name."""
    data = as_dataset(data)
    split = split or ("val" if "val" in data.splits else "all")
    part = check_pictures(data.split(split), decode=False, keep_missing=True)
    warn_of(part.problems)
    if not part:
        raise BoxwrightError(f"{data.source}: none of the {split} pictures can be used")
    return data, part, split


def predict(
    detector: Detector, data: Dataset, cap: int | None = None, tile: int | None = None
) -> list[Prediction]:
    """All that the model reports on each picture."""
    numbers, cap = match_classes(detector.classes, data.classes), cap or detection_cap(data)
    most = max(cap, detector.info.spec.output.max_detections) if cap > COCO_CAP else None
    stream = detector.stream(
        (sample.file for sample in data), score=0, max_detections=most, tile=tile
    )
    return [prediction(found.boxes, found.scores, found.labels, numbers) for found in stream]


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
