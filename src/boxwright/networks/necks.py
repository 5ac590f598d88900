"""Necks turn an extractor's maps into those that the heads read."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.specs import ExtrasSpec, LightPyramidSpec, NeckSpec
from boxwright.networks.parts.layers import norm_relu, separable


class Neck(nn.Module):
    channels: tuple[int, ...]


class LightPyramid(Neck):
    """A top-down feature pyramid made of separable convolutions."""

    def __init__(self, spec: LightPyramidSpec, channels: Sequence[int]) -> None:
        super().__init__()
        width = spec.channels
        self.channels = (width,) * len(channels)
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(before, width, 1, bias=False), nn.BatchNorm2d(width))
            for before in channels
        )
        self.blends = nn.ModuleList(
            nn.Sequential(separable(width, width, spec.kernel), norm_relu(width)) for _ in channels
        )

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        levels: list[Tensor] = []
        for level in reversed(range(len(maps))):
            features = self.laterals[level](maps[level])
            if levels:
                features = features + functional.interpolate(levels[0], size=features.shape[2:])
            levels.insert(0, self.blends[level](features))
        return levels


class Extras(Neck):
    """SSD's extra feature layers: ever coarser maps, each made from the one before."""

    def __init__(self, spec: ExtrasSpec, channels: Sequence[int]) -> None:
        super().__init__()
        self.channels = (*channels, *(layer.channels for layer in spec.layers))
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(before, extra.channels // 2, 1),
                nn.ReLU(inplace=True),
                nn.Conv2d(
                    extra.channels // 2, extra.channels, extra.kernel, extra.stride, extra.padding
                ),
                nn.ReLU(inplace=True),
            )
            for before, extra in zip(self.channels[len(channels) - 1 :], spec.layers, strict=False)
        )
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
    return Extras(spec, channels)
