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
ResizeRule = Literal["smooth", "torchvision", "tensorflow"]


class Spec(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class InputSpec(Spec, frozen=True):
    size: tuple[Side, Side]
    """The height and width that a picture is stretched to."""
    keep_aspect: bool = False
    """Instead, scale it until its short side reaches `size[0]` or its long side `size[1]`."""
    resize: ResizeRule = "smooth"
    """"smooth" averages as it reduces. The others are those frameworks' float bilinear resize."""
    pad_square: bool = False
    """The picture is padded with black at the bottom and right, to a square of `size[1]`."""
    pad_to: Count = 1
    """The normalised picture is padded at the bottom and right to a multiple of this."""


# Extractors


class TimmSpec(Spec, frozen=True, tag_field="kind", tag="timm"):
    name: str
    strides: Annotated[tuple[Count, ...], Meta(min_length=1)] = (8, 16, 32)
    """The deepest map at each of these strides is passed on."""


class VggSpec(Spec, frozen=True, tag_field="kind", tag="vgg16"):
    layers: Annotated[tuple[str, ...], Meta(min_length=1)] = ("conv4_3", "fc7")
    """The layers passed on: any of conv1_1 to conv5_3, and the convolutional fc6 and fc7."""
    l2_normalised: tuple[str, ...] = ("conv4_3",)


class ResNetSpec(Spec, frozen=True, tag_field="kind", tag="resnet"):
    """ResNet-v1 with bottleneck units. Where `layers` ends at block3, block4 is the trunk."""

    units: tuple[Count, Count, Count, Count] = (3, 4, 6, 3)
    layers: Annotated[tuple[str, ...], Meta(min_length=1)] = ("block3",)
    """The blocks passed on: any of block1 to block4."""
    layout: Literal["slim", "keras", "torchvision"] = "slim"
    """Slim strides in a block's last unit and the others in its first, Keras in its 1×1 layer."""
    output_stride: Literal[8, 16, 32] = 16
    """Strides past this one become dilations."""
    depth_multiplier: Positive = 1.0
    min_base_depth: Count = 8
    norm_eps: NonNegative = 1e-5


class MobileNetSpec(Spec, frozen=True, tag_field="kind", tag="mobilenet"):
    """MobileNetV3-Large, with the taps inside it that timm does not offer."""

    layers: Annotated[tuple[str, ...], Meta(min_length=1)]
    """The layers passed on: any of block1 to block15, blockN.expansion, and final."""
    reduced_tail: bool = False
    """Half the channels in the last stage."""
    norm_eps: NonNegative = 1e-5


class TfMobileNetSpec(Spec, frozen=True, tag_field="kind", tag="tf-mobilenet"):
    version: Literal[1, 2]
    layers: Annotated[tuple[str, ...], Meta(min_length=1)]
    """The layers passed on: any blockN or blockN.expansion, and version 2's final."""
    layout: Literal["slim", "keras"] = "slim"
    """They differ where channels are scaled."""
    depth_multiplier: Positive = 1.0
    min_depth: Count = 16
    norm_eps: NonNegative = 1e-3


class CaffeNetSpec(Spec, frozen=True, tag_field="kind", tag="caffenet"):
    """CaffeNet's conv1 and conv2, as in the DeepBox paper."""


ExtractorSpec = TimmSpec | VggSpec | ResNetSpec | MobileNetSpec | TfMobileNetSpec | CaffeNetSpec


# Necks: from the extractor's maps to those that the heads read


class LightPyramidSpec(Spec, frozen=True, tag_field="kind", tag="light-pyramid"):
    channels: Count = 96
    kernel: Count = 3


class PathPyramidSpec(Spec, frozen=True, tag_field="kind", tag="path-pyramid"):
    """A top-down pyramid, then a path back up that carries fine detail to the coarse maps."""

    channels: Count = 96
    kernel: Count = 3
    expansion: Count = 2
    """How much wider the residual blocks on the coarser maps are inside."""


class ExtraLayer(Spec, frozen=True):
    """A 1×1 convolution to half of `channels`, then a larger one."""

    channels: Count
    kernel: Count = 3
    stride: Count = 2
    padding: Annotated[int, Meta(ge=0)] = 1
    reduced: Count | None = None
    """The 1×1 convolution's channels, if not half."""


class ExtrasSpec(Spec, frozen=True, tag_field="kind", tag="extras"):
    layers: tuple[ExtraLayer, ...]
    separable: bool = False
    """SSDLite's: the larger convolution is depthwise, then pointwise, with batch norm and ReLU6."""
    norm: bool = False
    """Batch norm and ReLU6 even if it is not separable."""
    same_padding: bool = False
    """With those, pad as TensorFlow does."""


class LitePyramidSpec(Spec, frozen=True, tag_field="kind", tag="fpn-lite"):
    """The TF API's separable pyramid."""

    channels: Count = 128
    coarser: Annotated[int, Meta(ge=0, le=8)] = 2
    """How many maps are added below the extractor's last."""


class PyramidSpec(Spec, frozen=True, tag_field="kind", tag="pyramid"):
    """The feature pyramid network, with one coarser map subsampled from its last."""

    channels: Count = 256
    norm: bool = False


NeckSpec = LightPyramidSpec | PathPyramidSpec | ExtrasSpec | LitePyramidSpec | PyramidSpec | None


# Heads


class ConvHeadSpec(Spec, frozen=True, tag_field="kind", tag="conv"):
    """Each map has its own convolution for boxes and for classes."""

    kernel: Count = 3
    separable: bool = False
    """SSDLite's: depthwise with batch norm and ReLU6, then pointwise."""


class WindowHeadSpec(Spec, frozen=True, tag_field="kind", tag="window"):
    """The region proposal network's: an n×n window slid over every map, then 1×1 predictors."""

    kernel: Count = 3
    channels: Count = 512
    depth: Count = 1
    activation: Literal["relu", "relu6"] = "relu"
    dilation: Count = 1


class TowerHeadSpec(Spec, frozen=True, tag_field="kind", tag="tower"):
    """Separable convolutions and predictors shared by all maps, with batch norm per map."""

    depth: Count = 2
    kernel: Count = 3
    class_shortcut: bool = True
    """Add class logits read straight from the extractor's last map, which learn in few steps."""
    channels: Count | None = None
    """The maps' own by default."""
    box_channels: Count | None = None
    """Boxes get a last layer of their own, this wide. By default they share all with classes."""
    lite: bool = False
    """FPN-lite's: ReLU6, a batch-norm epsilon of 0.001, and separable predictors."""


HeadSpec = ConvHeadSpec | TowerHeadSpec | WindowHeadSpec


# Parts


class AnchorSpec(Spec, frozen=True):
    shapes: tuple[tuple[tuple[Positive, Positive], ...], ...]
    """For each map, the width and height in input pixels of each anchor of a cell."""
    steps: tuple[Positive, ...] | Literal["even", "even-whole"] = "even"
    """Pixels between cells on each map. "even" divides the input among the cells, and
    "even-whole" rounds that down."""
    offset: float | tuple[tuple[float, float], ...] = 0.5
    """The first cell's centre in steps, or its y and x on each map."""
    clip: bool = False
    """Cut anchors to the input."""

    def __post_init__(self) -> None:
        for each in (self.steps, self.offset):
            if isinstance(each, tuple) and len(each) != len(self.shapes):
                raise ValueError("anchors need a step and an offset for each map in shapes")


class OffsetCoderSpec(Spec, frozen=True, tag_field="kind", tag="offsets"):
    """R-CNN's code: the centre's shift and the log of the size ratio, times `weights`."""

    weights: tuple[Positive, Positive, Positive, Positive] = (10, 10, 5, 5)
    largest_ratio: Positive = 62.5
    """Keeps an untrained output finite."""


class DistanceCoderSpec(Spec, frozen=True, tag_field="kind", tag="distances"):
    """The log distance from the anchor's centre to each side, in half anchors."""


class DistributionCoderSpec(Spec, frozen=True, tag_field="kind", tag="distribution"):
    """For each side, a distribution over log distances from the anchor's centre."""

    bins: Annotated[int, Meta(ge=2, le=64)] = 12
    span: tuple[float, float] = (-1.6, 2.2)
    """The first and last bin, as the log of a distance in half anchors."""
    margin: NonNegative = 0.5
    """Added to each distance, so that an anchor just outside a thin box can still fit it."""

    def __post_init__(self) -> None:
        if not self.span[0] < self.span[1]:
            raise ValueError("span must rise")


CoderSpec = OffsetCoderSpec | DistanceCoderSpec | DistributionCoderSpec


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
    side_weight: NonNegative = 0.0
    """Of the loss on each side's distribution, where there is one, beside GIoU's 1."""
    least_side: NonNegative = 0.0
    """A thinner object draws its anchors from a region this many pixels wide."""


class SampledLossSpec(Spec, frozen=True, tag_field="kind", tag="sampled"):
    """R-CNN's: matching by IoU, a balanced random sample, softmax, smooth L1.

    The defaults are the region proposal network's. Both terms are divided by the sample's size.
    """

    positive_iou: Fraction = 0.7
    negative_iou: tuple[Fraction, Fraction] = (0.0, 0.3)
    """Background lies in this range. What is in neither is ignored."""
    match_best: bool = True
    """Each object's best anchors are positive, whatever their IoU."""
    ignore_border: bool = True
    """Leave out anchors that cross the picture's border."""
    samples: Count = 256
    positive_share: Fraction = 0.5
    beta: NonNegative = 1 / 9
    """Where smooth L1 turns from a square to a line."""
    box_weight: NonNegative = 1.0


LossSpec = MultiboxLossSpec | QualityLossSpec | SampledLossSpec


class OutputSpec(Spec, frozen=True):
    score_floor: Fraction = 0.001
    """Nothing at or under this score is reported. Evaluation uses everything above it."""
    nms_iou: Fraction = 0.55
    max_detections: Count = 100
    candidates_per_class: Count | None = None
    """How many boxes of each class enter NMS; all by default."""
    max_per_class: Count | None = None
    clip_after_nms: bool = False
    """Cut boxes to the picture after suppression, as the TF API does, and not before."""


# The two stages of R-CNN


class RpnSpec(Spec, frozen=True):
    anchors: AnchorSpec
    head: HeadSpec = WindowHeadSpec()
    coder: CoderSpec = OffsetCoderSpec((1, 1, 1, 1))
    loss: LossSpec = SampledLossSpec()
    candidates: Count = 6000
    """How many of the best anchors enter NMS."""
    per_map: bool = False
    """Choose candidates and suppress on each map by itself."""
    min_size: NonNegative = 1e-3
    score_floor: Fraction = 0.0
    nms_iou: Fraction = 0.7
    proposals: Count = 300
    clip_after_nms: bool = False
    training_candidates: Count = 12000
    training_proposals: Count = 2000


class CropSpec(Spec, frozen=True):
    method: Literal["pool", "align", "unaligned", "resize"] = "align"
    """RoI pooling, RoIAlign with or without its half-pixel shift, or TF's crop-and-resize."""
    size: Count = 7
    samples: Count = 2
    """RoIAlign's samples along each side of a bin."""
    max_pool: Count = 1
    """The kernel and stride of a max pool over the crop."""
    maps: Count = 1
    """How many of the finest maps crops are taken from."""
    size_at_stride_16: Positive = 224
    """Boxes from this size to twice it are cropped at stride 16, and others in proportion."""


class TrunkSpec(Spec, frozen=True):
    """3×3 convolutions with batch norm, then fully connected layers, by their widths."""

    convs: tuple[Count, ...] = ()
    hidden: Annotated[tuple[Count, ...], Meta(min_length=1)] = (1024, 1024)
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0


class SecondStageSpec(Spec, frozen=True):
    crop: CropSpec = CropSpec()
    trunk: TrunkSpec | Literal["extractor"] = TrunkSpec()
    """"extractor" takes the extractor's own: ResNet's block4, or VGG's fc6 and fc7."""
    coder: OffsetCoderSpec = OffsetCoderSpec()
    box_per_class: bool = True
    class_shortcut: bool = False
    """Add class logits read from the extractor's last map, averaged over the box."""
    objectness_power: Fraction = 0.0
    """Scores are a geometric mean of the class score and, with this weight, the proposal's."""
    learn_from_truth: bool = True
    """In training, the labelled boxes are proposals too."""
    loss: SampledLossSpec = SampledLossSpec(
        0.5, (0.0, 0.5), False, False, samples=128, positive_share=0.25, beta=1.0
    )


# Proposals


class EdgeBoxesSpec(Spec, frozen=True):
    """The defaults are the paper's, for an IoU of 0.7. Sizes are in the searched picture."""

    alpha: Annotated[float, Meta(ge=0.2, le=0.9)] = 0.65
    """The overlap of neighbouring windows."""
    beta: Fraction = 0.75
    """NMS removes a box that overlaps a better one by more."""
    eta: Fraction = 1.0
    """`beta` shrinks by this factor with each box kept, down to 0.5."""
    min_score: NonNegative = 0.01
    min_box_area: Annotated[float, Meta(ge=64)] = 1000
    max_aspect_ratio: Annotated[float, Meta(ge=1, le=10)] = 3
    edge_min_magnitude: Fraction = 0.1
    edge_merge_threshold: Positive = 0.5
    """A group ends when its turns add up to this many half turns."""
    group_min_magnitude: NonNegative = 0.5
    gamma: Positive = 2
    """The power of an affinity."""
    kappa: Annotated[float, Meta(ge=0, le=4)] = 1.5
    """The power of the perimeter that a score is divided by."""
    max_side: Annotated[int, Meta(ge=64, le=2048)] = 512
    """A larger picture is scaled down to this."""


class ObjectnessLossSpec(Spec, frozen=True):
    positive_iou: Fraction = 0.7
    negative_iou: Fraction = 0.3
    samples: Count = 64
    """From each picture: up to a quarter of them positive."""
    graded: bool = False
    """Also draw a quarter from between the two, and teach a score that rises with the IoU."""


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
    window: Side | None = None
    """Where the input is larger, learn from random parts of it with the area of this square."""
    cache_megabytes: Annotated[int, Meta(ge=0)] = 1024
    """Decoded pictures are kept in memory up to this size."""
    mixed_precision: bool = True
    """Train in bfloat16 on processors that have it. The weights stay float32."""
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


class FastRcnnSpec(Spec, frozen=True, tag_field="kind", tag="fast-rcnn"):
    input: InputSpec
    extractor: ExtractorSpec
    neck: NeckSpec
    second_stage: SecondStageSpec
    proposals: Count = 2000
    """How many of the proposer's best boxes are used."""
    output: OutputSpec = OutputSpec()
    training: TrainingSpec = TrainingSpec()


class FasterRcnnSpec(Spec, frozen=True, tag_field="kind", tag="faster-rcnn"):
    input: InputSpec
    extractor: ExtractorSpec
    neck: NeckSpec
    rpn: RpnSpec
    second_stage: SecondStageSpec
    output: OutputSpec = OutputSpec()
    training: TrainingSpec = TrainingSpec()


class DeepBoxSpec(Spec, frozen=True, tag_field="kind", tag="deepbox"):
    input: InputSpec
    extractor: ExtractorSpec
    neck: NeckSpec
    crop: CropSpec
    trunk: TrunkSpec
    warp: Side | None = None
    """Each box is warped to this side and run by itself. By default boxes share the features."""
    context: Fraction = 0.0
    """The network also sees this share of a box's size on each side of it."""
    proposals: Count = 2000
    """How many of the proposer's best boxes are ranked."""
    stage_one: Fraction = 0.25
    """The share of a run that learns from sliding windows, before the proposer's boxes."""
    window_loss: ObjectnessLossSpec = ObjectnessLossSpec(0.5, 0.5)
    loss: ObjectnessLossSpec = ObjectnessLossSpec()
    output: OutputSpec = OutputSpec()
    training: TrainingSpec = TrainingSpec()


ModelSpec = SsdSpec | FastRcnnSpec | FasterRcnnSpec | DeepBoxSpec
TakesProposals = FastRcnnSpec | DeepBoxSpec
