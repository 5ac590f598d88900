"""Any timm network as a feature extractor."""

import math

import timm
from torch import Tensor
from torch.nn import functional

from boxwright.core.specs import ExtractorSpec, TimmSpec
from boxwright.networks.extractors.base import Extractor, Weights, create_timm_model


def has_fixed_size(spec: ExtractorSpec) -> bool:
    """Whether it takes only the size that it was built for, as a ViT does."""
    known = isinstance(spec, TimmSpec) and timm.models.get_pretrained_cfg(
        spec.name.partition(".")[0]
    )
    return bool(known and known.fixed_input_size)


class TimmExtractor(Extractor):
    """Where the network has no map at a stride (a plain ViT has one), the nearest is resampled."""

    def __init__(self, spec: TimmSpec, size: tuple[int, int], weights: Weights) -> None:
        super().__init__()
        options = {"img_size": size} if has_fixed_size(spec) else {}
        self.body = create_timm_model(spec.name, weights, features_only=True, **options)
        self.mean, self.std = self.body.pretrained_cfg["mean"], self.body.pretrained_cfg["std"]
        self._channels_last = getattr(self.body, "output_fmt", None) == "NHWC"

        reductions = self.body.feature_info.reduction()
        self._taps = [
            min(
                reversed(range(len(reductions))),
                key=lambda tap: abs(math.log(reductions[tap] / stride)),
            )
            for stride in spec.strides
        ]
        self._zooms = [reductions[tap] / s for tap, s in zip(self._taps, spec.strides, strict=True)]
        self.channels = tuple(self.body.feature_info.channels()[tap] for tap in self._taps)
        self.strides = spec.strides

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.body(images)
        chosen = []
        for tap, zoom in zip(self._taps, self._zooms, strict=True):
            features = maps[tap].permute(0, 3, 1, 2) if self._channels_last else maps[tap]
            if zoom != 1:
                features = functional.interpolate(features, scale_factor=zoom, mode="bilinear")
            chosen.append(features)
        return chosen
