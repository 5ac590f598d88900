"""Feature extractors, behind one contract."""

from boxwright.core.specs import ExtractorSpec, TimmSpec
from boxwright.networks.extractors.base import Extractor, Weights
from boxwright.networks.extractors.timm_features import TimmExtractor
from boxwright.networks.extractors.vgg import VggExtractor

__all__ = ["Extractor", "Weights", "build_extractor"]


def build_extractor(spec: ExtractorSpec, size: tuple[int, int], weights: Weights) -> Extractor:
    if isinstance(spec, TimmSpec):
        return TimmExtractor(spec, size, weights)
    return VggExtractor(spec, weights)
