"""The first two layers of CaffeNet, which are the convolutional half of the DeepBox paper's net."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.errors import BoxwrightError
from boxwright.networks.extractors.base import Extractor, Weights


class CaffeNetExtractor(Extractor):
    channels = (256,)
    strides = (8,)
    window: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        if weights != "random":
            raise BoxwrightError("there are no CaffeNet weights to load; leave out --weights")
        self.conv1 = nn.Conv2d(3, 96, 11, stride=4)
        self.conv2 = nn.Conv2d(96, 256, 5, padding=2, groups=2)
        # Local response normalisation, as a convolution: torch's own compiles badly.
        near = (torch.arange(96)[:, None] - torch.arange(96)).abs() <= 2
        self.register_buffer("window", near[:, :, None, None] * (1e-4 / 5))

    def forward(self, images: Tensor) -> list[Tensor]:
        features = functional.max_pool2d(self.conv1(images).relu_(), 3, stride=2, ceil_mode=True)
        features = features * (1 + functional.conv2d(features.square(), self.window)) ** -0.75
        return [self.conv2(features).relu_()]
