"""Matchers decide which object, if any, each anchor learns.

Shapes: G objects, N anchors. A match is an object's index, BACKGROUND or IGNORED.
"""

import torch
from torch import Tensor

from boxwright.core.specs import QualityLossSpec, SampledLossSpec
from boxwright.networks.parts.boxes import centres_and_sizes, iou

BACKGROUND = -1
IGNORED = -2


def match_by_overlap(truth: Tensor, anchors: Tensor, spec: SampledLossSpec) -> Tensor:
    """R-CNN's rule: each anchor takes the object that it overlaps most, if by enough."""
    if len(truth) == 0 or len(anchors) == 0:
        return _no_matches(anchors)
    overlap = iou(truth[:, None], anchors)  # G×N
    best, nearest = overlap.max(dim=0)
    positive = best >= spec.positive_iou
    if spec.match_best:
        positive |= ((overlap == overlap.amax(dim=1, keepdim=True)) & (overlap > 0)).any(dim=0)
    negative = (best >= spec.negative_iou[0]) & (best < spec.negative_iou[1])
    return torch.where(positive, nearest, torch.where(negative, BACKGROUND, IGNORED))


def match_bipartite(truth: Tensor, anchors: Tensor, threshold: float) -> Tensor:
    """SSD's rule: best pairs first, one anchor per object; then every anchor over the threshold."""
    if len(truth) == 0:
        return _no_matches(anchors)
    overlap = iou(truth[:, None], anchors)  # G×N
    best, matches = overlap.max(dim=0)
    matches[best < threshold] = BACKGROUND
    for _ in range(len(truth)):
        index, anchor = divmod(int(overlap.argmax()), len(anchors))
        if overlap[index, anchor] <= 0:
            break
        matches[anchor] = index
        overlap[index] = overlap[:, anchor] = -1
    return matches


def match_by_quality(
    truth: Tensor, anchors: Tensor, boxes: Tensor, scores: Tensor, spec: QualityLossSpec
) -> tuple[Tensor, Tensor]:
    """Give each object the anchors inside it that predict it best (task-aligned assignment).

    `boxes` (N×4) are the current predictions, `scores` (G×N) those for each object's class.
    Returns the matches, and the score that each anchor should learn: an object's best anchor
    aims at the best IoU reached on that object, and the others at proportionally less.
    """
    if len(truth) == 0:
        return _no_matches(anchors), anchors.new_zeros(len(anchors))
    points, _ = centres_and_sizes(anchors)
    centres, sizes = centres_and_sizes(truth)
    across = (points[:, 0] - centres[:, :1]).abs()
    down = (points[:, 1] - centres[:, 1:]).abs()
    inside = (across < sizes[:, :1] / 2) & (down < sizes[:, 1:] / 2)
    # An object that falls between the cells still gets the nearest one.
    inside.scatter_(1, (across + down).argmin(dim=1, keepdim=True), True)

    overlap = iou(truth[:, None], boxes).clamp(min=1e-4) * inside
    quality = scores.clamp(min=1e-8) ** spec.score_power * overlap**spec.iou_power * inside
    top = quality.topk(min(spec.anchors_per_object, len(anchors)), dim=1).indices
    claimed = torch.zeros_like(inside).scatter_(1, top, True) & inside

    best, matches = (overlap * claimed).max(dim=0)  # a contested anchor goes to the closer fit
    matches[best == 0] = BACKGROUND
    won = matches == torch.arange(len(truth), device=truth.device)[:, None]
    quality, overlap = quality * won, overlap * won
    share = quality / quality.amax(dim=1, keepdim=True).clamp(min=1e-30)
    return matches, (share * overlap.amax(dim=1, keepdim=True)).amax(dim=0)


def _no_matches(anchors: Tensor) -> Tensor:
    return torch.full((len(anchors),), BACKGROUND, device=anchors.device)
