"""Feature extractors, behind one contract."""

from boxwright.core.specs import (
    CaffeNetSpec,
    ExtractorSpec,
    MobileNetSpec,
    ResNetSpec,
    TfMobileNetSpec,
    TimmSpec,
)
from boxwright.networks.extractors.base import Extractor, Trunk, Weights
from boxwright.networks.extractors.caffenet import CaffeNetExtractor
from boxwright.networks.extractors.mobilenet import MobileNetExtractor
from boxwright.networks.extractors.resnet import ResNetExtractor
from boxwright.networks.extractors.tf_mobilenet import TfMobileNetExtractor
from boxwright.networks.extractors.timm_features import TimmExtractor
from boxwright.networks.extractors.vgg import VggExtractor

__all__ = ["Extractor", "Trunk", "Weights", "build_extractor"]


def build_extractor(spec: ExtractorSpec, size: tuple[int, int], weights: Weights) -> Extractor:
    if isinstance(spec, TimmSpec):
        return TimmExtractor(spec, size, weights)
    if isinstance(spec, ResNetSpec):
        return ResNetExtractor(spec, weights)
    if isinstance(spec, MobileNetSpec):
        return MobileNetExtractor(spec, weights)
    if isinstance(spec, CaffeNetSpec):
        return CaffeNetExtractor(weights)
    if isinstance(spec, TfMobileNetSpec):
        return TfMobileNetExtractor(spec, weights)
    return VggExtractor(spec, weights)
