"""Cropping regions of interest from feature maps.

Shapes: R regions, as rows of (picture in the batch, x1, y1, x2, y2) in input pixels.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import roi_align, roi_pool

from boxwright.core.specs import CropSpec
from boxwright.networks.parts.boxes import centres_and_sizes, size_of


def as_regions(boxes: Sequence[Tensor]) -> Tensor:
    """From each picture's boxes."""
    return torch.cat([functional.pad(own, (1, 0), value=i) for i, own in enumerate(boxes)])


def crop_regions(
    spec: CropSpec, maps: Sequence[Tensor], strides: Sequence[int], regions: Tensor, canvas: Tensor
) -> tuple[Tensor, Tensor | None]:
    """R×C×S×S crops, each from the map that suits its size.

    Crops from several maps come map by map, with the index that restores the regions' order.
    It is cheaper to apply that later, to the far smaller outputs.
    """
    if spec.maps == 1:
        return _crop(spec, maps[0], strides[0], regions, canvas), None
    _, sizes = centres_and_sizes(regions[:, 1:])
    size = (sizes[:, 0] * sizes[:, 1]).sqrt()
    octave = ((size / spec.size_at_stride_16).log2() + math.log2(16 / strides[0]) + 1e-6).floor()
    level = octave.clamp(0, spec.maps - 1)
    chosen = [(level == index).nonzero()[:, 0] for index in range(spec.maps)]
    crops = [
        _crop(spec, maps[i], strides[i], regions[rows], canvas) for i, rows in enumerate(chosen)
    ]
    return torch.cat(crops), torch.cat(chosen).argsort()


def _crop(spec: CropSpec, features: Tensor, stride: int, regions: Tensor, canvas: Tensor) -> Tensor:
    size, features = (spec.size, spec.size), features.to(regions.dtype)
    crops: Tensor
    if spec.method == "pool":
        crops = roi_pool(features, regions, size, 1 / stride)
    elif spec.method == "resize":
        crops = roi_align(
            features, _resize_grid(regions, features, canvas, spec.size), size, 1, 1, True
        )
    else:
        crops = roi_align(features, regions, size, 1 / stride, spec.samples, spec.method == "align")
    return functional.max_pool2d(crops, spec.max_pool) if spec.max_pool > 1 else crops


def _resize_grid(regions: Tensor, features: Tensor, canvas: Tensor, size: int) -> Tensor:
    """Regions whose bin centres are the points that crop-and-resize samples.

    It maps the input's edges to the centres of the outer cells, and samples a box's own edges.
    """
    scale = ((size_of(features) - 1) / size_of(canvas)).flip(0)
    centres, sizes = centres_and_sizes(regions[:, 1:])
    centres, half = centres * scale + 0.5, sizes * scale * (size / max(size - 1, 1) / 2)
    return torch.cat([regions[:, :1], centres - half, centres + half], dim=1)
