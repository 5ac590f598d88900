"""VGG-16, with fc6 and fc7 as SSD turns them into convolutions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import VggSpec
from boxwright.networks.extractors.base import Extractor, Weights, create_timm_model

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


class VggExtractor(Extractor):
    def __init__(self, spec: VggSpec, weights: Weights) -> None:
        super().__init__()
        if list(spec.layers) != [name for name in _LAYERS if name in spec.layers]:
            raise BoxwrightError(f"extractor.layers must be, in order, among {', '.join(_LAYERS)}")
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
            self._copy_classifier(create_timm_model("vgg16.tv_in1k", weights))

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
