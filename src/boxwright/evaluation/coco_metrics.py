"""COCO's AP and AR, computed by hotcoco."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import hotcoco
import numpy as np

from boxwright.core.boxes import Floats, to_xywh
from boxwright.data.dataset import Dataset
from boxwright.evaluation.predictions import Prediction

COCO_CAP = 100


@dataclass(frozen=True)
class CocoCurves:
    precision: Floats
    """IoU (0.5 to 0.95) × recall × class × size (all, small, medium, large); -1 if no objects."""
    recall: Floats
    """IoU × class × size."""


def detection_cap(data: Dataset) -> int:
    """COCO's, or where a picture has more objects, the next hundred past half as many again."""
    most = max((len(sample.boxes) for sample in data), default=0)
    return COCO_CAP if most <= COCO_CAP else math.ceil(1.5 * most / 100) * 100


def mean(values: Floats) -> float | None:
    """The mean of what is defined."""
    defined = values[values >= 0]
    return float(defined.mean()) if defined.size else None


def coco_curves(data: Dataset, predictions: Sequence[Prediction], cap: int) -> CocoCurves:
    """`cap` is how many detections of a class count in one picture."""
    objects = [
        {"image_id": image, "category_id": label + 1, "bbox": box, "area": area, "iscrowd": crowd}
        for image, sample in enumerate(data, start=1)
        for label, box, area, crowd in zip(
            sample.classes.tolist(),
            to_xywh(sample.boxes).tolist(),
            sample.areas.tolist(),
            sample.crowd.astype(int).tolist(),
            strict=True,
        )
    ]
    truth = hotcoco.COCO(
        {
            "images": [
                {"id": image, "width": sample.width, "height": sample.height}
                for image, sample in enumerate(data, start=1)
            ],
            "categories": [{"id": i, "name": name} for i, name in enumerate(data.classes, start=1)],
            "annotations": [{"id": i, **found} for i, found in enumerate(objects, start=1)],
        }
    )
    rows = [
        np.column_stack([np.full(len(p.scores), image), to_xywh(p.boxes), p.scores, p.classes + 1])
        for image, p in enumerate(predictions, start=1)
    ]
    scorer = hotcoco.COCOeval(truth, truth.load_res(np.concatenate(rows)), "bbox")
    scorer.params.max_dets = [cap]
    scorer.evaluate()
    scorer.accumulate()
    curves = scorer.eval
    assert curves is not None
    return CocoCurves(np.asarray(curves["precision"])[..., 0], np.asarray(curves["recall"])[..., 0])
