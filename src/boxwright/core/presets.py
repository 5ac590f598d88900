"""Named specs. Each recipe has its paper's preset and a tuned one, built from the same parts."""

from collections.abc import Sequence

from msgspec.structs import replace

from boxwright.core import specs as s
from boxwright.core.anchor_shapes import default_boxes, scales_by_ratios

DEFAULT = "ssd"

_SSD = s.SsdSpec(
    input=s.InputSpec((320, 320)),
    extractor=s.TimmSpec("mobilenetv4_conv_small.e2400_r224_in1k"),
    neck=s.PathPyramidSpec(),
    head=s.TowerHeadSpec(box_channels=64),
    anchors=s.AnchorSpec((((32, 32),), ((64, 64),), ((128, 128),))),
    coder=s.DistributionCoderSpec(),
    loss=s.QualityLossSpec(side_weight=0.4, least_side=12),
    training=s.TrainingSpec(
        optimizer="muon", extractor_learning_rate=4e-4, frozen_stride=8, frozen_norm=True
    ),
)

# Its first stage is the tuned SSD with one class, so it starts from the embedded model too.
_FASTER_RCNN = s.FasterRcnnSpec(
    input=_SSD.input,
    extractor=_SSD.extractor,
    neck=_SSD.neck,
    rpn=s.RpnSpec(
        anchors=_SSD.anchors,
        head=replace(_SSD.head, class_shortcut=False),
        coder=_SSD.coder,
        loss=_SSD.loss,
        candidates=2000,
        proposals=100,
        training_candidates=500,
        training_proposals=100,
    ),
    second_stage=s.SecondStageSpec(
        crop=s.CropSpec(size=5, samples=1, maps=3, size_at_stride_16=80),
        trunk=s.TrunkSpec(hidden=(256, 256)),
        box_per_class=False,
        class_shortcut=True,
        objectness_power=0.5,
        loss=replace(s.SecondStageSpec().loss, samples=48, positive_share=0.5, beta=0.1),
    ),
    output=s.OutputSpec(score_floor=0.01, nms_iou=0.5),
    training=_SSD.training,
)


def _paper_ssd(side: int, extras: Sequence[s.ExtraLayer], anchors: s.AnchorSpec) -> s.SsdSpec:
    return s.SsdSpec(
        input=s.InputSpec((side, side)),
        extractor=s.VggSpec(),
        neck=s.ExtrasSpec(tuple(extras)),
        head=s.ConvHeadSpec(),
        anchors=anchors,
        coder=s.OffsetCoderSpec(),
        loss=s.MultiboxLossSpec(),
        output=s.OutputSpec(0.01, 0.45, max_detections=200, candidates_per_class=400),
        training=s.TrainingSpec(
            batch_size=4,
            learning_rate=3e-4,
            extractor_learning_rate=5e-5,
            frozen_stride=2,
            augment=s.AugmentSpec("ssd"),
        ),
    )


SSD300 = _paper_ssd(
    300,
    [s.ExtraLayer(512), s.ExtraLayer(256), *[s.ExtraLayer(256, stride=1, padding=0)] * 2],
    s.AnchorSpec(
        default_boxes((30, 60, 111, 162, 213, 264, 315), counts=(4, 6, 6, 6, 4, 4)),
        steps=(8, 16, 32, 64, 100, 300),
    ),
)

PAPER_RCNN_TRAINING = s.TrainingSpec(
    batch_size=1,
    learning_rate=3e-4,
    extractor_learning_rate=2e-5,
    frozen_stride=2,
    frozen_norm=True,
    augment=s.AugmentSpec("none"),
)

_FASTER_RCNN_VGG16 = s.FasterRcnnSpec(
    input=s.InputSpec((600, 1000), keep_aspect=True),
    extractor=s.VggSpec(("conv5_3",), l2_normalised=()),
    neck=None,
    rpn=s.RpnSpec(
        # Three sizes at three ratios, rounded as the authors' code rounds them.
        s.AnchorSpec(
            (
                tuple(
                    (w * z, h * z) for w, h in ((23, 12), (16, 16), (11, 22)) for z in (8, 16, 32)
                ),
            ),
            steps=(16,),
        ),
        min_size=16,
    ),
    second_stage=s.SecondStageSpec(s.CropSpec("pool"), trunk="extractor"),
    output=s.OutputSpec(score_floor=0.05, nms_iou=0.3),
    training=PAPER_RCNN_TRAINING,
)


def _tensorflow_faster_rcnn(units: tuple[int, int, int, int]) -> s.FasterRcnnSpec:
    """As in the TF Object Detection API's sample configs."""
    shapes = scales_by_ratios((64, 128, 256, 512), (0.5, 1, 2))
    return s.FasterRcnnSpec(
        input=s.InputSpec((600, 1024), keep_aspect=True),
        extractor=s.ResNetSpec(units),
        neck=None,
        rpn=s.RpnSpec(
            anchors=s.AnchorSpec((shapes,), steps=(16,), offset=0, clip=True),
            head=s.WindowHeadSpec(activation="relu6"),
            coder=s.OffsetCoderSpec(),
            loss=s.SampledLossSpec(ignore_border=False, beta=1, box_weight=2),
            candidates=100_000,
            training_proposals=300,
        ),
        second_stage=s.SecondStageSpec(
            crop=s.CropSpec("resize", size=14, max_pool=2),
            trunk="extractor",
            loss=replace(s.SecondStageSpec().loss, samples=64, box_weight=2),
        ),
        output=s.OutputSpec(nms_iou=0.6, max_detections=300),
        training=replace(PAPER_RCNN_TRAINING, frozen_stride=4),
    )


