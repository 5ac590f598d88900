"""R-CNN's second stage: crop each proposal from shared features, classify it, refine its box.

Shapes: R regions, K classes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align

from boxwright.core.errors import BoxwrightError
from boxwright.core.specs import OutputSpec, SecondStageSpec, TrunkSpec
from boxwright.networks.extractors import Extractor, Trunk, Weights
from boxwright.networks.necks import Features
from boxwright.networks.parts.coder import OffsetCoder
from boxwright.networks.parts.crops import as_regions, crop_regions
from boxwright.networks.parts.layers import conv_norm
from boxwright.networks.parts.losses import SampledLoss, Target
from boxwright.networks.parts.nms import Found, Limits, suppress
from boxwright.networks.parts.predictors import ClassLinear, zeroed

_MIN_SIZE = 0.01  # of a detection, in pixels


class PlainTrunk(Trunk):
    pretrained = False

    def __init__(self, spec: TrunkSpec, channels: int, size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for width in spec.convs:
            self.layers.extend([*conv_norm(channels, width, 3), nn.ReLU(inplace=True)])
            channels = width
        self.layers.append(nn.Flatten())
        self.features = channels * size**2
        for width in spec.hidden:
            self.layers.extend([nn.Linear(self.features, width), nn.ReLU(inplace=True)])
            self.layers.extend([nn.Dropout(spec.dropout)] if spec.dropout else [])
            self.features = width

    def forward(self, crops: Tensor) -> Tensor:
        hidden: Tensor = self.layers(crops)
        return hidden


class SecondStage(nn.Module):
    def __init__(
        self,
        spec: SecondStageSpec,
        output: OutputSpec,
        extractor: Extractor,
        channels: Sequence[int],
        classes: int,
        weights: Weights,
    ) -> None:
        super().__init__()
        if spec.crop.maps > len(extractor.strides) or len(set(channels[: spec.crop.maps])) > 1:
            raise BoxwrightError(f"crop.maps needs {spec.crop.maps} maps with the same channels")
        self.spec, self._output, self._strides = spec, output, extractor.strides
        self.coder = OffsetCoder(spec.coder)
        self.loss = SampledLoss(spec.loss, self.coder)
        size = spec.crop.size // spec.crop.max_pool
        if isinstance(spec.trunk, TrunkSpec):
            self.trunk: Trunk = PlainTrunk(spec.trunk, channels[0], size)
        else:
            self.trunk = extractor.make_trunk(size, weights)
        width = self.trunk.features
        self.classes = ClassLinear(width, classes, background=True)
        self.boxes = zeroed(
            ClassLinear(width, classes, False, values=4)
            if spec.box_per_class
            else nn.Linear(width, 4)
        )
        self.shortcut = None
        if spec.class_shortcut:
            self.shortcut = zeroed(ClassLinear(extractor.channels[-1], classes, background=True))

    def forward(self, features: Features, proposals: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Box codes (R×K×4, or R×1×4) and logits (R×(K+1)) for each picture's proposals in turn."""
        regions = as_regions(proposals)
        crops, order = crop_regions(
            self.spec.crop, features.maps, self._strides, regions, features.canvas
        )
        hidden = self.trunk(crops)
        hidden = hidden if order is None else hidden[order]
        logits = self.classes(hidden)
        if self.shortcut is not None:
            # The layer is linear, so it can run on the map, leaving far fewer channels to crop.
            kernel = self.shortcut.weight[:, :, None, None]
            hints = functional.conv2d(features.deepest, kernel, self.shortcut.bias)
            pooled = roi_align(hints.float(), regions, 1, 1 / self._strides[-1], 3, True)
            logits = logits + pooled.flatten(1)
        codes = self.boxes(hidden).reshape(-1, self.boxes.out_features // 4, 4)
        return codes.float(), logits.float()

    def losses(
        self, features: Features, proposals: Sequence[Tensor], targets: Sequence[Target]
    ) -> dict[str, Tensor]:
        if self.spec.learn_from_truth:
            proposals = [torch.cat([p, t.boxes]) for p, t in zip(proposals, targets, strict=True)]
        samples = [self.loss.sample(p, t) for p, t in zip(proposals, targets, strict=True)]
        codes, logits = self(
            features, [p[s.indices] for p, s in zip(proposals, samples, strict=True)]
        )
        return self.loss.terms(codes, logits, samples)

    def detect(
        self,
        features: Features,
        image: Tensor,
        proposals: Tensor,
        objectness: Tensor | None,
        limits: Limits,
    ) -> Found:
        # One empty box is added, since compiled layers refuse an empty batch. It stays empty.
        proposals = functional.pad(proposals, (0, 0, 0, 1))
        codes, logits = self(features, [proposals])
        boxes = self.coder.decode(codes.transpose(0, 1), proposals)  # K×R×4
        scores = self.loss.scores(logits).T
        if objectness is not None and (power := self.spec.objectness_power):
            scores = scores ** (1 - power) * functional.pad(objectness, (0, 1)) ** power
        boxes = boxes if self.spec.box_per_class else boxes[0]
        return suppress(boxes, scores, limits, image, self._output, _MIN_SIZE)
