"""What training and export need from a meta-architecture."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxwright.core.specs import DeepBoxSpec, ModelSpec
from boxwright.networks.extractors import Trunk, Weights, build_extractor
from boxwright.networks.necks import Features, build_neck
from boxwright.networks.parts.losses import Target
from boxwright.networks.parts.nms import Found, Limits


class Network(nn.Module):
    """Takes resized B×3×H×W pictures, RGB from 0 to 255. Boxes are in their pixels."""

    outputs: tuple[str, ...] = Found._fields
    """The names of what `detect` returns."""
    pixel_mean: Tensor
    pixel_scale: Tensor

    def __init__(self, spec: ModelSpec, weights: Weights) -> None:
        super().__init__()
        warp = spec.warp if isinstance(spec, DeepBoxSpec) else None
        self.seen_size = (warp, warp) if warp else spec.input.size
        """The height and width of what the extractor reads."""
        self.extractor = build_extractor(spec.extractor, self.seen_size, weights)
        self.neck = build_neck(spec.neck, self.extractor.channels)
        self._pad_to = spec.input.pad_to
        self._square = spec.input.size[1] if spec.input.pad_square else None
        self.set_normalisation(self.extractor.mean, self.extractor.std)

    def set_normalisation(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """They are saved with the weights, so that a model does not depend on timm's tables."""
        self.register_buffer("pixel_mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("pixel_scale", 1 / (255 * torch.tensor(std).view(3, 1, 1)))

    def features(self, images: Tensor) -> Features:
        if side := self._square:
            images = functional.pad(images, (0, side - images.shape[3], 0, side - images.shape[2]))
        images = (images - self.pixel_mean) * self.pixel_scale
        if self._pad_to > 1:
            rows, columns = (
                (self._pad_to - side % self._pad_to) % self._pad_to for side in images.shape[2:]
            )
            images = functional.pad(images, (0, columns, 0, rows))
        extracted = self.extractor(images)
        return Features(self.neck(extracted), extracted[-1], images)

    def pretrained_parts(self) -> list[nn.Module]:
        """What was cut from the ImageNet classifier, and is trained more gently."""
        trunks = [m for m in self.modules() if isinstance(m, Trunk) and m.pretrained]
        return [self.extractor, *trunks]

    def extra_inputs(self) -> dict[str, Tensor]:
        """Examples of what `detect` takes after its limits, by their names in the graph."""
        return {}

    def losses(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        """Named terms whose sum is minimised."""
        raise NotImplementedError

    def detect(self, image: Tensor, limits: Limits, *extra: Tensor) -> tuple[Tensor, ...]:
        """The detections in a batch of one picture. This is what is exported."""
        raise NotImplementedError
