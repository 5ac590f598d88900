"""Fast R-CNN: the second stage, on proposals that come from outside."""

from collections.abc import Sequence

import torch
from torch import Tensor

from boxwright.core.specs import FastRcnnSpec
from boxwright.networks.extractors import Weights
from boxwright.networks.network import Network
from boxwright.networks.parts.losses import Target
from boxwright.networks.parts.nms import Found, Limits
from boxwright.networks.second_stage import SecondStage


class FastRcnn(Network):
    def __init__(self, spec: FastRcnnSpec, classes: int, weights: Weights) -> None:
        super().__init__(spec, weights)
        self.second_stage = SecondStage(
            spec.second_stage, spec.output, self.extractor, self.neck.channels, classes, weights
        )

    def extra_inputs(self) -> dict[str, Tensor]:
        return {"proposals": torch.tensor([[0.0, 0, 16, 16]] * 2)}

    def losses(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        proposals = [t.boxes[:0] if t.proposals is None else t.proposals for t in targets]
        return self.second_stage.losses(self.features(images), proposals, targets)

    def detect(self, image: Tensor, limits: Limits, *extra: Tensor) -> Found:
        (proposals,) = extra
        return self.second_stage.detect(self.features(image), image, proposals, None, limits)