_DEEPBOX_TRAINING = s.TrainingSpec(
    optimizer="muon",
    extractor_learning_rate=3e-4,
    frozen_stride=8,
    frozen_norm=True,
    cache_megabytes=0,
    augment=s.AugmentSpec(zoom=1.2, mosaic=0),
)

_FAST_DEEPBOX = s.DeepBoxSpec(
    input=_SSD.input,
    extractor=s.MobileNetSpec(("block6", "block12")),
    neck=s.LightPyramidSpec(32),
    crop=s.CropSpec(size=7, samples=1, maps=2, size_at_stride_16=112),
    trunk=s.TrunkSpec(hidden=(192, 128)),
    context=0.2,
    proposals=4000,
    window_loss=s.ObjectnessLossSpec(0.5, 0.5, samples=96),
    loss=s.ObjectnessLossSpec(samples=128, graded=True),
    stage_one=0.1,
    training=_DEEPBOX_TRAINING,
)

_DEEPBOX = replace(
    _FAST_DEEPBOX,
    extractor=s.MobileNetSpec(("block10",)),
    neck=None,
    crop=s.CropSpec(size=4, samples=1),
    trunk=s.TrunkSpec(hidden=(128, 128)),
    warp=64,
    proposals=2000,
    window_loss=replace(_FAST_DEEPBOX.window_loss, samples=24),
    loss=replace(_FAST_DEEPBOX.loss, samples=24),
)

_FAST_DEEPBOX_PAPER = s.DeepBoxSpec(
    input=s.InputSpec((600, 1000), keep_aspect=True),
    extractor=s.CaffeNetSpec(),
    neck=None,
    crop=s.CropSpec("pool", size=6),
    trunk=s.TrunkSpec(hidden=(1024,), dropout=0.5),
    training=s.TrainingSpec(
        batch_size=2,
        learning_rate=2e-4,
        extractor_learning_rate=5e-4,
        cache_megabytes=0,
        augment=s.AugmentSpec("none"),
    ),
)

# name: (description, spec)
PRESETS: dict[str, tuple[str, s.ModelSpec]] = {
    "ssd": ("the default: MobileNetV4 and a light pyramid, tuned for a CPU", _SSD),
    "ssd300-vgg16": (
        "the SSD paper's, with 8732 default boxes",
        SSD300,
    ),
    "ssd512-vgg16": (
        "the SSD paper's, with 24564 default boxes",
        _paper_ssd(
            512,
            [s.ExtraLayer(512), *[s.ExtraLayer(256)] * 3, s.ExtraLayer(256, kernel=4, stride=1)],
            s.AnchorSpec(
                default_boxes(
                    (35.84, 76.8, 153.6, 230.4, 307.2, 384, 460.8, 537.6),
                    counts=(4, 6, 6, 6, 6, 4, 4),
                ),
                steps=(8, 16, 32, 64, 128, 256, 512),
            ),
        ),
    ),
    "faster-rcnn": ("two stages on ssd's network, tuned for a CPU", _FASTER_RCNN),
    "faster-rcnn-vgg16": ("the Faster R-CNN paper's", _FASTER_RCNN_VGG16),
    "faster-rcnn-resnet50": (
        "the TF Object Detection API's",
        _tensorflow_faster_rcnn((3, 4, 6, 3)),
    ),
    "faster-rcnn-resnet101": (
        "the TF Object Detection API's",
        _tensorflow_faster_rcnn((3, 4, 23, 3)),
    ),
    "fast-rcnn": (
        "faster-rcnn's second stage alone, on any proposals",
        s.FastRcnnSpec(
            input=_SSD.input,
            extractor=_SSD.extractor,
            neck=_SSD.neck,
            second_stage=replace(_FASTER_RCNN.second_stage, objectness_power=0),
            proposals=1000,
            output=s.OutputSpec(nms_iou=0.4),
            training=_SSD.training,
        ),
    ),
    "deepbox": ("ranks proposals, each warped crop by itself", _DEEPBOX),
    "fast-deepbox": ("ranks proposals on shared features", _FAST_DEEPBOX),
    "deepbox-caffenet": (
        "the DeepBox paper's four layers, on each crop",
        replace(_FAST_DEEPBOX_PAPER, warp=140),
    ),
    "fast-deepbox-caffenet": ("the DeepBox paper's four layers, shared", _FAST_DEEPBOX_PAPER),
}
RECIPES = ("ssd", "faster-rcnn", "fast-rcnn", "deepbox", "fast-deepbox")


def preset(name: str) -> s.ModelSpec | None:
    """The spec called `name` or `RECIPE:TIMM_NAME`, if there is one."""
    recipe, _, network = name.partition(":")
    if recipe in RECIPES and network:
        spec = PRESETS[recipe][1]
        strides = {"deepbox": (16,), "fast-deepbox": (8, 16)}.get(recipe, (8, 16, 32))
        return replace(spec, extractor=s.TimmSpec(network, strides))
    return PRESETS[name][1] if name in PRESETS else None
