"""Matchers decide which object, if any, each anchor learns.

Shapes: G objects, N anchors. A match is an object's index, BACKGROUND or IGNORED.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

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


class Positives(NamedTuple):
    """The P anchors of a batch that learn an object."""

    places: Tensor
    """Each one's picture times N, plus its number there."""
    objects: Tensor
    scores: Tensor
    """What each should learn to score."""


def match_by_quality(
    truth: Tensor,
    classes: Tensor,
    pictures: Tensor,
    anchors: Tensor,
    boxes: Tensor,
    logits: Tensor,
    spec: QualityLossSpec,
) -> Positives:
    """Give each object the anchors inside it that predict it best (task-aligned assignment).

    It takes all G objects of a batch, each with its class and its picture, and the current
    predictions (B×N×4 and B×N×K). An object's best anchor learns the best IoU reached on that
    object as its score, and the others proportionally less.
    """
    objects, numbers = _anchors_inside(truth, anchors, spec.least_side)
    places = pictures[objects] * len(anchors) + numbers
    overlap = iou(truth[objects], boxes.flatten(0, 1)[places]).clamp(min=1e-4)
    scores = logits.flatten(0, 1)[places, classes[objects]].sigmoid()
    quality = scores.clamp(min=1e-8) ** spec.score_power * overlap**spec.iou_power

    kept = _best_of_each(objects, quality, spec.anchors_per_object)
    kept = kept[_best_of_each(places[kept], overlap[kept], 1)]  # the closer fit wins an anchor
    objects, quality, overlap = objects[kept], quality[kept], overlap[kept]
    best_quality, best_overlap = (
        values.new_zeros(len(truth)).scatter_reduce(0, objects, values, "amax")[objects]
        for values in (quality, overlap)
    )
    return Positives(places[kept], objects, best_overlap * quality / best_quality.clamp(min=1e-30))


def _anchors_inside(truth: Tensor, anchors: Tensor, least_side: float) -> tuple[Tensor, Tensor]:
    """Pairs of an object and an anchor. One that falls between the cells gets the nearest."""
    x, y = centres_and_sizes(anchors)[0].T.contiguous()
    centres, sizes = centres_and_sizes(truth)
    reach = sizes.clamp(min=least_side) / 2
    across, down = (x - centres[:, :1]).abs_(), (y - centres[:, 1:]).abs_()  # G×N
    pairs = ((across < reach[:, :1]) & (down < reach[:, 1:])).nonzero()
    missed = (pairs[:, 0].bincount(minlength=len(truth)) == 0).nonzero()[:, 0]
    nearest = (across[missed] + down[missed]).argmin(dim=1)
    return torch.cat([pairs[:, 0], missed]), torch.cat([pairs[:, 1], nearest])


def _best_of_each(groups: Tensor, values: Tensor, count: int) -> Tensor:
    """The indices of the `count` largest values in each group. No value is negative."""
    # Such floats sort as their bits do, so one integer key orders by group and then by value.
    order = ((groups + 1 << 31) - 1 - values.float().view(torch.int32)).argsort(stable=True)
    groups = groups[order]
    return order[functional.pad(groups, (count, 0), value=-1)[: len(groups)] != groups]


def _no_matches(anchors: Tensor) -> Tensor:
    return torch.full((len(anchors),), BACKGROUND, device=anchors.device)
