"""From a config's `ssd` block to a spec."""

import math

from boxwright.core import specs as s
from boxwright.core.anchor_shapes import Shapes, scales_by_ratios
from boxwright.data.tensorflow.text import Message
from boxwright.importers.tfod.common import UNCLAMPED, input_spec, output_spec
from boxwright.importers.tfod.fields import among, bounded, layer_settings, one_of, only, positives

_PLAIN = {1: ("block11", "block13"), 2: ("block13.expansion", "final")}
_FPN = "ssd_mobilenet_v2_fpn_keras"
EXTRACTORS = (*(f"ssd_mobilenet_v{v}{k}" for v in (1, 2) for k in ("", "_keras")), _FPN)
# They shape the loss alone, for which Boxwright has its own.
LOSS_FIELDS = (
    *("loss", "matcher", "similarity_calculator", "encode_background_as_zeros"),
    *("negative_class_weight", "normalize_loss_by_num_matches", "normalize_loc_loss_by_codesize"),
    *("use_confidences_as_targets", "implicit_example_weight"),
)


def ssd_spec(model: Message) -> s.SsdSpec:
    features = model.child("feature_extractor")
    name = among(features, "type", EXTRACTORS)
    model.skip(*LOSS_FIELDS, "freeze_batchnorm", "inplace_batchnorm_update")
    model.skip("return_raw_detections_during_predict")
    only(model, "add_background_class", True)
    only(model, "explicit_background_class", False)
    picture = input_spec(model)
    if picture.keep_aspect and not picture.pad_square:
        raise model.error("an SSD needs pad_to_max_dimension with this resizer", "image_resizer")
    canvas = (picture.size[1],) * 2 if picture.pad_square else picture.size
    if any(side % bounded(features, "pad_to_multiple", 1, 1, 4096) for side in canvas):
        raise features.error("pad_to_multiple is not supported", "pad_to_multiple")

    _, coder = one_of(model, "box_coder", ["faster_rcnn_box_coder"])
    x, y = (bounded(coder, f"{axis}_scale", 10.0, 1e-3, 1e3) for axis in "xy")
    w, h = (bounded(coder, f"{side}_scale", 5.0, 1e-3, 1e3) for side in ("width", "height"))
    post = model.child("post_processing")
    sigmoid = among(post, "score_converter", ("SIGMOID", "SOFTMAX"), "IDENTITY") == "SIGMOID"
    extractor, neck = _features(features, name)
    return s.SsdSpec(
        input=picture,
        extractor=extractor,
        neck=neck,
        head=_head(model),
        anchors=_anchors(model, canvas),
        coder=s.OffsetCoderSpec((x, y, w, h), UNCLAMPED),
        loss=s.QualityLossSpec() if sigmoid else s.MultiboxLossSpec(),
        output=output_spec(post),
        training=s.TrainingSpec(
            learning_rate=1e-3,
            extractor_learning_rate=2e-4,
            frozen_norm=True,
        ),
    )


