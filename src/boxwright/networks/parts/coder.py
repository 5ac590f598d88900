"""Box coders: a box as four numbers relative to an anchor, and back."""

import math
from typing import Protocol

import torch
from torch import Tensor

from boxwright.core.specs import CoderSpec, DistributionCoderSpec, OffsetCoderSpec
from boxwright.networks.parts.boxes import centres_and_sizes

_MAX_LOG_RATIO = math.log(1000 / 16)  # keeps exp() of an untrained output finite
_MAX_LOGIT = 60.0  # the same, for a distribution


class Coder(Protocol):
    size: int
    """How many values the network predicts for a box."""

    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor: ...

    def decode(self, codes: Tensor, anchors: Tensor) -> Tensor: ...


class OffsetCoder:
    size = 4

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
    size = 4

    def __init__(self, margin: float = 0) -> None:
        self._margin = margin

    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        centre, reach = self._frame(anchors)
        return ((boxes - centre) / reach + self._margin).clamp(min=1e-3).log()

    def decode(self, codes: Tensor, anchors: Tensor) -> Tensor:
        centre, reach = self._frame(anchors)
        return centre + (codes.clamp(max=_MAX_LOG_RATIO).exp() - self._margin) * reach

    @staticmethod
    def _frame(anchors: Tensor) -> tuple[Tensor, Tensor]:
        centre, _ = centres_and_sizes(anchors)
        centre = torch.cat([centre, centre], -1)
        return centre, anchors - centre


class DistributionCoder:
    """Each side is a distribution over evenly spaced distance codes, and decodes as its mean."""

    def __init__(self, spec: DistributionCoderSpec) -> None:
        self.size, self._spec, self._distances = 4 * spec.bins, spec, DistanceCoder(spec.margin)

    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        """Logits that share each side between the two bins around it."""
        return self._shares(boxes, anchors).clamp(min=1e-9).log().flatten(-2)

    def decode(self, codes: Tensor, anchors: Tensor) -> Tensor:
        # One product gives the softmax's two sums, several times faster than a softmax this short.
        values = torch.linspace(*self._spec.span, self._spec.bins)
        terms = torch.stack([torch.ones_like(values), values], dim=1).to(codes)
        with torch.autocast(codes.device.type, enabled=False):
            weights = codes.reshape(-1, self._spec.bins).clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()
            total, weighted = (weights @ terms).unbind(1)
        return self._distances.decode((weighted / total).reshape(*codes.shape[:-1], 4), anchors)

    def entropy(self, codes: Tensor, boxes: Tensor, anchors: Tensor) -> Tensor:
        """The distribution focal loss of each box (Li et al., 2020), as a mean of its sides."""
        logs = codes.unflatten(-1, (4, self._spec.bins)).log_softmax(dim=-1)
        entropies: Tensor = -(logs * self._shares(boxes, anchors)).sum(dim=-1)
        return entropies.mean(dim=-1)

    def _shares(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        (first, last), bins = self._spec.span, self._spec.bins
        place = ((self._distances.encode(boxes, anchors) - first) / (last - first)).clamp(0, 1)
        gaps = place[..., None] * (bins - 1) - torch.arange(bins, device=place.device)
        return gaps.abs().neg().add(1).clamp(min=0)


def build_coder(spec: CoderSpec) -> Coder:
    if isinstance(spec, DistributionCoderSpec):
        return DistributionCoder(spec)
    return OffsetCoder(spec) if isinstance(spec, OffsetCoderSpec) else DistanceCoder()
