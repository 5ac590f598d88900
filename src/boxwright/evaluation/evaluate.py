"""`evaluate`: COCO and VOC figures for a model or a detections file."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from boxwright.core.classes import match_classes
from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.files import StrPath
from boxwright.data.checks import without_damaged
from boxwright.data.dataset import Dataset, as_dataset
from boxwright.detection.detector import MOST_DETECTIONS, Detector
from boxwright.evaluation.coco_metrics import COCO_CAP, detection_cap
from boxwright.evaluation.detections_file import read_detections
from boxwright.evaluation.figures import Evaluation, score
from boxwright.evaluation.predictions import Prediction, prediction
from boxwright.evaluation.selection import Selection, announced, choose_split, for_model
from boxwright.evaluation.trained_on import record_of

log = logging.getLogger(__name__)


def evaluate(
    detector: Detector | None,
    data: Dataset | StrPath,
    *,
    split: str | None = None,
    detections: StrPath | None = None,
    tile: int | None = None,
    report: StrPath | None = None,
    include_trained: bool = False,
) -> Evaluation:
    """Score a model, or with `detector=None` a `detections` file.

    Without `split`, it takes the validation split if there is one, else every picture.
    Pictures that the model was trained on are left out, unless `include_trained` or no other is
    left; the result's `caveats` say so.
    `report` names an HTML file to write, which shows where the errors lie.
    """
    if (detector is None) == (detections is None):
        raise BoxwrightError("give either a model or a detections file to evaluate")
    if not isinstance(detector, Detector | None):
        raise BoxwrightError(f"evaluate takes a detector: pass boxwright.load({detector!r})")
    data = as_dataset(data)
    if detector is not None:
        _compare_classes(detector.classes, data, "the model")
        record = record_of(detector.info, detector.proposer.info if detector.proposer else None)
        chosen = for_model(choose_split(data, split), record, include_trained)
        chosen, predictions = _by_model(detector, chosen, tile)
    else:
        assert detections is not None
        if include_trained or tile is not None:
            option = "--include-trained" if include_trained else "--tile"
            raise BoxwrightError(f"{option} is for a model, not for a detections file")
        chosen, predictions = _from_file(Path(detections), data, choose_split(data, split))
    chosen = announced(chosen)
    result = score(chosen.data, predictions, chosen.split)
    result = replace(result, left_out=chosen.left_out, caveats=chosen.caveats)
    if report is not None:
        from boxwright.evaluation.report import write_report

        write_report(Path(report), chosen.data, predictions, result)
    return result


def _by_model(
    detector: Detector, chosen: Selection, tile: int | None
) -> tuple[Selection, list[Prediction]]:
    try:
        return chosen, predict(detector, chosen.data, tile=tile)
    except PictureError:  # damaged past its header
        chosen = chosen._replace(data=without_damaged(chosen.data))
        return chosen, predict(detector, chosen.data, tile=tile)


def _from_file(path: Path, data: Dataset, chosen: Selection) -> tuple[Selection, list[Prediction]]:
    found, caveats = read_detections(path, data, chosen.data)
    labels = sorted({label for _, _, labels in found for label in labels})
    if labels:
        _compare_classes(labels, data, "the detections file")
    numbers = match_classes(labels, data.classes)
    return chosen._replace(caveats=caveats), [prediction(*entry, numbers) for entry in found]


def predict(
    detector: Detector, data: Dataset, cap: int | None = None, tile: int | None = None
) -> list[Prediction]:
    """All that the model reports on each picture."""
    numbers, cap = match_classes(detector.classes, data.classes), cap or detection_cap(data)
    most = max(cap, detector.info.spec.output.max_detections) if cap > COCO_CAP else None
    if most and (detector.info.tile if tile is None else tile):  # tiles can fill each class's cap
        most = min(most * len(detector.classes), MOST_DETECTIONS)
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
