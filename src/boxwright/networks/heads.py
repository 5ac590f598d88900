"""Dense heads: from maps to a box code and class logits for every anchor of every map."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import ConvHeadSpec, HeadSpec, TowerHeadSpec
from boxwright.networks.parts.layers import norm_relu, separable
from boxwright.networks.parts.predictors import ClassConv, box_conv

Outputs = list[tuple[Tensor, Tensor]]


class Layout(NamedTuple):
    """What a head reads and what it has to give."""

    channels: Sequence[int]
    """Of each of the neck's maps."""
    deepest: int
    """The channels of the extractor's last map."""
    anchors: Sequence[int]
    classes: int
    background: bool

    def class_conv(self, channels: int, kernel: int, level: int = 0) -> ClassConv:
        return ClassConv(channels, kernel, self.anchors[level], self.classes, self.background)


class ConvHead(nn.Module):
    def __init__(self, spec: ConvHeadSpec, layout: Layout) -> None:
        super().__init__()
        self.boxes, self.classes = nn.ModuleList(), nn.ModuleList()
        for level, channels in enumerate(layout.channels):
            self.boxes.append(box_conv(channels, spec.kernel, layout.anchors[level]))
            self.classes.append(layout.class_conv(channels, spec.kernel, level))

    def forward(self, maps: Sequence[Tensor], deepest: Tensor) -> Outputs:
        return [(self.boxes[level](m), self.classes[level](m)) for level, m in enumerate(maps)]


class TowerHead(nn.Module):
    """Sharing weights lets an object seen at one size teach every map."""

    def __init__(self, spec: TowerHeadSpec, layout: Layout) -> None:
        super().__init__()
        if len(set(layout.channels)) > 1 or len(set(layout.anchors)) > 1:
            raise BoxwrightError(
                "a tower head needs the same channels and anchor count on all maps"
            )
        width, levels = layout.channels[0], len(layout.channels)
        self.convs = nn.ModuleList(separable(width, width, spec.kernel) for _ in range(spec.depth))
        self.norms = nn.ModuleList(norm_relu(width) for _ in range(levels * spec.depth))
        self.boxes = box_conv(width, 1, layout.anchors[0])
        self.classes = layout.class_conv(width, 1)
        self.shortcut = layout.class_conv(layout.deepest, 1) if spec.class_shortcut else None
        if self.shortcut is not None:
            for parameter in self.shortcut.parameters():
                nn.init.zeros_(parameter)

    def forward(self, maps: Sequence[Tensor], deepest: Tensor) -> Outputs:
        hint = None if self.shortcut is None else self.shortcut(deepest)
        outputs = []
        for level, features in enumerate(maps):
            for index, conv in enumerate(self.convs, start=level * len(self.convs)):
                features = self.norms[index](conv(features))
            logits = self.classes(features)
            if hint is not None:
                logits = logits + functional.interpolate(hint, size=features.shape[2:])
            outputs.append((self.boxes(features), logits))
        return outputs


def build_head(spec: HeadSpec, layout: Layout) -> nn.Module:
    return ConvHead(spec, layout) if isinstance(spec, ConvHeadSpec) else TowerHead(spec, layout)
