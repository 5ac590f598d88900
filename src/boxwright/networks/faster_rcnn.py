"""Faster R-CNN: a region proposal network and the second stage, on shared features."""

from collections.abc import Sequence

import torch
from torch import Tensor

from boxwright.core.specs import FasterRcnnSpec
from boxwright.networks.extractors import Weights
from boxwright.networks.network import Network
from boxwright.networks.parts.losses import Target
from boxwright.networks.parts.nms import Found, Limits
from boxwright.networks.rpn import Rpn
from boxwright.networks.second_stage import SecondStage


class FasterRcnn(Network):
    outputs = (*Found._fields, "proposals", "objectness")

    def __init__(self, spec: FasterRcnnSpec, classes: int, weights: Weights) -> None:
        super().__init__(spec, weights)
        self.rpn = Rpn(spec.rpn, self.neck.channels, self.extractor.channels[-1])
        self.second_stage = SecondStage(
            spec.second_stage, spec.output, self.extractor, self.neck.channels, classes, weights
        )

    def extra_inputs(self) -> dict[str, Tensor]:
        return {"max_proposals": torch.tensor([self.rpn.spec.proposals])}

    def losses(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        features = self.features(images)
        levels = self.rpn(features)
        count = torch.tensor([self.rpn.spec.training_proposals])
        proposals = [
            self.rpn.propose(levels, index, images[:, :, :height, :width], count).boxes
            for index, (height, width) in enumerate(target.size for target in targets)
        ]
        first = {f"rpn_{name}": loss for name, loss in self.rpn.losses(levels, targets).items()}
        return first | self.second_stage.losses(features, proposals, targets)

    def detect(self, image: Tensor, limits: Limits, *extra: Tensor) -> tuple[Tensor, ...]:
        (max_proposals,) = extra
        features = self.features(image)
        boxes, objectness = self.rpn.propose(self.rpn(features), 0, image, max_proposals)
        # Asking for no detections leaves the second stage idle: that is how proposals are run.
        used = (max_proposals * (limits.max_detections > 0))[0]
        found = self.second_stage.detect(features, image, boxes[:used], objectness[:used], limits)
        return *found, boxes, objectness
