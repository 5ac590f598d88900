"""VGG-16, with fc6 and fc7 as SSD turns them into convolutions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import VggSpec
from boxwright.networks.extractors.base import (
    Extractor,
    Trunk,
    Weights,
    check_layers,
    create_timm_model,
)
from boxwright.networks.parts.copying import copy_in_order

_CLASSIFIER = "vgg16.tv_in1k"
_BLOCKS = ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512))  # convolutions, channels
_LAYERS = {  # name: channels, stride
    **{
        f"conv{block + 1}_{index + 1}": (channels, 2**block)
        for block, (count, channels) in enumerate(_BLOCKS)
        for index in range(count)
    },
    "fc6": (1024, 16),
    "fc7": (1024, 16),
}


class L2Norm(nn.Module):
    """Unit length across channels, then a learned scale for each."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((channels,), 20.0))

    def forward(self, features: Tensor) -> Tensor:
        length = (features.square().sum(dim=1, keepdim=True) + 1e-10).sqrt()
        return features / length * self.scale[:, None, None]


class VggTrunk(Trunk):
    """fc6 and fc7 whole, as Fast R-CNN has them."""

    features = 4096

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.fc6, self.fc7 = (
            nn.Linear(inputs, self.features),
            nn.Linear(self.features, self.features),
        )

    def forward(self, crops: Tensor) -> Tensor:
        hidden = crops.flatten(1)
        for layer in (self.fc6, self.fc7):
            hidden = functional.dropout(layer(hidden).relu(), 0.5, self.training)
        return hidden


class VggExtractor(Extractor):
    def __init__(self, spec: VggSpec, weights: Weights) -> None:
        super().__init__()
        check_layers(spec.layers, _LAYERS)
        self._taps = spec.layers
        self.channels = tuple(_LAYERS[name][0] for name in spec.layers)
        self.strides = tuple(_LAYERS[name][1] for name in spec.layers)
        self.norms = nn.ModuleDict(
            {name: L2Norm(_LAYERS[name][0]) for name in spec.l2_normalised if name in spec.layers}
        )
        self.convs = nn.ModuleDict()
        before = 3
        for name, (channels, _) in _LAYERS.items():
            kernel, dilation = {"fc6": (3, 6), "fc7": (1, 1)}.get(name, (3, 1))
            conv = nn.Conv2d(before, channels, kernel, 1, kernel // 2 * dilation, dilation)
            nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
            self.convs[name], before = conv, channels
            if name == spec.layers[-1]:
                break
        if weights != "random":
            self._copy_classifier(create_timm_model(_CLASSIFIER, weights))

    def make_trunk(self, crop_size: int, weights: Weights) -> Trunk:
        if self._taps[-1] != "conv5_3" or crop_size != 7:
            raise BoxwrightError("VGG's fc6 reads 7×7 crops of conv5_3")
        trunk = VggTrunk(self.channels[-1] * crop_size**2)
        if weights != "random":
            source = create_timm_model(_CLASSIFIER, weights).pre_logits.state_dict()
            copy_in_order(trunk, {k: v.flatten(1) if v.dim() > 1 else v for k, v in source.items()})
        return trunk

    def forward(self, images: Tensor) -> list[Tensor]:
        features, maps = images, []
        for name, conv in self.convs.items():
            if name == "fc6":
                features = functional.max_pool2d(features, 3, stride=1, padding=1)
            elif name.endswith("_1") and name != "conv1_1":
                features = functional.max_pool2d(features, 2, ceil_mode=True)
            features = conv(features).relu_()
            if name in self._taps:
                maps.append(self.norms[name](features) if name in self.norms else features)
        return maps

    def _copy_classifier(self, classifier: nn.Module) -> None:
        sources = [m.state_dict() for m in classifier.modules() if isinstance(m, nn.Conv2d)]
        fc6, fc7 = sources[-2:]
        # The paper keeps every fourth unit of each, and every third tap of fc6's 7×7 kernel.
        fc6.update(weight=fc6["weight"][::4, :, ::3, ::3], bias=fc6["bias"][::4])
        fc7.update(weight=fc7["weight"][::4, ::4], bias=fc7["bias"][::4])
        for conv, source in zip(self.convs.values(), sources, strict=False):
            conv.load_state_dict(source)
