"""Dense heads: from maps to a box code and class logits for every anchor of every map."""

from collections.abc import Sequence

from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import ConvHeadSpec, HeadSpec, TowerHeadSpec
from boxwright.networks.parts.layers import norm_relu, separable
from boxwright.networks.parts.predictors import ClassConv, box_conv


class ConvHead(nn.Module):
    def __init__(
        self,
        spec: ConvHeadSpec,
        channels: Sequence[int],
        anchors: Sequence[int],
        classes: int,
        background: bool,
    ) -> None:
        super().__init__()
        levels = list(zip(channels, anchors, strict=True))
        self.boxes = nn.ModuleList(box_conv(c, spec.kernel, a) for c, a in levels)
        self.classes = nn.ModuleList(
            ClassConv(c, spec.kernel, a, classes, background) for c, a in levels
        )

    def forward(self, features: Tensor, level: int) -> tuple[Tensor, Tensor]:
        return self.boxes[level](features), self.classes[level](features)


class TowerHead(nn.Module):
    """Sharing weights lets an object seen at one size teach every map."""

    def __init__(
        self,
        spec: TowerHeadSpec,
        channels: Sequence[int],
        anchors: Sequence[int],
        classes: int,
        background: bool,
    ) -> None:
        super().__init__()
        if len(set(channels)) > 1 or len(set(anchors)) > 1:
            raise BoxwrightError("a tower head needs the same channels and anchor count on all maps")
        width = channels[0]
        self.convs = nn.ModuleList(separable(width, width, spec.kernel) for _ in range(spec.depth))
        self.norms = nn.ModuleList(norm_relu(width) for _ in range(len(channels) * spec.depth))
        self.boxes = box_conv(width, 1, anchors[0])
        self.classes = ClassConv(width, 1, anchors[0], classes, background)

    def forward(self, features: Tensor, level: int) -> tuple[Tensor, Tensor]:
        for index, conv in enumerate(self.convs, start=level * len(self.convs)):
            features = self.norms[index](conv(features))
        return self.boxes(features), self.classes(features)


def build_head(
    spec: HeadSpec, channels: Sequence[int], anchors: Sequence[int], classes: int, background: bool
) -> nn.Module:
    if isinstance(spec, ConvHeadSpec):
        return ConvHead(spec, channels, anchors, classes, background)
    return TowerHead(spec, channels, anchors, classes, background)
