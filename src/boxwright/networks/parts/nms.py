"""Non-maximum suppression that exports as ONNX's own multi-class operator.

Shapes: N boxes, K classes, D detections.
"""

from typing import Any, NamedTuple

import torch
import torchvision
from torch import Tensor

from boxwright.core.specs import OutputSpec
from boxwright.networks.parts.boxes import at_least, clip

_NO_SIZE = 1e-9


class Limits(NamedTuple):
    """One-element tensors, so that they stay inputs of the exported graph."""

    score_floor: Tensor
    nms_iou: Tensor
    max_detections: Tensor

    @classmethod
    def of(cls, spec: OutputSpec) -> "Limits":
        return cls(
            torch.tensor([float(spec.score_floor)]),
            torch.tensor([float(spec.nms_iou)]),
            torch.tensor([spec.max_detections]),
        )


class Found(NamedTuple):
    boxes: Tensor
    scores: Tensor
    classes: Tensor


class _Suppress(torch.autograd.Function):
    """NonMaxSuppression of ONNX: G×N×4 boxes and G×K×N scores to rows of (group, class, box)."""

    @staticmethod
    def forward(
        _: Any, boxes: Tensor, scores: Tensor, cap: Tensor, iou: Tensor, floor: Tensor
    ) -> Tensor:
        kept = [torch.zeros((0, 3), dtype=torch.int64, device=boxes.device)]
        for group, label in ((scores > floor).any(dim=2) & (cap > 0)).nonzero().tolist():
            above = (scores[group, label] > floor).nonzero()[:, 0]
            order = torchvision.ops.nms(
                boxes[group, above], scores[group, label, above], float(iou)
            )
            rows = above[order[: int(cap)], None]
            kept.append(torch.cat([rows.new_tensor([group, label]).expand(len(rows), 2), rows], 1))
        return torch.cat(kept)

    @staticmethod
    def symbolic(graph: Any, *inputs: Any) -> Any:
        rows = graph.op("NonMaxSuppression", *inputs)
        return rows.setType(inputs[2].type().with_sizes([None, 3]))


def top(scores: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The best `most` along the last axis, or all if there are fewer, and their indices."""
    count = torch.minimum(torch._shape_as_tensor(scores)[-1], torch.tensor(most))
    values, indices = scores.topk(count, dim=scores.dim() - 1)  # type: ignore[arg-type]
    return values, indices


def suppress(
    boxes: Tensor, scores: Tensor, limits: Limits, image: Tensor, spec: OutputSpec, least: float = 0
) -> Found:
    """Per-class NMS, then the best detections of all classes, best first and cut to `image`.

    `scores` is K×N. `boxes` is N×4, or K×N×4 where each class has its own.
    Those with a side under `least` are left out.
    """
    if not spec.clip_after_nms:
        boxes = clip(boxes, image)
    if least:
        scores = scores * at_least(boxes, least)
    if spec.candidates_per_class is not None:
        scores, best = top(scores, spec.candidates_per_class)
        boxes = (
            boxes[best] if boxes.dim() == 2 else boxes.gather(1, best[..., None].expand(-1, -1, 4))
        )
    per_class = limits.max_detections
    if spec.max_per_class:  # it rises with a cap above the model's own
        per_class = spec.max_per_class + (per_class - spec.max_detections).clamp(min=0)
    shared = boxes.dim() == 2
    rows = _Suppress.apply(
        boxes[None] if shared else boxes,
        scores[None] if shared else scores[:, None],
        per_class,
        limits.nms_iou,
        limits.score_floor,
    )
    classes, index = rows[:, 1 if shared else 0], rows[:, 2]
    flat = classes * scores.shape[1] + index
    found = Found(boxes.reshape(-1, 4)[index if shared else flat], scores.flatten()[flat], classes)
    if spec.clip_after_nms:
        found = found._replace(boxes=clip(found.boxes, image))
        inside = at_least(found.boxes, _NO_SIZE).nonzero()[:, 0]
        found = Found(*(part[inside] for part in found))
    order = found.scores.argsort(descending=True)[: limits.max_detections[0]]
    return Found(*(part[order] for part in found))
