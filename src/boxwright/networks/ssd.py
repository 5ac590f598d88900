"""SSD: one pass from feature maps of several scales to scored boxes.

Shapes: B pictures, N anchors over all maps, K classes (and background, under softmax).
"""

from collections.abc import Sequence

from torch import Tensor

from boxwright.core.specs import SsdSpec
from boxwright.networks.extractors import Weights
from boxwright.networks.heads import Dense, Layout, build_head, predict
from boxwright.networks.network import Network
from boxwright.networks.parts.coder import build_coder
from boxwright.networks.parts.losses import Target, build_loss
from boxwright.networks.parts.nms import Found, Limits, suppress


class Ssd(Network):
    def __init__(self, spec: SsdSpec, classes: int, weights: Weights) -> None:
        super().__init__(spec, weights)
        self.spec = spec
        self.coder = build_coder(spec.coder)
        self.loss = build_loss(spec.loss, self.coder)
        layout = Layout(
            self.neck.channels,
            self.extractor.channels[-1],
            spec.anchors,
            classes,
            self.loss.has_background,
            self.coder.size,
        )
        self.head = build_head(spec.head, layout)

    def forward(self, images: Tensor) -> Dense:
        """Box codes (B×N×4), class logits (B×N×K) and their anchors (N×4)."""
        return Dense.joined(predict(self.head, self.features(images), self.spec.anchors))

    def losses(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        codes, logits, anchors = self(images)
        return self.loss(codes, logits, anchors, targets)

    def detect(self, image: Tensor, limits: Limits, *extra: Tensor) -> Found:
        codes, logits, anchors = self(image)
        boxes = self.coder.decode(codes[0], anchors)
        scores = self.loss.scores(logits[0]).T
        return suppress(boxes, scores, limits, image, self.spec.output)
