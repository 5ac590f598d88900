"""MobileNet v1 and v2 as TF-Slim and Keras build them, with SAME padding."""

from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import TfMobileNetSpec
from boxwright.networks.extractors.base import (
    Weights,
    check_layers,
    create_timm_model,
    set_norm_eps,
)
from boxwright.networks.extractors.mobilenet import BlockExtractor
from boxwright.networks.parts.copying import copy_first
from boxwright.networks.parts.layers import conv_norm, lite_conv

# Each block's output channels. A negative number marks a stride of 2.
_BLOCKS = {
    1: (64, -128, 128, -256, 256, -512, 512, 512, 512, 512, 512, -1024, 1024),
    2: (16, -24, 24, -32, 32, 32, -64, 64, 64, 64, 96, 96, 96, -160, 160, 160, 320),
}
_CLASSIFIERS = {1: "mobilenetv1_100.ra4_e3600_r224_in1k", 2: "mobilenetv2_100.ra_in1k"}


class Block(nn.Module):
    def __init__(self, before: int, wide: int, after: int, stride: int, linear: bool, skip: bool):
        super().__init__()
        self.expansion = nn.Sequential() if wide == before else lite_conv(before, wide, 1)
        self.depthwise = lite_conv(wide, wide, 3, stride, same=True)
        self.projection = (conv_norm if linear else lite_conv)(wide, after, 1)
        self._skip = skip

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        expanded = self.expansion(features)
        projected = self.projection(self.depthwise(expanded))
        return expanded, projected + features if self._skip else projected


class TfMobileNetExtractor(BlockExtractor):
    def __init__(self, spec: TfMobileNetSpec, weights: Weights) -> None:
        super().__init__()
        inverted = spec.version == 2
        before, stride = max(_scaled(spec, 32, is_stem=True), spec.min_depth), 2
        self.stem = lite_conv(3, before, 3, 2, same=True, depthwise=False)
        self.blocks, layers = nn.ModuleDict(), {}
        for number, signed in enumerate(_BLOCKS[spec.version], start=0 if inverted else 1):
            scaled, step = _scaled(spec, abs(signed)), 2 if signed < 0 else 1
            wide, after = before * (6 if inverted and number else 1), max(scaled, spec.min_depth)
            # Keras decides on the skip before it applies the least depth.
            skip = (
                inverted and step == 1 and before == (scaled if spec.layout == "keras" else after)
            )
            self.blocks[f"block{number}"] = Block(before, wide, after, step, inverted, skip)
            layers[f"block{number}.expansion"] = (wide, stride)
            before, stride = layers[f"block{number}"] = after, stride * step
        self.final = nn.Sequential()
        if inverted:
            fixed = spec.layout == "keras" and spec.depth_multiplier > 1
            width = 1280 if fixed else max(_rounded(1280 * spec.depth_multiplier), spec.min_depth)
            self.final, layers["final"] = lite_conv(before, width, 1), (width, stride)
        check_layers(spec.layers, layers)
        self._taps = spec.layers
        self.channels, self.strides = zip(*(layers[name] for name in spec.layers), strict=True)
        set_norm_eps(self, spec.norm_eps)
        if weights != "random":
            if spec.depth_multiplier != 1 or spec.min_depth > 16:
                raise BoxwrightError(
                    "no ImageNet weights fit this MobileNet; pass --weights random"
                )
            classifier = create_timm_model(_CLASSIFIERS[spec.version], weights)
            self.mean, self.std = (classifier.pretrained_cfg[key] for key in ("mean", "std"))
            copy_first(self, classifier.state_dict())


def _scaled(spec: TfMobileNetSpec, channels: int, is_stem: bool = False) -> int:
    """Each of the four implementations rounds in its own way."""
    exact, keras = channels * spec.depth_multiplier, spec.layout == "keras"
    if spec.version == 1:
        return int(int(exact) * spec.depth_multiplier if keras else exact)  # Keras scales twice
    return _rounded(int(exact) if keras and not is_stem else exact)


def _rounded(channels: float) -> int:
    """To a multiple of 8, but never down by more than a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 * (nearest < 0.9 * channels)
