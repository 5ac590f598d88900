"""COCO's and VOC's figures for a set of detections."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from boxwright.core.errors import BoxwrightError
from boxwright.data.dataset import Dataset
from boxwright.evaluation.coco_metrics import coco_curves, detection_cap, mean
from boxwright.evaluation.predictions import Prediction
from boxwright.evaluation.selection import has_objects
from boxwright.evaluation.voc_metrics import rank


@dataclass(frozen=True)
class ClassFigures:
    """Figures are None for a class with no objects to find."""

    objects: int
    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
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
    max_detections: int
    """How many of a class count in a picture: 100, unless one has more objects."""
    left_out: int = 0
    """How many pictures were not scored because the model was trained on them."""
    caveats: tuple[str, ...] = ()
    """What to know before trusting these figures."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def score(data: Dataset, predictions: Sequence[Prediction], split: str) -> Evaluation:
    if not has_objects(data):
        raise BoxwrightError(
            f"{data.source}: the {split} pictures hold no objects to score against"
        )
    cap = detection_cap(data)
    curves = coco_curves(data, predictions, cap)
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
            mean(curves.precision[:, :, label, 1]),
            mean(curves.precision[:, :, label, 2]),
            mean(curves.precision[:, :, label, 3]),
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
        max_detections=cap,
    )
