"""Training objectives, each with its way of reading logits as scores.

Shapes: B pictures, N anchors, K classes. Where there is a background logit, it comes last.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, distributed
from torch.nn import functional

from boxwright.core.specs import LossSpec, MultiboxLossSpec, QualityLossSpec, SampledLossSpec
from boxwright.networks.parts.boxes import generalised_iou
from boxwright.networks.parts.coder import Coder, DistributionCoder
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
        truth = torch.cat([target.boxes for target in targets])
        classes = torch.cat([target.classes for target in targets])
        pictures = torch.cat([torch.full_like(t.classes, i) for i, t in enumerate(targets)])
        with torch.no_grad():
            boxes = self.coder.decode(codes, anchors)
            places, objects, wanted = match_by_quality(
                truth, classes, pictures, anchors, boxes, logits, self.spec
            )
        codes, anchors = codes.flatten(0, 1)[places], anchors[places % len(anchors)]
        errors = 1 - generalised_iou(self.coder.decode(codes, anchors), truth[objects])
        if isinstance(self.coder, DistributionCoder):
            errors += self.spec.side_weight * self.coder.entropy(codes, truth[objects], anchors)
        focal = _QualityFocal.apply(logits.flatten(0, 1), places, classes[objects], wanted)
        total = divisor(wanted.sum())
        return {
            "class": focal / total,
            "box": self.spec.box_weight * (errors * wanted).sum() / total,
        }


class _QualityFocal(torch.autograd.Function):
    """The sum of cross-entropy times squared error, for scores that should be 0 but at `rows`.

    With many classes, autograd's own gradient takes a tenth of a training step.
    """

    @staticmethod
    def forward(
        context: Any, logits: Tensor, rows: Tensor, columns: Tensor, wanted: Tensor
    ) -> Tensor:
        errors = logits.sigmoid()
        entropy = errors.clamp(min=1e-30).log_().neg_().add_(logits)  # softplus is ten times slower
        slope = torch.addcmul(errors, errors, errors, value=-1)
        errors[rows, columns] -= wanted
        entropy[rows, columns] -= wanted * logits[rows, columns]
        weighted = entropy.mul_(errors)
        total = weighted.flatten().dot(errors.flatten())
        context.save_for_backward(errors.pow_(3).addcmul_(weighted, slope, value=2))
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return context.saved_tensors[0] * gradient, None, None, None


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
