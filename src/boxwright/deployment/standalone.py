"""One ONNX file that needs nothing else: the resize before the network, and the scaling after."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from boxwright.core.model_folder import GRAPH
from boxwright.core.specs import FasterRcnnSpec, InputSpec
from boxwright.deployment.tiled import run_in_tiles
from boxwright.detection.detector import Detector
from boxwright.engine.model import limits
from boxwright.engine.preprocess import smallest_side

_HALVINGS = 5  # enough for a picture 64 times the input's side
_WRAPPER = """
wrapper (uint8[height, width, 3] image) => (float[N, 4] boxes, float[N] scores, int64[N] classes)
<int64[1] zero = {{0}}, int64[2] lead = {{1, 3}}, int64[4] xyxy = {{1, 0, 1, 0}},
 float two = {{2}}, float least = {{{least}}}, float[2] limit = {{{first}, {second}}}> {{
    planes = Transpose <perm = [2, 0, 1]> (image)
    batch = Unsqueeze (planes, zero)
    step0 = Cast <to = 1> (batch)
    shape = Shape <end = 2> (image)
    size0 = Cast <to = 1> (shape)
    {size}
    {resize}
    zoom = Div (size0, size)
    zooms = Gather (zoom, xyxy)
    boxes = Mul (network_boxes, zooms)
    scores = Identity (network_scores)
    classes = Identity (network_classes)
}}
"""
_KEEP_ASPECT = """
    short = ReduceMin (size0)
    long = ReduceMax (size0)
    sides = Concat <axis = 0> (short, long)
    exact_sides = Cast <to = 11> (sides)
    exact_limit = Cast <to = 11> (limit)
    exact_size = Cast <to = 11> (size0)
    scales = Div (exact_limit, exact_sides)
    scale = ReduceMin (scales)
    scaled = Mul (exact_size, scale)
    rounded = {whole} (scaled)
    narrowed = Cast <to = 1> (rounded)
    size = Max (narrowed, least)
"""
_HALVE = """
    bound{n} = Mul (size, two)
    large{n} = Greater (size{m}, bound{n})
    half{n} = Div (size{m}, two)
    halved{n} = Ceil (half{n})
    size{n} = Where (large{n}, halved{n}, size{m})
"""
_RESIZE = """
    whole{n} = Cast <to = 7> ({size})
    shape{n} = Concat <axis = 0> (lead, whole{n})
    {result} = Resize <mode = "linear", coordinate_transformation_mode = "{mode}">
        (step{m}, , , shape{n})
"""


def standalone_graph(detector: Detector, tile: int | None) -> bytes:
    info, spec = detector.info, detector.info.spec
    with tempfile.TemporaryDirectory() as scratch:
        detector.compiled.save(Path(scratch))
        model = onnx.compose.add_prefix(onnx.load(Path(scratch, GRAPH)), "network_")
    graph, wrapper = model.graph, _wrapper(spec.input)
    bounds = limits(
        max(info.score_threshold, spec.output.score_floor),
        spec.output.nms_iou,
        spec.output.max_detections,
        spec.rpn.proposals if isinstance(spec, FasterRcnnSpec) else None,
    )
    before = 1 + next(i for i, node in enumerate(wrapper.node) if node.output == ["network_image"])
    constants = [
        onnx.numpy_helper.from_array(np.asarray(v), f"network_{n}") for n, v in bounds.items()
    ]
    used = {name for node in wrapper.node for name in node.input}  # runtimes warn of the others
    whole = onnx.helper.make_graph(
        [*wrapper.node[:before], *_in_order(graph), *wrapper.node[before:]],
        "boxwright",
        wrapper.input,
        wrapper.output,
        [
            *(value for value in wrapper.initializer if value.name in used),
            *constants,
            *graph.initializer,
        ],
    )
    if tile:
        whole = run_in_tiles(whole, tile, len(info.classes), spec.output.nms_iou)
    model.graph.CopyFrom(whole)
    facts = {"classes": info.classes, "score_threshold": info.score_threshold, "tile": tile}
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in facts.items()})
    content: bytes = model.SerializeToString()
    return content


def _in_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Each node after those that feed it, as ONNX asks. The quantizer leaves them otherwise."""
    waiting = {name: node for node in graph.node for name in node.output if name}
    ordered = []

    def make(names: Iterable[str]) -> None:
        for name in names:
            if (node := waiting.get(name)) is not None:
                for output in node.output:
                    waiting.pop(output, None)
                make(node.input)
                ordered.append(node)

    make(list(waiting))
    return ordered


def _wrapper(spec: InputSpec) -> onnx.GraphProto:
    """`engine.preprocess`, in ONNX's operators."""
    mode = "asymmetric" if spec.resize == "tensorflow" else "half_pixel"
    count = _HALVINGS if spec.resize == "smooth" else 0
    steps = [
        _HALVE.format(n=n, m=n - 1)
        + _RESIZE.format(n=n, m=n - 1, size=f"size{n}", result=f"step{n}", mode=mode)
        for n in range(1, count + 1)
    ]
    steps.append(
        _RESIZE.format(n=count + 1, m=count, size="size", result="network_image", mode=mode)
    )
    whole = "Floor" if spec.resize == "torchvision" else "Round"
    return onnx.parser.parse_graph(
        _WRAPPER.format(
            least=smallest_side(spec),
            first=spec.size[0],
            second=spec.size[1],
            size=_KEEP_ASPECT.format(whole=whole)
            if spec.keep_aspect
            else "size = Identity (limit)",
            resize="".join(steps),
        )
    )
