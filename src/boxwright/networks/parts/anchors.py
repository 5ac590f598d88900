"""Anchors (SSD's default boxes), tiled over feature maps."""

from collections.abc import Sequence

import torch
from torch import Tensor

from boxwright.core.specs import AnchorSpec
from boxwright.networks.parts.boxes import clip, size_of


def tile_anchors(spec: AnchorSpec, image: Tensor, maps: Sequence[Tensor]) -> list[Tensor]:
    """Each map's anchors in input pixels, as N×4 ordered by row, column and shape."""
    tiled = []
    for level, (features, shapes) in enumerate(zip(maps, spec.shapes, strict=True)):
        if isinstance(spec.steps, tuple):
            step = torch.tensor([spec.steps[level]] * 2).to(image)
        else:
            step = size_of(image) / size_of(features)
            step = step.floor() if spec.steps == "even-whole" else step
        down, across = spec.offset[level] if isinstance(spec.offset, tuple) else [spec.offset] * 2
        rows = (torch.arange(features.shape[2]).to(image) + down) * step[0]
        columns = (torch.arange(features.shape[3]).to(image) + across) * step[1]
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        centres = torch.stack([x, y, x, y], dim=-1).reshape(-1, 1, 4)
        corners = torch.tensor([(-w / 2, -h / 2, w / 2, h / 2) for w, h in shapes]).to(image)
        anchors = (centres + corners).reshape(-1, 4)
        tiled.append(clip(anchors, image) if spec.clip else anchors)
    return tiled
