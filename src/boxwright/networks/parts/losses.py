"""Training objectives, each with its way of reading logits as scores.

Shapes: B pictures, N anchors, K classes. Where there is a background logit, it comes last.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, distributed
from torch.nn import functional

from boxwright.core.specs import LossSpec, MultiboxLossSpec, QualityLossSpec, SampledLossSpec
from boxwright.networks.parts.boxes import generalised_iou
from boxwright.networks.parts.coder import Coder
from boxwright.networks.parts.matcher import match_bipartite, match_by_overlap, match_by_quality
from boxwright.networks.parts.sampler import balanced_sample, hard_negatives


class Target(NamedTuple):
    """The objects in one training picture."""

    boxes: Tensor
    classes: Tensor
    size: tuple[int, int]
    """The picture's height and width, less any padding in its batch."""
    proposals: Tensor | None
    """From outside, for Fast R-CNN and for DeepBox's second stage."""

    def to(self, device: torch.device) -> "Target":
        given = None if self.proposals is None else self.proposals.to(device)
        return Target(self.boxes.to(device), self.classes.to(device), self.size, given)


def divisor(count: Tensor) -> Tensor:
    """What a sum of losses is divided by. Processes that share a batch share it too."""
    count, processes = count.detach().float().clone(), 1
    if distributed.is_available() and distributed.is_initialized():
        distributed.all_reduce(count)
        processes = distributed.get_world_size()
    return count.clamp(min=1) / processes


class Loss(Protocol):
    has_background: bool

    def scores(self, logits: Tensor) -> Tensor: ...

    def __call__(
        self, codes: Tensor, logits: Tensor, anchors: Tensor, targets: Sequence[Target]
    ) -> dict[str, Tensor]: ...


class MultiboxLoss:
    """Equation 1 of the SSD paper."""

    has_background = True

    def __init__(self, spec: MultiboxLossSpec, coder: Coder) -> None:
        self.spec, self.coder = spec, coder

    def scores(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=-1)[..., :-1]

    def __call__(
        self, codes: Tensor, logits: Tensor, anchors: Tensor, targets: Sequence[Target]
    ) -> dict[str, Tensor]:
        background = logits.shape[-1] - 1
        classes = torch.full(logits.shape[:2], background, device=logits.device)
        wanted = []
        for index, target in enumerate(targets):
            matches = match_bipartite(target.boxes, anchors, self.spec.match_iou)
            matched = matches >= 0
            classes[index, matched] = target.classes[matches[matched]]
            wanted.append(self.coder.encode(target.boxes[matches[matched]], anchors[matched]))

        positive = classes != background
        entropy = functional.cross_entropy(logits.transpose(1, 2), classes, reduction="none")
        negative = hard_negatives(entropy.detach(), positive, self.spec.negatives_per_positive)
        box = functional.smooth_l1_loss(codes[positive], torch.cat(wanted), reduction="sum")
        count = divisor(positive.sum())
        return {"class": entropy[positive | negative].sum() / count, "box": box / count}


class QualityLoss:
    """Scores learn how well the box fits, so that NMS keeps the best-placed one."""

    has_background = False

    def __init__(self, spec: QualityLossSpec, coder: Coder) -> None:
        self.spec, self.coder = spec, coder

    def scores(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def __call__(
        self, codes: Tensor, logits: Tensor, anchors: Tensor, targets: Sequence[Target]
    ) -> dict[str, Tensor]:
        boxes, scores = self.coder.decode(codes, anchors), logits.sigmoid()
        aims = torch.zeros_like(logits)  # B×N×K
        positive = torch.zeros(logits.shape[:2], dtype=torch.bool, device=logits.device)
        wanted = []
        with torch.no_grad():
            for index, (truth, classes, *_) in enumerate(targets):
                matches, quality = match_by_quality(
                    truth, anchors, boxes[index], scores[index].T[classes], self.spec
                )
                positive[index] = matched = matches >= 0
                aims[index, matched, classes[matches[matched]]] = quality[matched]
                wanted.append(truth[matches[matched]])

        entropy = functional.binary_cross_entropy_with_logits(logits, aims, reduction="none")
        weights = aims[positive].sum(dim=-1)
        misfit = 1 - generalised_iou(boxes[positive], torch.cat(wanted))
        total = divisor(weights.sum())
        return {
            "class": (entropy * (scores - aims).square()).sum() / total,
            "box": self.spec.box_weight * (misfit * weights).sum() / total,
        }


class Sample(NamedTuple):
    """Some anchors of one picture, the positives first."""

    indices: Tensor
    classes: Tensor
    """Of the positives alone, like `codes`."""
    codes: Tensor


class SampledLoss:
    """Equation 1 of Faster R-CNN for anchors, and of Fast R-CNN for proposals."""

    has_background = True

    def __init__(self, spec: SampledLossSpec, coder: Coder) -> None:
        self.spec, self.coder = spec, coder

    def scores(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=-1)[..., :-1]

    def __call__(
        self, codes: Tensor, logits: Tensor, anchors: Tensor, targets: Sequence[Target]
    ) -> dict[str, Tensor]:
        samples = [self.sample(anchors, target) for target in targets]
        return self.terms(
            torch.cat([codes[index, s.indices, None] for index, s in enumerate(samples)]),
            torch.cat([logits[index, s.indices] for index, s in enumerate(samples)]),
            samples,
        )

    def sample(self, anchors: Tensor, target: Target) -> Sample:
        usable = torch.arange(len(anchors), device=anchors.device)
        if self.spec.ignore_border:
            corner = anchors.new_tensor(target.size[::-1])
            usable = usable[((anchors[:, :2] >= 0) & (anchors[:, 2:] <= corner)).all(dim=1)]
        matches = match_by_overlap(target.boxes, anchors[usable], self.spec)
        drawn = balanced_sample(matches, self.spec.samples, self.spec.positive_share)
        indices, objects = usable[drawn], matches[drawn][matches[drawn] >= 0]
        codes = self.coder.encode(target.boxes[objects], anchors[indices[: len(objects)]])
        return Sample(indices, target.classes[objects], codes)

    def terms(self, codes: Tensor, logits: Tensor, samples: Sequence[Sample]) -> dict[str, Tensor]:
        """From the outputs for the samples, end to end. `codes` is S×K×4, or S×1×4 if shared."""
        background = logits.shape[-1] - 1
        classes = torch.cat(
            [
                functional.pad(s.classes, (0, len(s.indices) - len(s.classes)), value=background)
                for s in samples
            ]
        )
        positive = classes != background
        own = codes[positive, classes[positive].clamp(max=codes.shape[1] - 1)]
        wanted = torch.cat([sample.codes for sample in samples])
        box = functional.smooth_l1_loss(own, wanted, reduction="sum", beta=self.spec.beta)
        count = divisor(logits.new_tensor(len(classes)))
        return {
            "class": functional.cross_entropy(logits, classes, reduction="sum") / count,
            "box": self.spec.box_weight * box / count,
        }


def build_loss(spec: LossSpec, coder: Coder) -> Loss:
    if isinstance(spec, MultiboxLossSpec):
        return MultiboxLoss(spec, coder)
    if isinstance(spec, SampledLossSpec):
        return SampledLoss(spec, coder)
    return QualityLoss(spec, coder)
