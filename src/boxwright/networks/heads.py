"""Dense heads: from maps to a box code and class logits for every anchor of every map."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import AnchorSpec, ConvHeadSpec, HeadSpec, TowerHeadSpec, WindowHeadSpec
from boxwright.networks.necks import Features
from boxwright.networks.parts.anchors import tile_anchors
from boxwright.networks.parts.layers import enlarge, lite_conv, norm_relu, separable
from boxwright.networks.parts.predictors import ClassConv, per_anchor, zeroed

Outputs = list[tuple[Tensor, Tensor]]


class Dense(NamedTuple):
    """A head's outputs for B pictures and N anchors."""

    codes: Tensor
    logits: Tensor
    anchors: Tensor

    @classmethod
    def joined(cls, levels: Sequence["Dense"]) -> "Dense":
        return cls(*(torch.cat(parts, dim=-2) for parts in zip(*levels, strict=True)))


def predict(head: nn.Module, features: Features, anchors: AnchorSpec) -> list[Dense]:
    """Run a head on every map."""
    outputs = head(features.maps, features.deepest)
    tiled = tile_anchors(anchors, features.canvas, features.maps)
    return [
        Dense(per_anchor(codes, len(shapes)), per_anchor(logits, len(shapes)), boxes)
        for (codes, logits), shapes, boxes in zip(outputs, anchors.shapes, tiled, strict=True)
    ]


class Layout(NamedTuple):
    """What a head reads and what it has to give."""

    channels: Sequence[int]
    """Of each of the neck's maps."""
    deepest: int
    """The channels of the extractor's last map."""
    anchors: AnchorSpec
    classes: int
    background: bool
    code_size: int

    @property
    def counts(self) -> list[int]:
        """Anchors per cell, on each map."""
        return [len(shapes) for shapes in self.anchors.shapes]

    def shared_width(self) -> int:
        if len(set(self.channels)) > 1 or len(set(self.counts)) > 1:
            raise BoxwrightError("this head needs the same channels and anchor count on all maps")
        return self.channels[0]

    def class_conv(self, channels: int, kernel: int, level: int = 0) -> ClassConv:
        return ClassConv(channels, kernel, self.counts[level], self.classes, self.background)

    def box_conv(self, channels: int, kernel: int, level: int = 0) -> nn.Conv2d:
        """Starts by predicting the anchors themselves."""
        outputs = self.counts[level] * self.code_size
        return zeroed(nn.Conv2d(channels, outputs, kernel, padding=kernel // 2))


class ConvHead(nn.Module):
    def __init__(self, spec: ConvHeadSpec, layout: Layout) -> None:
        super().__init__()
        self.boxes, self.classes = nn.ModuleList(), nn.ModuleList()
        kernel = 1 if spec.separable else spec.kernel
        for level, channels in enumerate(layout.channels):
            for predictors, last in (
                (self.boxes, layout.box_conv(channels, kernel, level)),
                (self.classes, layout.class_conv(channels, kernel, level)),
            ):
                depthwise = [lite_conv(channels, channels, spec.kernel)] if spec.separable else []
                predictors.append(nn.Sequential(*depthwise, last))

    def forward(self, maps: Sequence[Tensor], deepest: Tensor) -> Outputs:
        return [(self.boxes[level](m), self.classes[level](m)) for level, m in enumerate(maps)]


class TowerHead(nn.Module):
    """Sharing weights lets an object seen at one size teach every map."""

    def __init__(self, spec: TowerHeadSpec, layout: Layout) -> None:
        super().__init__()
        before, levels = layout.shared_width(), len(layout.channels)
        width = spec.channels or before
        self.convs = nn.ModuleList(
            separable(width if index else before, width, spec.kernel) for index in range(spec.depth)
        )
        self.norms = nn.ModuleList(norm_relu(width, spec.lite) for _ in range(levels * spec.depth))
        box_width = spec.box_channels or width
        self.box_conv = None
        if spec.box_channels:
            self.box_conv = separable(width if spec.depth > 1 else before, box_width, spec.kernel)
            self.box_norms = nn.ModuleList(norm_relu(box_width, spec.lite) for _ in range(levels))
        self.boxes, self.classes = (
            nn.Sequential(separable(last.in_channels, 1, spec.kernel)[0], last)
            if spec.lite
            else last
            for last in (layout.box_conv(box_width, 1), layout.class_conv(width, 1))
        )
        self.shortcut = (
            zeroed(layout.class_conv(layout.deepest, 1)) if spec.class_shortcut else None
        )

    def forward(self, maps: Sequence[Tensor], deepest: Tensor) -> Outputs:
        hint = None if self.shortcut is None else self.shortcut(deepest)
        outputs = []
        for level, features in enumerate(maps):
            for index, conv in enumerate(self.convs, start=level * len(self.convs)):
                shared, features = features, self.norms[index](conv(features))
            logits = self.classes(features)
            if hint is not None:
                logits = logits + enlarge(hint, like=features)
            if self.box_conv is not None:
                features = self.box_norms[level](self.box_conv(shared))
            outputs.append((self.boxes(features), logits))
        return outputs


class WindowHead(nn.Module):
    def __init__(self, spec: WindowHeadSpec, layout: Layout) -> None:
        super().__init__()
        self.window = nn.Sequential()
        for before in (layout.shared_width(), *[spec.channels] * (spec.depth - 1)):
            padding = spec.kernel // 2 * spec.dilation
            conv = nn.Conv2d(before, spec.channels, spec.kernel, 1, padding, spec.dilation)
            nn.init.normal_(conv.weight, std=0.01)
            self.window.extend([conv, nn.ReLU() if spec.activation == "relu" else nn.ReLU6()])
        self.boxes = layout.box_conv(spec.channels, 1)
        self.classes = layout.class_conv(spec.channels, 1)

    def forward(self, maps: Sequence[Tensor], deepest: Tensor) -> Outputs:
        return [(self.boxes(hidden), self.classes(hidden)) for hidden in map(self.window, maps)]


def build_head(spec: HeadSpec, layout: Layout) -> nn.Module:
    if len(layout.counts) != len(layout.channels):
        raise BoxwrightError(
            f"anchors.shapes lists {len(layout.counts)} maps, "
            f"but the extractor and neck give {len(layout.channels)}"
        )
    if isinstance(spec, WindowHeadSpec):
        return WindowHead(spec, layout)
    return ConvHead(spec, layout) if isinstance(spec, ConvHeadSpec) else TowerHead(spec, layout)
