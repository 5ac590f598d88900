"""Samplers choose which of the many background anchors enter the loss."""

import torch
from torch import Tensor

from boxwright.networks.parts.matcher import BACKGROUND


def draw(mask: Tensor, most: int) -> Tensor:
    """Random indices of up to `most` of the true places."""
    indices = mask.nonzero()[:, 0]
    return indices[torch.randperm(len(indices), device=mask.device)[:most]]


def balanced_sample(matches: Tensor, count: int, positive_share: float) -> Tensor:
    """Random indices of up to `count` anchors: positives up to their share, then negatives."""
    positives = draw(matches >= 0, int(count * positive_share))
    return torch.cat([positives, draw(matches == BACKGROUND, count - len(positives))])


def hard_negatives(loss: Tensor, positive: Tensor, per_positive: int) -> Tensor:
    """A B×N mask of each picture's highest-loss negatives, `per_positive` for each positive.

    A picture without objects counts as having one, or it would teach nothing.
    """
    order = loss.masked_fill(positive, -torch.inf).argsort(dim=1, descending=True)
    wanted = per_positive * positive.sum(dim=1, keepdim=True).clamp(min=1)
    return (order.argsort(dim=1) < wanted) & ~positive
