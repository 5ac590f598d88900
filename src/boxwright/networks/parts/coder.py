"""Box coders: a box as four numbers relative to an anchor, and back."""

import math
from typing import Protocol

import torch
from torch import Tensor

from boxwright.core.specs import CoderSpec, OffsetCoderSpec
from boxwright.networks.parts.boxes import centres_and_sizes

_MAX_LOG_RATIO = math.log(1000 / 16)  # keeps exp() of an untrained output finite


class Coder(Protocol):
    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor: ...

    def decode(self, codes: Tensor, anchors: Tensor) -> Tensor: ...


class OffsetCoder:
    def __init__(self, spec: OffsetCoderSpec) -> None:
        self.weights, self._most = spec.weights, math.log(spec.largest_ratio)

    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        centre, size = centres_and_sizes(boxes)
        anchor_centre, anchor_size = centres_and_sizes(anchors)
        codes = torch.cat([(centre - anchor_centre) / anchor_size, (size / anchor_size).log()], -1)
        return codes * torch.tensor(self.weights).to(codes)

    def decode(self, codes: Tensor, anchors: Tensor) -> Tensor:
        anchor_centre, anchor_size = centres_and_sizes(anchors)
        codes = codes / torch.tensor(self.weights).to(codes)
        centre = anchor_centre + codes[..., :2] * anchor_size
        half = codes[..., 2:].clamp(max=self._most).exp() * (anchor_size / 2)
        return torch.cat([centre - half, centre + half], -1)


class DistanceCoder:
    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        centre, reach = self._frame(anchors)
        return ((boxes - centre) / reach).clamp(min=1e-3).log()

    def decode(self, codes: Tensor, anchors: Tensor) -> Tensor:
        centre, reach = self._frame(anchors)
        return centre + codes.clamp(max=_MAX_LOG_RATIO).exp() * reach

    @staticmethod
    def _frame(anchors: Tensor) -> tuple[Tensor, Tensor]:
        centre, _ = centres_and_sizes(anchors)
        centre = torch.cat([centre, centre], -1)
        return centre, anchors - centre


def build_coder(spec: CoderSpec) -> Coder:
    return OffsetCoder(spec) if isinstance(spec, OffsetCoderSpec) else DistanceCoder()
