"""MobileNetV3-Large, for detectors that read it in the middle of a block."""

from torch import Tensor, nn
from torchvision.ops import SqueezeExcitation

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import MobileNetSpec
from boxwright.networks.extractors.base import (
    Extractor,
    Weights,
    check_layers,
    create_timm_model,
    set_norm_eps,
)
from boxwright.networks.parts.copying import copy_first
from boxwright.networks.parts.layers import conv_norm

# Table 1 of the paper: kernel, expanded channels, output channels, squeezed channels, stride.
_BODY = (
    (3, 16, 16, 0, 1),
    (3, 64, 24, 0, 2),
    (3, 72, 24, 0, 1),
    (5, 72, 40, 24, 2),
    (5, 120, 40, 32, 1),
    (5, 120, 40, 32, 1),
    (3, 240, 80, 0, 2),
    (3, 200, 80, 0, 1),
    (3, 184, 80, 0, 1),
    (3, 184, 80, 0, 1),
    (3, 480, 112, 120, 1),
    (3, 672, 112, 168, 1),
)
_RELU_BLOCKS = 6


class InvertedResidual(nn.Module):
    def __init__(self, before: int, row: tuple[int, ...], activation: type[nn.Module]) -> None:
        super().__init__()
        kernel, wide, after, squeezed, stride = row
        self.expansion = nn.Sequential()
        if wide != before:
            self.expansion = conv_norm(before, wide, 1).append(activation())
        self.rest = conv_norm(wide, wide, kernel, stride, groups=wide).append(activation())
        if squeezed:
            self.rest.append(SqueezeExcitation(wide, squeezed, scale_activation=nn.Hardsigmoid))
        self.rest.extend(conv_norm(wide, after, 1))
        self._skip = stride == 1 and before == after

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        expanded = self.expansion(features)
        return expanded, self.rest(expanded) + features if self._skip else self.rest(expanded)


class BlockExtractor(Extractor):
    """A stem, blocks that each give their expansion and their output, and a last layer."""

    stem: nn.Sequential
    blocks: nn.ModuleDict
    final: nn.Sequential
    _taps: tuple[str, ...]

    def forward(self, images: Tensor) -> list[Tensor]:
        features, maps = self.stem(images), {}
        for name, block in self.blocks.items():
            maps[f"{name}.expansion"], features = block(features)
            maps[name] = features
        maps["final"] = self.final(features)
        return [maps[name] for name in self._taps]


class MobileNetExtractor(BlockExtractor):
    def __init__(self, spec: MobileNetSpec, weights: Weights) -> None:
        super().__init__()
        tail = 80 if spec.reduced_tail else 160
        rows = (*_BODY, (5, 672, tail, 168, 2), *[(5, 6 * tail, tail, 6 * tail // 4, 1)] * 2)
        layers, stride = {}, 2  # name: channels, stride
        for number, row in enumerate(rows, start=1):
            layers[f"block{number}.expansion"] = (row[1], stride)
            layers[f"block{number}"] = _, stride = row[2], stride * row[4]
        layers["final"] = (6 * tail, stride)
        check_layers(spec.layers, layers)

        self.stem = conv_norm(3, 16, 3, stride=2).append(nn.Hardswish())
        self.blocks, before = nn.ModuleDict(), 16
        for number, row in enumerate(rows, start=1):
            activation = nn.ReLU if number <= _RELU_BLOCKS else nn.Hardswish
            self.blocks[f"block{number}"], before = (
                InvertedResidual(before, row, activation),
                row[2],
            )
            if spec.layers[-1].partition(".")[0] == f"block{number}":
                break
        self.final = nn.Sequential()
        if "final" in spec.layers:
            self.final = conv_norm(tail, 6 * tail, 1).append(nn.Hardswish())
        self._taps = spec.layers
        self.channels, self.strides = zip(*(layers[name] for name in spec.layers), strict=True)
        set_norm_eps(self, spec.norm_eps)
        if weights != "random":
            if spec.reduced_tail:
                raise BoxwrightError(
                    "no ImageNet weights fit a reduced tail; pass --weights random"
                )
            source = create_timm_model("mobilenetv3_large_100.ra_in1k", weights).state_dict()
            copy_first(self, source)
