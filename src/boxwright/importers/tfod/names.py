"""TensorFlow's names for a network's layers, in the order in which our modules hold them.

Each name is a regular expression for the end of a layer's path. A batch norm is a layer.
"""

from collections.abc import Iterator

from boxwright.core import specs as s

UNUSED = r"FirstStageFeatureExtractor/resnet_v1_\d+/block4/"
"""Slim builds the whole classifier for the first stage, which stops at block3."""


def layer_names(spec: s.SsdSpec | s.FasterRcnnSpec) -> list[str]:
    assert isinstance(spec.extractor, s.ResNetSpec | s.TfMobileNetSpec)
    keras = spec.extractor.layout == "keras"
    if isinstance(spec.extractor, s.ResNetSpec):
        return list(_faster_rcnn(spec.extractor, keras))
    assert isinstance(spec, s.SsdSpec)
    body = _mobilenet_v1 if spec.extractor.version == 1 else _mobilenet_v2
    return [*body(keras), *_neck(spec, keras), *_head(spec, keras)]


def _slim(*layers: str) -> list[str]:
    return [name for layer in layers for name in (layer, f"{layer}/BatchNorm")]


def _keras(*layers: str, conv: str = "_conv", norm: str = "_batchnorm") -> list[str]:
    return [layer + end for layer in layers for end in (conv, norm)]


def _faster_rcnn(spec: s.ResNetSpec, keras: bool) -> Iterator[str]:
    def block(number: int, stage: str) -> Iterator[str]:
        for unit in range(1, spec.units[number - 1] + 1):
            if keras:
                parts = (f"conv{number + 1}_block{unit}_{n}" for n in "1230"[: 3 + (unit == 1)])
                yield from _keras(*parts, norm="_bn")
            else:
                scope = rf"{stage}/resnet_v1_\d+/block{number}/unit_{unit}/bottleneck_v1"
                parts = (f"{scope}/{n}" for n in ("conv1", "conv2", "conv3", "shortcut"))
                yield from _slim(*parts)[: 6 + 2 * (unit == 1)]

    first = "FirstStageFeatureExtractor"
    yield from _keras("conv1", norm="_bn") if keras else _slim(rf"{first}/resnet_v1_\d+/conv1")
    for number in (1, 2, 3):
        yield from block(number, first)
    yield "RPNConv" if keras else "Conv"
    yield r"FirstStageBoxPredictor/(\w+/)?BoxEncodingPredictor"
    yield r"FirstStageBoxPredictor/(\w+/)?ClassPredictor"
    yield from block(4, "SecondStageFeatureExtractor")
    for name in ("ClassPredictor", "BoxEncodingPredictor"):
        yield f"{name}_dense" if keras else f"SecondStageBoxPredictor/{name}"


def _mobilenet_v1(keras: bool) -> list[str]:
    if keras:
        parts = (f"conv_{kind}_{number}" for number in range(1, 14) for kind in ("dw", "pw"))
        return _keras("conv1", *parts, conv="", norm="_bn")
    parts = (f"Conv2d_{n}_{kind}" for n in range(1, 14) for kind in ("depthwise", "pointwise"))
    return _slim("Conv2d_0", *parts)


def _mobilenet_v2(keras: bool) -> list[str]:
    kinds = ("expand", "depthwise", "project")
    if keras:
        blocks = ["expanded_conv", *(f"block_{number}" for number in range(1, 17))]
        parts = [f"{block}_{kind}" for block in blocks for kind in kinds][1:]
        return ["Conv1", "bn_Conv1", *_keras(*parts, conv="", norm="_BN"), "Conv_1", "Conv_1_bn"]
    blocks = ["expanded_conv", *(f"expanded_conv_{number}" for number in range(1, 17))]
    return _slim("Conv", *[f"{block}/{kind}" for block in blocks for kind in kinds][1:], "Conv_1")


def _neck(spec: s.SsdSpec, keras: bool) -> Iterator[str]:
    if isinstance(spec.neck, s.LitePyramidSpec):
        yield from (f"projection_{level}" for level in (1, 2, 3))
        coarser = (f"bottom_up_Conv2d_{20 + number}" for number in range(spec.neck.coarser))
        yield from _keras("smoothing_1", "smoothing_2", *coarser, conv="_depthwise_conv")
        return
    assert isinstance(spec.neck, s.ExtrasSpec)
    for number in range(2, 2 + len(spec.neck.layers)):
        wide = rf"\w+_2_Conv2d_{number}_3x3_s2_\d+"
        depthwise = [f"{wide}_depthwise"] if spec.neck.separable else []
        yield from (_keras if keras else _slim)(rf"\w+_1_Conv2d_{number}_1x1_\d+", *depthwise, wide)


def _head(spec: s.SsdSpec, keras: bool) -> Iterator[str]:
    levels = range(len(spec.anchors.shapes))
    if isinstance(spec.head, s.TowerHeadSpec):
        tower = [f"PredictionTower/conv2d_{number}" for number in range(spec.head.depth)]
        yield from tower
        yield from (f"{conv}/BatchNorm/feature_{level}" for level in levels for conv in tower)
        yield from (r"\w*BoxHead/BoxPredictor", r"\w*ClassHead/ClassPredictor")
        return
    assert isinstance(spec.head, s.ConvHeadSpec)
    for kind, name in (("Box", "BoxEncodingPredictor"), ("Class", "ClassPredictor")):
        for level in levels:
            scope = f"Convolutional{kind}Head_{level}" if keras else f"BoxPredictor_{level}"
            if spec.head.separable:
                depthwise = f"{scope}/{name}_depthwise"
                yield from _keras(depthwise, conv="") if keras else _slim(depthwise)
            yield f"{scope}/{name}"
