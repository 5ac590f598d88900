"""Fitting a spec to the data: room for crowded pictures, and a larger input for small objects."""

import logging
from typing import Any

import numpy as np

from boxwright.core.boxes import area
from boxwright.core.spec_edits import override, resized
from boxwright.core.specs import FasterRcnnSpec, ModelSpec
from boxwright.data.dataset import Dataset
from boxwright.evaluation.coco_metrics import COCO_CAP, detection_cap
from boxwright.networks.extractors.timm_features import has_fixed_size

log = logging.getLogger(__name__)

_SMALL = 25  # this percentile of the objects...
_WANTED_SIDE = 24  # ...should be this many pixels across in the input
_LARGEST = 512
_HIGHEST_FLOOR = 0.05  # above it, validation would not see a class that is still being learnt


def fitted_to(data: Dataset, spec: ModelSpec, may_resize: bool) -> ModelSpec:
    cap = detection_cap(data)
    if spec.output.score_floor > _HIGHEST_FLOOR:  # exported TF configs often have 0.3
        spec = override(spec, {"output": {"score_floor": _HIGHEST_FLOOR / 50}}, data.source)
    if cap > COCO_CAP:
        caps = ("max_detections", "max_per_class", "candidates_per_class")
        raised = {n: max(cap, getattr(spec.output, n)) for n in caps if getattr(spec.output, n)}
        log.info("Pictures are crowded, so the model reports up to %d objects", raised[caps[0]])
        changes: dict[str, Any] = {"output": raised}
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
    start_scale = 1 if has_fixed_size(spec.extractor) else spec.input.size[0] / side
    return override(resized(spec, side), {"training": {"start_scale": start_scale}}, data.source)
