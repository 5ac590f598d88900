"""torchvision's detectors as specs, with the settings that their builders default to."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from torch import Tensor

from boxwright.core import specs as s
from boxwright.core.anchor_shapes import Shapes, default_boxes, scales_by_ratios
from boxwright.core.errors import BoxwrightError
from boxwright.core.presets import PAPER_RCNN_TRAINING, SSD300

_SIZES = (32, 64, 128, 256, 512)


def _rpn_shapes(sizes: Sequence[int]) -> Shapes:
    """Each half side is rounded to a whole pixel."""
    return tuple(
        (2 * round(w / 2), 2 * round(h / 2)) for w, h in scales_by_ratios(sizes, (2, 1, 0.5))
    )


_RESNET_RPN = s.RpnSpec(
    anchors=s.AnchorSpec(tuple(_rpn_shapes([size]) for size in _SIZES), "even-whole", offset=0),
    head=s.WindowHeadSpec(channels=256),
    loss=s.SampledLossSpec(ignore_border=False),
    candidates=1000,
    per_map=True,
    proposals=1000,
    training_candidates=2000,
)
_RESNET = s.FasterRcnnSpec(
    input=s.InputSpec((800, 1333), keep_aspect=True, resize="torchvision", pad_to=32),
    extractor=s.ResNetSpec(
        layers=("block1", "block2", "block3", "block4"), layout="torchvision", output_stride=32
    ),
    neck=s.PyramidSpec(),
    rpn=_RESNET_RPN,
    second_stage=s.SecondStageSpec(
        crop=s.CropSpec("unaligned", maps=4),
        loss=replace(s.SecondStageSpec().loss, samples=512, beta=1 / 9),
    ),
    output=s.OutputSpec(score_floor=0.05, nms_iou=0.5),
    training=replace(PAPER_RCNN_TRAINING, learning_rate=1e-4, frozen_stride=4),
)
_MOBILENET = replace(
    _RESNET,
    extractor=s.MobileNetSpec(("block13", "final")),
    rpn=replace(
        _RESNET_RPN,
        anchors=replace(_RESNET_RPN.anchors, shapes=(_rpn_shapes(_SIZES),) * 3),
        score_floor=0.05,
    ),
    # Both maps are at stride 32, so every proposal is cropped from the first.
    second_stage=replace(_RESNET.second_stage, crop=s.CropSpec("unaligned")),
)


def _ssd_anchors(side: int, scales: Sequence[float], counts: Sequence[int]) -> tuple[Shapes, ...]:
    """No side is longer than the picture's."""
    shapes = default_boxes([side * scale for scale in scales], counts)
    return tuple(tuple((min(w, side), min(h, side)) for w, h in cell) for cell in shapes)


ARCHITECTURES: dict[str, s.SsdSpec | s.FasterRcnnSpec] = {
    "fasterrcnn_resnet50_fpn": _RESNET,
    "fasterrcnn_resnet50_fpn_v2": replace(
        _RESNET,
        neck=s.PyramidSpec(norm=True),
        rpn=replace(_RESNET_RPN, head=s.WindowHeadSpec(channels=256, depth=2)),
        second_stage=replace(_RESNET.second_stage, trunk=s.TrunkSpec((256,) * 4, (1024,))),
    ),
    "fasterrcnn_mobilenet_v3_large_fpn": _MOBILENET,
    "fasterrcnn_mobilenet_v3_large_320_fpn": replace(
        _MOBILENET,
        input=replace(_MOBILENET.input, size=(320, 640)),
        rpn=replace(_MOBILENET.rpn, candidates=150, proposals=150),
    ),
    "ssd300_vgg16": replace(
        SSD300,
        input=s.InputSpec((300, 300), resize="torchvision"),
        anchors=replace(
            SSD300.anchors,
            shapes=_ssd_anchors(
                300, (0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05), (4, 6, 6, 6, 4, 4)
            ),
        ),
    ),
    "ssdlite320_mobilenet_v3_large": replace(
        SSD300,
        input=s.InputSpec((320, 320), resize="torchvision"),
        extractor=s.MobileNetSpec(("block13.expansion", "final"), norm_eps=1e-3),
        neck=s.ExtrasSpec(tuple(map(s.ExtraLayer, (512, 256, 256, 128))), separable=True),
        head=s.ConvHeadSpec(separable=True),
        anchors=s.AnchorSpec(_ssd_anchors(320, (0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1), (6,) * 6)),
        output=s.OutputSpec(0.001, 0.55, max_detections=300, candidates_per_class=300),
        training=s.TrainingSpec(
            learning_rate=1e-3,
            extractor_learning_rate=2e-4,
            frozen_norm=True,
            augment=s.AugmentSpec("ssd"),
        ),
    ),
}

# Mean and standard deviation of RGB from 0 to 1, where they are not ImageNet's.
NORMALISATION = {
    "ssd300_vgg16": ((0.48235, 0.45882, 0.40784), (1 / 255,) * 3),
    "ssdlite320_mobilenet_v3_large": ((0.5,) * 3, (0.5,) * 3),
}


def recognise(weights: Mapping[str, Tensor], given: str | None) -> str:
    """The builder that made `weights`. `given` decides where shapes cannot."""
    if "backbone.scale_weight" in weights:
        fitting = ["ssd300_vgg16"]
    elif "backbone.features.0.0.0.weight" in weights:
        fitting = ["ssdlite320_mobilenet_v3_large"]
    elif "roi_heads.box_predictor.cls_score.weight" not in weights:
        raise BoxwrightError(f"is none of the torchvision detectors {', '.join(ARCHITECTURES)}")
    elif "backbone.body.conv1.weight" not in weights:
        fitting = [name for name in ARCHITECTURES if name.startswith("fasterrcnn_mobilenet")]
    elif "roi_heads.box_head.fc6.weight" in weights:
        fitting = ["fasterrcnn_resnet50_fpn"]
    else:
        fitting = ["fasterrcnn_resnet50_fpn_v2"]
    if given in fitting or (given is None and len(fitting) == 1):
        return given or fitting[0]
    if given is None:
        raise BoxwrightError(f"its shapes fit {' and '.join(fitting)}; say which with --arch")
    raise BoxwrightError(f"is not {given}; --arch can be {' or '.join(fitting)}")
