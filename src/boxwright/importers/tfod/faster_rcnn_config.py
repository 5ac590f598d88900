"""From a config's `faster_rcnn` block to a spec."""

from msgspec.structs import replace

from boxwright.core import specs as s
from boxwright.core.anchor_shapes import scales_by_ratios
from boxwright.core.presets import PAPER_RCNN_TRAINING
from boxwright.data.tensorflow.text import Message
from boxwright.importers.tfod.common import UNCLAMPED, input_spec, output_spec
from boxwright.importers.tfod.fields import among, bounded, layer_settings, one_of, only, positives

_UNITS = {"50": (3, 4, 6, 3), "101": (3, 4, 23, 3), "152": (3, 8, 36, 3)}
EXTRACTORS = {
    f"faster_rcnn_resnet{depth}{keras}": units
    for depth, units in _UNITS.items()
    for keras in ("", "_keras")
}
LOSS_FIELDS = (
    *("first_stage_objectness_loss_weight", "second_stage_classification_loss_weight"),
    *("second_stage_classification_loss", "hard_example_miner", "clip_anchors_to_image"),
)
_SAME_RESULT = (
    *("use_matmul_crop_and_resize", "use_matmul_gather_in_matcher", "inplace_batchnorm_update"),
    *("use_static_balanced_label_sampler", "use_static_shapes", "use_static_shapes_for_eval"),
    *("use_partitioned_nms_in_first_stage", "return_raw_detections_during_predict"),
    *("output_final_box_features", "output_final_box_rpn_features", "resize_masks"),
    "second_stage_mask_prediction_loss_weight",
)
_CODER = s.OffsetCoderSpec(largest_ratio=UNCLAMPED)


def faster_rcnn_spec(model: Message) -> s.FasterRcnnSpec:
    features = model.child("feature_extractor")
    name = among(features, "type", EXTRACTORS)
    keras = name.endswith("keras")
    features.skip("batch_norm_trainable", "pad_to_multiple")  # only a pyramid pads
    fine = not keras and features.get("first_stage_features_stride", 16) == 8
    only(features, "first_stage_features_stride", 8 if fine else 16)
    model.skip(*LOSS_FIELDS, *_SAME_RESULT)
    only(model, "number_of_stages", 2)
    only(model, "use_combined_nms_in_first_stage", False)
    post = model.child("second_stage_post_processing")
    only(post, "score_converter", "SOFTMAX", "IDENTITY")
    return s.FasterRcnnSpec(
        input=input_spec(model),
        extractor=s.ResNetSpec(
            EXTRACTORS[name], layout="keras" if keras else "slim", output_stride=8 if fine else 16
        ),
        neck=None,
        rpn=_first_stage(model),
        second_stage=_second_stage(model),
        output=output_spec(post),
        training=replace(PAPER_RCNN_TRAINING, frozen_stride=4),
    )


def _first_stage(model: Message) -> s.RpnSpec:
    _, grid = one_of(model, "first_stage_anchor_generator", ["grid_anchor_generator"])
    height, width = (bounded(grid, side, 256, 1, 10_000) for side in ("height", "width"))
    unit = scales_by_ratios(positives(grid, "scales"), positives(grid, "aspect_ratios"))
    step = bounded(grid, "height_stride", 16, 1, 1024)
    only(grid, "width_stride", step, 16)
    offset = grid.get("height_offset", 0) / step, grid.get("width_offset", 0) / step
    layer_settings(model, "first_stage_box_predictor_conv_hyperparams", normalised=False)
    kernel = bounded(model, "first_stage_box_predictor_kernel_size", 3, 1, 9)
    if kernel % 2 == 0:
        only(model, "first_stage_box_predictor_kernel_size", 3)
    count = bounded(model, "first_stage_max_proposals", 300, 1, 100_000)
    return s.RpnSpec(
        anchors=s.AnchorSpec(
            (tuple((w * width, h * height) for w, h in unit),), (step,), (offset,), clip=True
        ),
        head=s.WindowHeadSpec(
            kernel,
            bounded(model, "first_stage_box_predictor_depth", 512, 1, 4096),
            activation="relu6",
            dilation=bounded(model, "first_stage_atrous_rate", 1, 1, 16),
        ),
        coder=_CODER,
        loss=s.SampledLossSpec(
            ignore_border=False,
            samples=bounded(model, "first_stage_minibatch_size", 256, 1, 100_000),
            positive_share=bounded(model, "first_stage_positive_balance_fraction", 0.5, 0, 1),
            beta=1,
            box_weight=bounded(model, "first_stage_localization_loss_weight", 1.0, 0, 1e3),
        ),
        candidates=100_000,
        min_size=0,
        score_floor=bounded(model, "first_stage_nms_score_threshold", 0.0, 0, 1),
        nms_iou=bounded(model, "first_stage_nms_iou_threshold", 0.7, 0, 1),
        proposals=count,
        training_proposals=count,
        clip_after_nms=True,
    )


def _second_stage(model: Message) -> s.SecondStageSpec:
    _, head = one_of(model, "second_stage_box_predictor", ["mask_rcnn_box_predictor"])
    layer_settings(head, "fc_hyperparams", normalised=False)
    only(head, "box_code_size", 4)
    only(head, "predict_instance_masks", False)
    only(head, "predict_keypoints", False)
    head.skip("use_dropout", "dropout_keep_probability", "conv_hyperparams")
    head.skip(*(item.name for item in head.fields if "mask" in item.name))
    size = bounded(model, "initial_crop_size", 0, 1, 64)
    pool = bounded(model, "maxpool_kernel_size", 0, 1, size)
    only(model, "maxpool_stride", pool, 0)
    return s.SecondStageSpec(
        crop=s.CropSpec("resize", size, max_pool=pool),
        trunk="extractor",
        coder=_CODER,
        box_per_class=not head.get("share_box_across_classes", False),
        loss=replace(
            s.SecondStageSpec().loss,
            samples=bounded(model, "second_stage_batch_size", 64, 1, 100_000),
            positive_share=bounded(model, "second_stage_balance_fraction", 0.25, 0, 1),
            box_weight=bounded(model, "second_stage_localization_loss_weight", 1.0, 0, 1e3),
        ),
    )
