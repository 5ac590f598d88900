"""Frozen, typed descriptions of a detector and of how it is trained.

A spec is stored in `model.json`, so a field's default is part of the model format: a new field
needs a default that leaves saved models as they were.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1, le=100_000)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Side = Annotated[int, Meta(ge=32, le=4096)]


class Spec(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class InputSpec(Spec, frozen=True):
    size: tuple[Side, Side]
    """Height and width that every picture is stretched to."""


# Extractors


class TimmSpec(Spec, frozen=True, tag_field="kind", tag="timm"):
    name: str
    strides: Annotated[tuple[Count, ...], Meta(min_length=1)] = (8, 16, 32)
    """The deepest map at each of these strides is passed on."""


class VggSpec(Spec, frozen=True, tag_field="kind", tag="vgg16"):
    layers: Annotated[tuple[str, ...], Meta(min_length=1)] = ("conv4_3", "fc7")
    """The layers passed on: any of conv1_1 to conv5_3, and the convolutional fc6 and fc7."""
    l2_normalised: tuple[str, ...] = ("conv4_3",)


ExtractorSpec = TimmSpec | VggSpec


# Necks: from the extractor's maps to those that the heads read


class LightPyramidSpec(Spec, frozen=True, tag_field="kind", tag="light-pyramid"):
    channels: Count = 96
    kernel: Count = 3


class ExtraLayer(Spec, frozen=True):
    """A 1×1 convolution to half of `channels`, then a larger one."""

    channels: Count
    kernel: Count = 3
    stride: Count = 2
    padding: Annotated[int, Meta(ge=0)] = 1


class ExtrasSpec(Spec, frozen=True, tag_field="kind", tag="extras"):
    layers: tuple[ExtraLayer, ...]


NeckSpec = LightPyramidSpec | ExtrasSpec


# Heads


class ConvHeadSpec(Spec, frozen=True, tag_field="kind", tag="conv"):
    """Each map has its own convolution for boxes and for classes."""

    kernel: Count = 3


class TowerHeadSpec(Spec, frozen=True, tag_field="kind", tag="tower"):
    """Separable convolutions and predictors shared by all maps, with batch norm per map."""

    depth: Count = 2
    kernel: Count = 3
    class_shortcut: bool = True
    """Add class logits read straight from the extractor's last map, which learn in few steps."""


HeadSpec = ConvHeadSpec | TowerHeadSpec


# Parts


class AnchorSpec(Spec, frozen=True):
    shapes: tuple[tuple[tuple[Positive, Positive], ...], ...]
    """For each map, the width and height in input pixels of each anchor of a cell."""
    steps: tuple[Positive, ...] | Literal["even"] = "even"
    """Pixels between cells on each map; "even" divides the input among the cells."""
    offset: float = 0.5
    """The first cell's centre, in steps."""


class OffsetCoderSpec(Spec, frozen=True, tag_field="kind", tag="offsets"):
    """R-CNN's code: the centre's shift and the log of the size ratio, times `weights`."""

    weights: tuple[Positive, Positive, Positive, Positive] = (10, 10, 5, 5)


class DistanceCoderSpec(Spec, frozen=True, tag_field="kind", tag="distances"):
    """The log distance from the anchor's centre to each side, in half anchors."""


CoderSpec = OffsetCoderSpec | DistanceCoderSpec


class MultiboxLossSpec(Spec, frozen=True, tag_field="kind", tag="multibox"):
    """SSD's: matching by IoU, softmax with hard negative mining, smooth L1."""

    match_iou: Fraction = 0.5
    negatives_per_positive: Count = 3


class QualityLossSpec(Spec, frozen=True, tag_field="kind", tag="quality"):
    """Matching by how well each anchor already predicts, quality focal loss, GIoU."""

    anchors_per_object: Count = 10
    score_power: NonNegative = 0.5
    iou_power: NonNegative = 4.0
    box_weight: NonNegative = 2.0


LossSpec = MultiboxLossSpec | QualityLossSpec


class OutputSpec(Spec, frozen=True):
    score_floor: Fraction = 0.001
    """Nothing at or under this score is reported. Evaluation uses everything above it."""
    nms_iou: Fraction = 0.55
    max_detections: Count = 100
    candidates_per_class: Count | None = None
    """How many boxes of each class enter NMS; all by default."""


# Training


class AugmentSpec(Spec, frozen=True):
    kind: Literal["jitter", "ssd", "none"] = "jitter"
    """"jitter" uses the fields below; "ssd" is the SSD paper's; "none" only flips."""
    flip: bool = True
    zoom: Annotated[float, Meta(ge=1, le=4)] = 1.5
    """Pictures are enlarged or reduced by up to this factor."""
    colour: Fraction = 0.3
    """The largest relative change of brightness, contrast and saturation."""
    mosaic: Fraction = 0.3
    """The share of training pictures that are put together from four."""


class TrainingSpec(Spec, frozen=True):
    batch_size: Count = 8
    optimizer: Literal["adamw", "sgd", "muon"] = "adamw"
    learning_rate: Positive = 3e-3
    extractor_learning_rate: NonNegative = 1e-3
    weight_decay: NonNegative = 0.05
    frozen_stride: Annotated[int, Meta(ge=0)] = 4
    """Pretrained extractor layers at this stride or finer are not trained."""
    frozen_norm: bool = False
    """Keep the pretrained extractor's batch-norm statistics."""
    start_scale: Annotated[float, Meta(ge=0.25, le=1)] = 1.0
    """The input starts at this share of its size and grows to all of it."""
    augment: AugmentSpec = AugmentSpec()


# Meta-architectures


class SsdSpec(Spec, frozen=True, tag_field="kind", tag="ssd"):
    input: InputSpec
    extractor: ExtractorSpec
    neck: NeckSpec
    head: HeadSpec
    anchors: AnchorSpec
    coder: CoderSpec
    loss: LossSpec
    output: OutputSpec = OutputSpec()
    training: TrainingSpec = TrainingSpec()


ModelSpec = SsdSpec
