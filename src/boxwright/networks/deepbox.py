"""DeepBox: how likely each proposal is to be an object, of whatever class.

Plain DeepBox warps each box and runs the network on it. Fast DeepBox runs the convolutions once
over the picture, and crops their output.

Shapes: R regions, G objects.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align

from boxwright.core.specs import DeepBoxSpec, ObjectnessLossSpec
from boxwright.networks.extractors import Weights
from boxwright.networks.network import Network
from boxwright.networks.parts.boxes import centres_and_sizes, clip, iou
from boxwright.networks.parts.crops import as_regions, crop_regions
from boxwright.networks.parts.losses import Target
from boxwright.networks.parts.nms import Limits
from boxwright.networks.parts.sampler import draw
from boxwright.networks.second_stage import PlainTrunk

_JITTER = 0.2  # of a side, for each corner
_JITTERED = 8  # copies of each object
_WINDOWS = 1000
_PERFECT = 0.95  # the IoU at which a graded aim reaches 1


class DeepBox(Network):
    outputs = ("objectness",)

    def __init__(self, spec: DeepBoxSpec, weights: Weights) -> None:
        super().__init__(spec, weights)
        self.spec = spec
        self.trunk = PlainTrunk(spec.trunk, self.neck.channels[0], spec.crop.size)
        self.objectness = nn.Linear(self.trunk.features, 2)

    def forward(self, images: Tensor, boxes: Sequence[Tensor]) -> Tensor:
        """R×2 logits, of object and of background, for each picture's boxes in turn."""
        spec = self.spec
        regions = as_regions([_with_context(own, spec.context) for own in boxes])
        if spec.warp:
            images = roi_align(images, regions, spec.warp, 1, 2, aligned=True)
            if self.training:
                images = images.contiguous(memory_format=torch.channels_last)
            whole = torch.tensor([0.0, 0, 0, spec.warp, spec.warp]).to(regions)
            regions = whole + functional.pad(torch.ones_like(regions[:, :1]).cumsum(0) - 1, (0, 4))
        maps, _, canvas = self.features(images)
        crops, order = crop_regions(spec.crop, maps, self.extractor.strides, regions, canvas)
        logits: Tensor = self.objectness(self.trunk(crops)).float()
        return logits if order is None else logits[order]

    def extra_inputs(self) -> dict[str, Tensor]:
        return {"proposals": torch.tensor([[0.0, 0, 16, 16]] * 2)}

    def losses(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        chosen, aims = [], []
        for truth, _, (height, width), given in targets:
            frame = images[:, :, :height, :width]
            windows = _windows(frame)
            pool = [windows] if given is None else [given, windows[:2]]  # never empty
            boxes = torch.cat([*pool, clip(_jittered(truth), frame)])
            overlap = functional.pad(iou(boxes[:, None], truth), (0, 1)).amax(dim=1)
            drawn, aim = _sample(
                overlap, self.spec.window_loss if given is None else self.spec.loss
            )
            chosen.append(boxes[drawn])
            aims.append(torch.stack([aim, 1 - aim], dim=1))
        return {"class": functional.cross_entropy(self(images, chosen), torch.cat(aims))}

    def detect(self, image: Tensor, limits: Limits, *extra: Tensor) -> tuple[Tensor, ...]:
        return (self(image, extra).softmax(dim=1)[:, 0],)


def _sample(overlap: Tensor, spec: ObjectnessLossSpec) -> tuple[Tensor, Tensor]:
    """From each box's best IoU with an object: which boxes to learn from, and their aims."""
    positive, negative = overlap >= spec.positive_iou, overlap < spec.negative_iou
    drawn = draw(positive, spec.samples // 4)
    if spec.graded:
        drawn = torch.cat([drawn, draw(~positive & ~negative, spec.samples // 4)])
    drawn = torch.cat([drawn, draw(negative, spec.samples - len(drawn))])
    rise = ((overlap - spec.negative_iou) / (_PERFECT - spec.negative_iou)).clamp(0, 1)
    return drawn, (rise if spec.graded else positive.float())[drawn]


def _with_context(boxes: Tensor, share: float) -> Tensor:
    centres, sizes = centres_and_sizes(boxes)
    return torch.cat([centres - (0.5 + share) * sizes, centres + (0.5 + share) * sizes], dim=1)


def _jittered(truth: Tensor) -> Tensor:
    boxes = truth.repeat(_JITTERED, 1)
    _, sizes = centres_and_sizes(boxes)
    return boxes + sizes.repeat(1, 2) * torch.empty_like(boxes).uniform_(-_JITTER, _JITTER)


def _windows(frame: Tensor) -> Tensor:
    """A random draw from all sliding windows, of every size and of ratios up to 3."""
    whole = frame.new_tensor([frame.shape[3], frame.shape[2]])
    zoom, stretch, across, down = torch.rand(4, _WINDOWS, device=frame.device)
    stretch = 3 ** (stretch - 0.5)
    shares = (16**-zoom)[:, None] * torch.stack([stretch, 1 / stretch], dim=1)
    sizes = whole * shares.clamp(max=1)
    corners = (whole - sizes) * torch.stack([across, down], dim=1)
    return torch.cat([corners, corners + sizes], dim=1)
