"""SSD: one pass from feature maps of several scales to scored boxes.

Shapes: B pictures, N anchors over all maps, K classes (and background, under softmax).
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import SsdSpec
from boxwright.networks.extractors import Weights
from boxwright.networks.heads import Layout, build_head
from boxwright.networks.necks import build_neck
from boxwright.networks.network import Network
from boxwright.networks.parts.anchors import tile_anchors
from boxwright.networks.parts.boxes import clip
from boxwright.networks.parts.coder import build_coder
from boxwright.networks.parts.losses import Target, build_loss
from boxwright.networks.parts.nms import Found, Limits, suppress
from boxwright.networks.parts.predictors import per_anchor


class Ssd(Network):
    def __init__(self, spec: SsdSpec, classes: int, weights: Weights) -> None:
        super().__init__(spec, weights)
        self.spec = spec
        self.coder = build_coder(spec.coder)
        self.loss = build_loss(spec.loss, self.coder)
        self.neck = build_neck(spec.neck, self.extractor.channels)
        anchors = [len(shapes) for shapes in spec.anchors.shapes]
        if len(anchors) != len(self.neck.channels):
            raise BoxwrightError(
                f"anchors.shapes lists {len(anchors)} maps, "
                f"but the extractor and neck give {len(self.neck.channels)}"
            )
        background = self.loss.has_background
        layout = Layout(
            self.neck.channels, self.extractor.channels[-1], anchors, classes, background
        )
        self.head = build_head(spec.head, layout)
        self._logits = classes + background

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Box codes (B×N×4), class logits (B×N×K) and their anchors (N×4)."""
        features = self.extractor(self.normalise(images))
        maps = self.neck(features)
        outputs = self.head(maps, features[-1])
        return (
            torch.cat([per_anchor(codes, 4) for codes, _ in outputs], dim=1),
            torch.cat([per_anchor(logits, self._logits) for _, logits in outputs], dim=1),
            torch.cat(tile_anchors(self.spec.anchors, images, maps)),
        )

    def losses(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        codes, logits, anchors = self(images)
        return self.loss(codes, logits, anchors, targets)

    def detect(self, image: Tensor, limits: Limits) -> Found:
        codes, logits, anchors = self(image)
        boxes = clip(self.coder.decode(codes[0], anchors), image)
        scores = self.loss.scores(logits[0]).T
        return suppress(boxes, scores, limits, self.spec.output.candidates_per_class)
