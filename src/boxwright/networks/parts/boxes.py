"""Differentiable box geometry. Boxes are ...×4 tensors of x1, y1, x2, y2 that broadcast."""

import torch
from torch import Tensor

_TINY = 1e-9


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    sizes = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2] + sizes / 2, sizes


def clip(boxes: Tensor, image: Tensor) -> Tensor:
    """Keep boxes inside a B×C×H×W image."""
    limit = size_of(image).flip(0).repeat(2)
    return torch.minimum(boxes.clamp(min=0), limit)


def at_least(boxes: Tensor, side: float) -> Tensor:
    """Which boxes are at least `side` wide and high."""
    return (boxes[..., 2] - boxes[..., 0] >= side) & (boxes[..., 3] - boxes[..., 1] >= side)


def size_of(maps: Tensor) -> Tensor:
    """Height and width as floats, read in a way that an exported graph repeats at run time."""
    return torch._shape_as_tensor(maps)[2:].to(maps.device, torch.float32)


def iou(first: Tensor, second: Tensor) -> Tensor:
    shared, union = _shared_and_union(first, second)
    return shared / union


def generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    shared, union = _shared_and_union(first, second)
    hull = torch.maximum(first[..., 2:], second[..., 2:]) - torch.minimum(
        first[..., :2], second[..., :2]
    )
    return shared / union - 1 + union / (hull[..., 0] * hull[..., 1]).clamp(min=_TINY)


def _shared_and_union(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    ax1, ay1, ax2, ay2 = first.unbind(-1)
    bx1, by1, bx2, by2 = second.unbind(-1)
    width = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)).clamp(min=0)
    height = (torch.minimum(ay2, by2) - torch.maximum(ay1, by1)).clamp(min=0)
    shared = width * height
    # A predicted box may be inside out.
    union = ((ax2 - ax1) * (ay2 - ay1)).abs() + ((bx2 - bx1) * (by2 - by1)).abs() - shared
    return shared, union.clamp(min=_TINY)
