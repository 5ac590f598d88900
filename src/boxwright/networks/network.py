"""What training and export need from a meta-architecture."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from boxwright.core.specs import ModelSpec
from boxwright.networks.extractors import Weights, build_extractor
from boxwright.networks.parts.losses import Target
from boxwright.networks.parts.nms import Found, Limits


class Network(nn.Module):
    """Takes resized B×3×H×W pictures, RGB from 0 to 255. Boxes are in their pixels."""

    pixel_mean: Tensor
    pixel_scale: Tensor

    def __init__(self, spec: ModelSpec, weights: Weights) -> None:
        super().__init__()
        self.extractor = build_extractor(spec.extractor, spec.input.size, weights)
        # Saved with the weights, so that a model does not depend on timm's tables.
        self.register_buffer("pixel_mean", 255 * torch.tensor(self.extractor.mean).view(3, 1, 1))
        self.register_buffer(
            "pixel_scale", 1 / (255 * torch.tensor(self.extractor.std).view(3, 1, 1))
        )

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.pixel_mean) * self.pixel_scale

    def losses(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        """Named terms whose sum is minimised."""
        raise NotImplementedError

    def detect(self, image: Tensor, limits: Limits) -> Found:
        """The detections in a batch of one picture. This is what is exported."""
        raise NotImplementedError