def _features(features: Message, name: str) -> tuple[s.TfMobileNetSpec, s.NeckSpec]:
    features.skip("override_base_feature_extractor_hyperparams")  # they are the same, if supported
    features.skip("batch_norm_trainable")  # in the zoo's older configs
    layer_settings(features, "conv_hyperparams", normalised=True)
    for flag in ("use_explicit_padding", "replace_preprocessor_with_placeholder", "use_hardswish"):
        only(features, flag, False)
    multiplier = bounded(features, "depth_multiplier", 1.0, 0.01, 4)
    least = bounded(features, "min_depth", 16, 1, 256)

    def depth(channels: int) -> int:
        return max(int(channels * multiplier), least)

    extractor = s.TfMobileNetSpec(
        version=1 if "v1" in name else 2,
        layout="keras" if name.endswith("keras") else "slim",
        layers=("block5", "block12", "final") if name == _FPN else _PLAIN[1 if "v1" in name else 2],
        depth_multiplier=multiplier,
        min_depth=least,
    )
    if name != _FPN:
        widths = (512, 256, 256, 128)[: bounded(features, "num_layers", 6, 2, 6) - 2]
        layers = tuple(s.ExtraLayer(depth(width), reduced=depth(width // 2)) for width in widths)
        separable = features.get("use_depthwise", False)
        return extractor, s.ExtrasSpec(layers, separable, norm=True, same_padding=True)
    features.skip("num_layers")
    only(features, "use_depthwise", True, False)
    pyramid = features.child("fpn")
    only(pyramid, "min_level", 3)
    channels = depth(bounded(pyramid, "additional_layer_depth", 256, 1, 2048))
    return extractor, s.LitePyramidSpec(channels, bounded(pyramid, "max_level", 7, 5, 9) - 5)


def _head(model: Message) -> s.HeadSpec:
    kinds = ("convolutional_box_predictor", "weight_shared_convolutional_box_predictor")
    kind, head = one_of(model, "box_predictor", kinds)
    head.skip("use_dropout", "dropout_keep_probability", "class_prediction_bias_init")
    only(head, "box_code_size", 4)
    shared = kind == kinds[1]
    kernel = bounded(head, "kernel_size", 3 if shared else 1, 1, 9)
    if kernel % 2 == 0:
        raise head.error("an even kernel_size is not supported", "kernel_size")
    separable = head.get("use_depthwise", False)
    if separable:
        layer_settings(head, "conv_hyperparams", normalised=True)
    if not shared:
        head.skip("conv_hyperparams", "min_depth", "max_depth")
        only(head, "num_layers_before_predictor", 0)
        only(head, "apply_sigmoid_to_scores", False)
        return s.ConvHeadSpec(kernel, separable)
    for flag in ("use_depthwise", "share_prediction_tower"):
        only(head, flag, True, False)
    head.skip("apply_conv_hyperparams_to_heads", "apply_conv_hyperparams_pointwise")
    only(head, "score_converter", "IDENTITY")
    return s.TowerHeadSpec(
        depth=bounded(head, "num_layers_before_predictor", 0, 1, 16),
        kernel=kernel,
        class_shortcut=False,
        channels=bounded(head, "depth", 0, 1, 2048),
        lite=True,
    )


def _anchors(model: Message, canvas: tuple[int, ...]) -> s.AnchorSpec:
    kinds = ("ssd_anchor_generator", "multiscale_anchor_generator")
    kind, generator = one_of(model, "anchor_generator", kinds)
    ratios = positives(generator, "aspect_ratios")
    if kind == kinds[0]:
        return s.AnchorSpec(_default_boxes(generator, ratios, min(canvas)))
    only(generator, "normalize_coordinates", True)
    first, last = bounded(generator, "min_level", 3, 1, 9), bounded(generator, "max_level", 7, 1, 9)
    strides = [2**level for level in range(first, last + 1)]
    size = bounded(generator, "anchor_scale", 4.0, 0.01, 100)
    count = bounded(generator, "scales_per_octave", 2, 1, 16)
    octave = [size * 2 ** (step / count) for step in range(count)]
    return s.AnchorSpec(
        tuple(scales_by_ratios([stride * o for o in octave], ratios) for stride in strides),
        steps=tuple(strides),
        offset=tuple((0.5 * (canvas[0] % n == 0), 0.5 * (canvas[1] % n == 0)) for n in strides),
    )


def _default_boxes(generator: Message, ratios: list[float], side: int) -> tuple[Shapes, ...]:
    only(generator, "base_anchor_height", 1.0)
    only(generator, "base_anchor_width", 1.0)
    count = bounded(generator, "num_layers", 6, 2, 16)
    low = bounded(generator, "min_scale", 0.2, 1e-4, 10)
    high = bounded(generator, "max_scale", 0.95, 1e-4, 10)
    scales = [low + (high - low) * layer / (count - 1) for layer in range(count)]
    scales = positives(generator, "scales") if "scales" in generator else scales
    between = generator.get("interpolated_scale_aspect_ratio", 1.0)
    cells = [
        [(scale, ratio) for ratio in ratios]
        + ([(math.sqrt(scale * larger), between)] if between > 0 else [])
        for scale, larger in zip(scales, [*scales[1:], 1.0], strict=True)
    ]
    if generator.get("reduce_boxes_in_lowest_layer", True):
        cells[0] = [(0.1, 1), (scales[0], 2), (scales[0], 0.5)]
    return tuple(
        tuple(scales_by_ratios([scale * side], [ratio])[0] for scale, ratio in cell)
        for cell in cells
    )
