"""The parts of a config that SSD and Faster R-CNN share."""

from boxwright.core import specs as s
from boxwright.data.tensorflow.text import Message
from boxwright.importers.tfod.fields import bounded, one_of, only

UNCLAMPED = 1e8  # TensorFlow lets a box grow by any ratio


def input_spec(model: Message) -> s.InputSpec:
    kinds = ("fixed_shape_resizer", "keep_aspect_ratio_resizer")
    kind, resizer = one_of(model, "image_resizer", kinds)
    only(resizer, "resize_method", "BILINEAR")
    only(resizer, "convert_to_grayscale", False)
    if kind == "fixed_shape_resizer":
        height, width = (bounded(resizer, side, 300, 32, 4096) for side in ("height", "width"))
        return s.InputSpec((height, width), resize="tensorflow")
    if any(resizer.values("per_channel_pad_value", float)):
        raise resizer.error("per_channel_pad_value is not supported", "per_channel_pad_value")
    short = bounded(resizer, "min_dimension", 600, 32, 4096)
    return s.InputSpec(
        (short, bounded(resizer, "max_dimension", 1024, short, 4096)),
        keep_aspect=True,
        resize="tensorflow",
        pad_square=resizer.get("pad_to_max_dimension", False),
    )


def output_spec(post: Message) -> s.OutputSpec:
    only(post, "logit_scale", 1.0)
    nms = post.child("batch_non_max_suppression")
    nms.skip("use_static_shapes", "use_hard_nms", "use_cpu_nms", "max_classes_per_detection")
    for name in ("use_class_agnostic_nms", "use_partitioned_nms", "use_combined_nms"):
        only(nms, name, False)
    only(nms, "soft_nms_sigma", 0.0)
    only(nms, "change_coordinate_frame", True)
    return s.OutputSpec(
        score_floor=bounded(nms, "score_threshold", 0.0, 0, 1),
        nms_iou=bounded(nms, "iou_threshold", 0.6, 0, 1),
        max_detections=bounded(nms, "max_total_detections", 100, 1, 100_000),
        max_per_class=bounded(nms, "max_detections_per_class", 100, 1, 100_000),
        clip_after_nms=True,
    )
