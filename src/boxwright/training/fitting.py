"""Fitting a spec to the data and to the budget: its caps, its input, and how it is trained."""

import logging
import math
from typing import Any

import numpy as np
import torch

from boxwright.core import presets
from boxwright.core.spec_edits import override
from boxwright.core.specs import FasterRcnnSpec, ModelSpec
from boxwright.data.dataset import Dataset
from boxwright.evaluation.coco_metrics import COCO_CAP, detection_cap
from boxwright.networks.extractors.timm_features import has_fixed_size
from boxwright.training.kernels import has_bfloat16
from boxwright.training.request import Start
from boxwright.training.team import Team

log = logging.getLogger(__name__)

_HIGHEST_FLOOR = 0.05  # above it, validation would not see a class that is still being learnt

_SMALL = 25  # this percentile of the objects' heights, and of their widths...
_WANTED_PIXELS = 32  # ...should be this large in the input
_MOST_ENLARGED = 1.5  # beside the pictures' own size
_MOST_OBLONG = 3
_MOST_AREA = 6.0  # beside the preset's: 784 pixels square, from 320
_MOST_AREA_OF_OTHERS = 2.56  # for an extractor whose speed is not known


def pictures_in(minutes: float, team: Team) -> float:
    """About how many pictures the default network learns from in that time, at its preset size.

    It is an estimate and not a timing, so that a busy moment does not change the model.
    """
    if team.device.type != "cpu":
        return 60 * minutes * 500 * team.size
    each_second = 45 if has_bfloat16() else 20
    return float(60 * minutes * each_second * (torch.get_num_threads() * team.size) ** 0.8)


def fitted_to(data: Dataset, start: Start, pictures: float) -> ModelSpec:
    """`pictures` is the run's length. Whatever the user set stays as it was set."""
    spec = _with_room(data, start.spec)
    changes: dict[str, Any] = {"training": {}}
    if start.may_resize and (size := _input_size(data, spec, pictures)) != spec.input.size:
        log.info("To suit the pictures and the time, the input is %d×%d pixels", *size[::-1])
        changes["input"] = {"size": size}
        growth = math.sqrt(math.prod(size) / math.prod(spec.input.size))
        if not has_fixed_size(spec.extractor):
            changes["training"]["start_scale"] = round(min(1, 1 / growth), 2)
        pictures /= (1 + growth**2) / 2
    if start.from_base:
        changes["training"] |= _recipe(pictures, pictures / len(data))
    return override(override(spec, changes, data.source), {"training": start.training}, data.source)


def _with_room(data: Dataset, spec: ModelSpec) -> ModelSpec:
    """So that it reports every object of a crowded picture."""
    cap = detection_cap(data)
    if spec.output.score_floor > _HIGHEST_FLOOR:  # exported TF configs often have 0.3
        spec = override(spec, {"output": {"score_floor": _HIGHEST_FLOOR / 50}}, data.source)
    if cap <= COCO_CAP:
        return spec
    caps = ("max_detections", "max_per_class", "candidates_per_class")
    raised = {n: max(cap, getattr(spec.output, n)) for n in caps if getattr(spec.output, n)}
    log.info("Pictures are crowded, so the model reports up to %d objects", raised[caps[0]])
    changes: dict[str, Any] = {"output": raised}
    if isinstance(spec, FasterRcnnSpec):
        counts = ("proposals", "training_proposals", "training_candidates")
        changes["rpn"] = {name: max(2 * cap, getattr(spec.rpn, name)) for name in counts}
    return override(spec, changes, data.source)


def _input_size(data: Dataset, spec: ModelSpec, pictures: float) -> tuple[int, ...]:
    """The pictures' shape, made higher and wider where objects are small and there is time.

    Each side goes by itself, so lines of text get the height that they need and no more width.
    """
    frames = np.array([(sample.height, sample.width) for sample in data])
    native, usual = np.exp(np.log(frames).mean(axis=0)), math.prod(spec.input.size)
    aspect = np.clip(native[0] / native[1], 1 / _MOST_OBLONG, _MOST_OBLONG)
    shares = np.concatenate(
        [(s.boxes[:, :1:-1] - s.boxes[:, 1::-1]) / (s.height, s.width) for s in data]
    )
    wanted = _WANTED_PIXELS / np.percentile(shares, _SMALL, axis=0).clip(min=1e-3)
    size = np.maximum(
        np.sqrt([usual * aspect, usual / aspect]), np.minimum(wanted, _MOST_ENLARGED * native)
    )
    known = spec.extractor == presets.PRESETS[presets.DEFAULT][1].extractor
    most = np.clip((pictures / 1000) ** 0.45, 1, _MOST_AREA if known else _MOST_AREA_OF_OTHERS)
    size *= min(1, math.sqrt(most * usual / size.prod()))
    if has_fixed_size(spec.extractor):  # its windows and position codes are made for squares
        return (64 * round(math.sqrt(size.prod()) / 64),) * 2
    return tuple(32 * max(1, round(side / 32)) for side in size.tolist())


def _recipe(pictures: float, epochs: float) -> dict[str, Any]:
    """For the base model. A short run learns boldly, and one of many epochs from harder views."""
    rate = min(1, (2400 / pictures) ** 0.2)
    strength = min(max(math.log2(epochs / 80) / 3, 0), 1)  # from 80 epochs to 640
    return {
        "learning_rate": round(5e-3 * rate, 5),
        "extractor_learning_rate": round(7e-4 * rate, 6),
        "frozen_stride": 8 if pictures < 1000 else 4 if pictures < 30_000 else 0,
        "augment": {
            "mosaic": round(0.3 + 0.4 * strength, 2),
            "zoom": round(1.5 + 0.4 * strength, 2),
            "colour": round(0.3 + 0.15 * strength, 2),
        },
    }
