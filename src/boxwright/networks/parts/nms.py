"""Non-maximum suppression that exports as ONNX's own multi-class operator.

Shapes: N boxes, K classes, D detections.
"""

from typing import Any, NamedTuple

import torch
import torchvision
from torch import Tensor

from boxwright.core.specs import OutputSpec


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
        for group, label in (scores > floor).any(dim=2).nonzero().tolist():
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


def suppress(boxes: Tensor, scores: Tensor, limits: Limits, candidates: int | None = None) -> Found:
    """Per-class NMS, then the best detections of all classes, best first.

    `scores` is K×N. `boxes` is N×4, or K×N×4 where each class has its own.
    `candidates` caps how many boxes of each class enter NMS.
    """
    if candidates is not None:
        scores, best = top(scores, candidates)
        boxes = (
            boxes[best] if boxes.dim() == 2 else boxes.gather(1, best[..., None].expand(-1, -1, 4))
        )
    shared = boxes.dim() == 2
    rows = _Suppress.apply(
        boxes[None] if shared else boxes,
        scores[None] if shared else scores[:, None],
        limits.max_detections,
        limits.nms_iou,
        limits.score_floor,
    )
    classes, index = rows[:, 1 if shared else 0], rows[:, 2]
    flat = classes * scores.shape[1] + index
    kept = scores.flatten()[flat]
    order = kept.argsort(descending=True)[: limits.max_detections[0]]
    chosen = boxes.reshape(-1, 4)[(index if shared else flat)[order]]
    return Found(chosen, kept[order], classes[order])
