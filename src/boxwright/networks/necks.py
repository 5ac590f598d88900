"""Necks turn an extractor's maps into those that the heads read."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.specs import (
    ExtrasSpec,
    LightPyramidSpec,
    LitePyramidSpec,
    NeckSpec,
    PathPyramidSpec,
    PyramidSpec,
)
from boxwright.networks.parts.layers import (
    SamePad,
    conv_norm,
    enlarge,
    lite_conv,
    norm_relu,
    separable,
    shrink,
)
from boxwright.networks.parts.predictors import zeroed


class Features(NamedTuple):
    maps: list[Tensor]
    """The neck's, finest first."""
    deepest: Tensor
    """The extractor's last map."""
    canvas: Tensor
    """The padded input that they cover."""


class Neck(nn.Module):
    """Passes the maps on as they are."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.channels = tuple(channels)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        return list(maps)


class LightPyramid(Neck):
    """A top-down feature pyramid made of separable convolutions."""

    def __init__(self, spec: LightPyramidSpec, channels: Sequence[int]) -> None:
        width = spec.channels
        super().__init__([width] * len(channels))
        self.laterals = nn.ModuleList(conv_norm(before, width, 1) for before in channels)
        self.blends = nn.ModuleList(
            nn.Sequential(separable(width, width, spec.kernel), norm_relu(width)) for _ in channels
        )

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        return _top_down(maps, self.laterals, self.blends)


class Residual(nn.Module):
    """An inverted bottleneck that starts as the identity."""

    def __init__(self, spec: PathPyramidSpec) -> None:
        super().__init__()
        wide = spec.channels * spec.expansion
        last = conv_norm(wide, spec.channels, 1)
        self.layers = nn.Sequential(
            separable(spec.channels, wide, spec.kernel), norm_relu(wide), last
        )
        zeroed(last[1])

    def forward(self, features: Tensor) -> Tensor:
        summed: Tensor = features + self.layers(features)
        return summed


class PathPyramid(Neck):
    """The finest map has most of the cells, so the depth goes to the others."""

    def __init__(self, spec: PathPyramidSpec, channels: Sequence[int]) -> None:
        width = spec.channels
        super().__init__([width] * len(channels))
        self.laterals = nn.ModuleList(conv_norm(before, width, 1) for before in channels)
        self.blends = nn.ModuleList(
            [
                nn.Sequential(separable(width, width, spec.kernel), norm_relu(width)),
                *(Residual(spec) for _ in channels[1:]),
            ]
        )
        self.reductions = nn.ModuleList(conv_norm(width, width, 1) for _ in channels[1:])
        self.merges = nn.ModuleList(Residual(spec) for _ in channels[1:])

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        levels = _top_down(maps, self.laterals, self.blends)
        for finer, (reduce, merge) in enumerate(zip(self.reductions, self.merges, strict=True)):
            detail = reduce(shrink(levels[finer], like=levels[finer + 1]))
            levels[finer + 1] = merge(levels[finer + 1] + detail)
        return levels


def _top_down(
    maps: Sequence[Tensor], laterals: nn.ModuleList, blends: nn.ModuleList
) -> list[Tensor]:
    levels: list[Tensor] = []
    for level in reversed(range(len(maps))):
        features = laterals[level](maps[level])
        if levels:
            features = features + enlarge(levels[0], like=features)
        levels.insert(0, blends[level](features))
    return levels


class Pyramid(Neck):
    """The feature pyramid network of Lin et al."""

    def __init__(self, spec: PyramidSpec, channels: Sequence[int]) -> None:
        super().__init__([spec.channels] * (len(channels) + 1))

        def conv(before: int, kernel: int) -> nn.Module:
            if spec.norm:
                return conv_norm(before, spec.channels, kernel)
            return nn.Conv2d(before, spec.channels, kernel, padding=kernel // 2)

        self.laterals = nn.ModuleList(conv(before, 1) for before in channels)
        self.blends = nn.ModuleList(conv(spec.channels, 3) for _ in channels)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        sums = [lateral(features) for lateral, features in zip(self.laterals, maps, strict=True)]
        for level in reversed(range(len(sums) - 1)):
            sums[level] = sums[level] + enlarge(sums[level + 1], like=sums[level])
        levels = [blend(features) for blend, features in zip(self.blends, sums, strict=True)]
        return [*levels, functional.max_pool2d(levels[-1], 1, stride=2)]


class LitePyramid(Neck):
    """FPN-lite: the last map is only projected, and the coarser ones are made from that."""

    def __init__(self, spec: LitePyramidSpec, channels: Sequence[int]) -> None:
        width = spec.channels
        super().__init__([width] * (len(channels) + spec.coarser))
        self.laterals = nn.ModuleList(nn.Conv2d(before, width, 1) for before in channels)
        self.blends = nn.ModuleList(
            nn.Sequential(separable(width, width, 3), norm_relu(width, lite=True))
            for _ in channels[1:]
        )
        self.coarser = nn.ModuleList(
            nn.Sequential(SamePad(), separable(width, width, 3, 2), norm_relu(width, lite=True))
            for _ in range(spec.coarser)
        )

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        levels = [lateral(features) for lateral, features in zip(self.laterals, maps, strict=True)]
        for level in reversed(range(len(self.blends))):
            above = enlarge(levels[level + 1], like=levels[level])
            levels[level] = self.blends[level](levels[level] + above)
        for layer in self.coarser:
            levels.append(layer(levels[-1]))
        return levels


class Extras(Neck):
    """SSD's extra feature layers: ever coarser maps, each made from the one before."""

    def __init__(self, spec: ExtrasSpec, channels: Sequence[int]) -> None:
        super().__init__([*channels, *(layer.channels for layer in spec.layers)])
        self.layers = nn.ModuleList()
        for before, extra in zip(self.channels[len(channels) - 1 :], spec.layers, strict=False):
            half, same = extra.reduced or extra.channels // 2, spec.same_padding
            if spec.separable:
                layer = nn.Sequential(
                    lite_conv(before, half, 1),
                    lite_conv(half, half, extra.kernel, extra.stride, same=same),
                    lite_conv(half, extra.channels, 1),
                )
            elif spec.norm:
                wide = lite_conv(
                    half, extra.channels, extra.kernel, extra.stride, same=same, depthwise=False
                )
                layer = nn.Sequential(lite_conv(before, half, 1), wide)
            else:
                layer = nn.Sequential(
                    nn.Conv2d(before, half, 1),
                    nn.ReLU(inplace=True),
                    nn.Conv2d(half, extra.channels, extra.kernel, extra.stride, extra.padding),
                    nn.ReLU(inplace=True),
                )
            self.layers.append(layer)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.xavier_uniform_(module.weight)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        levels = list(maps)
        for layer in self.layers:
            levels.append(layer(levels[-1]))
        return levels


def build_neck(spec: NeckSpec, channels: Sequence[int]) -> Neck:
    if isinstance(spec, LightPyramidSpec):
        return LightPyramid(spec, channels)
    if isinstance(spec, PathPyramidSpec):
        return PathPyramid(spec, channels)
    if isinstance(spec, LitePyramidSpec):
        return LitePyramid(spec, channels)
    if isinstance(spec, PyramidSpec):
        return Pyramid(spec, channels)
    return Neck(channels) if spec is None else Extras(spec, channels)
