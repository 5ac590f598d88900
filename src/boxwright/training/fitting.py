"""Fitting a spec to the data: room for crowded pictures, and a larger input for small objects."""

import logging
from typing import Any

import numpy as np

from boxwright.core.boxes import area
from boxwright.core.spec_edits import override, resized
from boxwright.core.specs import FasterRcnnSpec, ModelSpec
from boxwright.data.dataset import Dataset
from boxwright.evaluation.coco_metrics import COCO_CAP, detection_cap

log = logging.getLogger(__name__)

_SMALL = 25  # this percentile of the objects...
_WANTED_SIDE = 24  # ...should be this many pixels across in the input
_LARGEST = 512


def fitted_to(data: Dataset, spec: ModelSpec, may_resize: bool) -> ModelSpec:
    cap = detection_cap(data)
    if cap > max(COCO_CAP, spec.output.max_detections):
        log.info("Pictures are crowded, so the model reports up to %d objects in each", cap)
        changes: dict[str, Any] = {"output": {"max_detections": cap}}
        if isinstance(spec, FasterRcnnSpec):
            counts = ("proposals", "training_proposals", "training_candidates")
            changes["rpn"] = {name: max(2 * cap, getattr(spec.rpn, name)) for name in counts}
        spec = override(spec, changes, data.source)
    if not may_resize:
        return spec
    shares = np.concatenate([np.sqrt(area(s.boxes) / (s.width * s.height)) for s in data])
    native = np.median([np.sqrt(sample.width * sample.height) for sample in data])
    side = 64 * round(min(_WANTED_SIDE / np.percentile(shares, _SMALL), native, _LARGEST) / 64)
    if side <= spec.input.size[0]:
        return spec
    log.info("The objects are small, so the input is %d pixels; --size sets another", side)
    start_scale = spec.input.size[0] / side
    return override(resized(spec, side), {"training": {"start_scale": start_scale}}, data.source)
