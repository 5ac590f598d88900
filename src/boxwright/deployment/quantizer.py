"""Turning a graph's heavy layers to INT8, with a measure of how much each would suffer."""

import copy
import logging
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from boxwright.core.model_folder import GRAPH
from boxwright.engine.runtime import onnxruntime  # with its telemetry off

_HEAVY = ("Conv", "Gemm")
_BETWEEN = ("Relu", "Clip", "Add", "MaxPool")  # so that maps stay in INT8 between heavy layers
_SAMPLED = 20_000  # values of each map, in each picture


class Quantizer:
    def __init__(self, folder: Path, feeds: Iterable[Mapping[str, NDArray[Any]]]) -> None:
        """`feeds` are the graph's inputs for the pictures to calibrate on."""
        self._model = _folded(folder)
        graph = self._model.graph
        self._weights = {tensor.name for tensor in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._readers = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._readers[name].append(node)
        heavy = [n for n in graph.node if n.op_type in _HEAVY and n.input[1] in self._weights]
        # The last layers are light, and their outputs are scores and coordinates.
        self._heavy = [node for node in heavy if self._feeds_heavy_layer(node)]
        self.layers = len(heavy)
        self._ranges, noise = self._calibrate(self._chosen(()), feeds)
        self.by_sensitivity = [
            node.name
            for node in sorted(
                self._heavy, key=lambda n: -noise[n.input[0]] - noise[self._activated(n)]
            )
        ]
        """The layers that can be quantized, with the one whose maps suffer most first."""

    def graph(self, kept_in_float: Collection[str] = ()) -> bytes:
        from onnxruntime.quantization import CalibrationMethod, QuantType
        from onnxruntime.quantization.calibrate import TensorsData
        from onnxruntime.quantization.qdq_quantizer import QDQQuantizer

        logging.disable(logging.WARNING)  # it reports each tensor that it passes over
        try:
            quantizer = QDQQuantizer(
                copy.deepcopy(self._model),
                per_channel=True,
                reduce_range=True,  # 7-bit weights: without VNNI, 8 would overflow the sums
                weight_qType=QuantType.QInt8,
                activation_qType=QuantType.QUInt8,
                tensors_range=TensorsData(CalibrationMethod.MinMax, dict(self._ranges)),
                nodes_to_quantize=[node.name for node in self._chosen(kept_in_float)],
                nodes_to_exclude=[],
                op_types_to_quantize=[*_HEAVY, *_BETWEEN],
                extra_options={},
            )
            content: bytes = quantizer.quantize_model().SerializeToString()
        finally:
            logging.disable(logging.NOTSET)
        return content

    def _chosen(self, kept_in_float: Collection[str]) -> list[onnx.NodeProto]:
        heavy = {node.name for node in self._heavy} - set(kept_in_float)
        chosen, quantized = [], set[str]()
        for node in self._model.graph.node:
            maps = node.input if node.op_type == "Add" else node.input[:1]
            if node.name in heavy or (node.op_type in _BETWEEN and quantized.issuperset(maps)):
                chosen.append(node)
                quantized.update(node.output)
        return chosen

    def _feeds_heavy_layer(self, node: onnx.NodeProto, depth: int = 8) -> bool:
        readers = [reader for reader in self._readers[node.output[0]] if reader.op_type != "Shape"]
        return depth > 0 and any(
            reader.op_type in (*_HEAVY, "RoiAlign") or self._feeds_heavy_layer(reader, depth - 1)
            for reader in readers
        )

    def _activated(self, node: onnx.NodeProto) -> str:
        readers = self._readers[node.output[0]]
        fused = len(readers) == 1 and readers[0].op_type in ("Relu", "Clip")
        return str((readers[0] if fused else node).output[0])

    def _calibrate(
        self, nodes: list[onnx.NodeProto], feeds: Iterable[Mapping[str, NDArray[Any]]]
    ) -> tuple[dict[str, tuple[NDArray[np.float32], ...]], dict[str, float]]:
        """Each map's range, and the share of its power that 8 bits would turn to noise."""
        names = sorted({name for node in nodes for name in (node.input[0], node.output[0])})
        probe = copy.deepcopy(self._model)
        probe.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(
            probe.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        lows, highs, powers = (defaultdict[str, list[float]](list) for _ in range(3))
        for feed in feeds:
            for name, values in zip(names, session.run(names, feed), strict=True):
                flat = values.ravel()
                lows[name].append(flat.min(initial=0))
                highs[name].append(flat.max(initial=0))
                powers[name].append(np.square(flat[:: len(flat) // _SAMPLED | 1]).mean())
        # A typical picture's extremes, since one outlier would coarsen the steps for all.
        spans = {n: (np.percentile(lows[n], 25), np.percentile(highs[n], 75)) for n in names}
        for node in nodes:  # before an activation, only what passes it needs a place
            spans[node.output[0]] = spans[self._activated(node)]
        noise = {
            name: float(((high - low) / 255) ** 2 / 12 / (np.mean(powers[name]) + 1e-20))
            for name, (low, high) in spans.items()
        }
        return {
            n: tuple(np.array(end, np.float32) for end in span) for n, span in spans.items()
        }, noise


def _folded(folder: Path) -> onnx.ModelProto:
    """The graph with its weights inside it, and batch norms and constants folded away."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(scratch, GRAPH))
        whole = onnx.load(folder / GRAPH).SerializeToString()
        onnxruntime.InferenceSession(whole, options, ["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}{number}"
    return model
