"""ResNet-v1 with bottleneck units, in the layout of TF-Slim, Keras or torchvision."""

from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import ResNetSpec
from boxwright.networks.extractors.base import (
    Extractor,
    Trunk,
    Weights,
    check_layers,
    create_timm_model,
    set_norm_eps,
)
from boxwright.networks.parts.copying import copy_in_order, under
from boxwright.networks.parts.layers import SamePad, conv_norm

_BLOCKS = ("block1", "block2", "block3", "block4")
_CLASSIFIERS = {
    (3, 4, 6, 3): "resnet50.tv_in1k",
    (3, 4, 23, 3): "resnet101.tv_in1k",
    (3, 8, 36, 3): "resnet152.tv_in1k",
}


class Bottleneck(nn.Module):
    def __init__(self, before: int, width: int, stride: int, dilation: int, early: bool) -> None:
        super().__init__()
        self.reduce = conv_norm(before, width, 1, stride if early else 1)
        self.mix = conv_norm(width, width, 3, 1 if early else stride, dilation=dilation)
        self.expand = conv_norm(width, 4 * width, 1)
        self.shortcut: nn.Module = nn.Identity()
        if before != 4 * width:
            self.shortcut = conv_norm(before, 4 * width, 1, stride)
        elif stride > 1:
            self.shortcut = nn.MaxPool2d(1, stride)

    def forward(self, features: Tensor) -> Tensor:
        residual = self.expand(self.mix(self.reduce(features).relu_()).relu_())
        return functional.relu(residual + self.shortcut(features), inplace=True)


class ResNetTrunk(Trunk):
    """block4 on each crop, then the mean over its cells."""

    def __init__(self, block: nn.Sequential, features: int) -> None:
        super().__init__()
        self.block, self.features = block, features

    def forward(self, crops: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(self.block(crops), 1).flatten(1)


class ResNetExtractor(Extractor):
    def __init__(self, spec: ResNetSpec, weights: Weights) -> None:
        super().__init__()
        check_layers(spec.layers, _BLOCKS)
        self._spec = spec
        self._widths = [
            max(int(width * spec.depth_multiplier), spec.min_base_depth)
            for width in (64, 128, 256, 512)
        ]
        self.stem = conv_norm(3, 64, 7, stride=2)
        self.pad, self.blocks = SamePad(), nn.ModuleDict()
        stride, dilation, strides = 4, 1, {}
        for index, name in enumerate(_BLOCKS[: _BLOCKS.index(spec.layers[-1]) + 1]):
            plan = []
            for unit in range(spec.units[index]):
                halves = self._halves(index, unit)
                strided = halves and stride < spec.output_stride
                plan.append((2 if strided else 1, dilation))
                stride *= 2 if strided else 1
                dilation *= 2 if halves and not strided else 1
            self.blocks[name], strides[name] = self._block(index, plan), stride
        self.channels = tuple(4 * self._widths[_BLOCKS.index(name)] for name in spec.layers)
        self.strides = tuple(strides[name] for name in spec.layers)
        set_norm_eps(self, spec.norm_eps)
        if weights != "random":
            layers = (f"layer{number + 1}." for number in range(len(self.blocks)))
            copy_in_order(self, under(self._classifier(weights), "conv1.", "bn1.", *layers))

    def make_trunk(self, crop_size: int, weights: Weights) -> Trunk:
        if self._spec.layers[-1] != "block3":
            raise BoxwrightError("ResNet's trunk is block4, so extractor.layers must end at block3")
        plan = [(2 if self._halves(3, unit) else 1, 1) for unit in range(self._spec.units[3])]
        trunk = ResNetTrunk(self._block(3, plan), 4 * self._widths[3])
        set_norm_eps(trunk, self._spec.norm_eps)
        if weights != "random":
            copy_in_order(trunk, under(self._classifier(weights), "layer4."))
        return trunk

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.stem(images).relu_()
        if self._spec.layout == "torchvision":
            features = functional.max_pool2d(features, 3, stride=2, padding=1)
        else:  # padding with zeros does, since nothing is negative
            features = functional.max_pool2d(self.pad(features), 3, stride=2)
        maps = []
        for name, block in self.blocks.items():
            features = block(features)
            if name in self._spec.layers:
                maps.append(features)
        return maps

    def _halves(self, block: int, unit: int) -> bool:
        if self._spec.layout == "slim":
            return block < 3 and unit == self._spec.units[block] - 1
        return block > 0 and unit == 0

    def _block(self, index: int, plan: list[tuple[int, int]]) -> nn.Sequential:
        """`plan` has each unit's stride and dilation."""
        width, first = self._widths[index], 4 * self._widths[index - 1] if index else 64
        early = self._spec.layout == "keras"
        return nn.Sequential(
            *(
                Bottleneck(4 * width if n else first, width, *unit, early)
                for n, unit in enumerate(plan)
            )
        )

    def _classifier(self, weights: Weights) -> dict[str, Tensor]:
        if self._spec.units not in _CLASSIFIERS or self._widths != [64, 128, 256, 512]:
            raise BoxwrightError("no ImageNet weights fit this ResNet; pass --weights random")
        return dict(create_timm_model(_CLASSIFIERS[self._spec.units], weights).state_dict())
