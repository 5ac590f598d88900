"""A model folder, ready to run on a picture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxwright.core import boxes as geometry
from boxwright.core.images import Pixels
from boxwright.core.model_folder import read_info
from boxwright.core.specs import InputSpec
from boxwright.engine.preprocess import prepare
from boxwright.engine.runtime import Graph

Arrays = Mapping[str, NDArray[Any]]


def limits(score: float, nms_iou: float, max_detections: int, max_proposals: int | None) -> Arrays:
    """The graph's inputs that bound what it reports."""
    inputs: dict[str, NDArray[Any]] = {
        "score_floor": np.array([score], np.float32),
        "nms_iou": np.array([nms_iou], np.float32),
        "max_detections": np.array([max_detections], np.int64),
    }
    if max_proposals is not None:
        inputs["max_proposals"] = np.array([max_proposals], np.int64)
    return inputs


def graph_inputs(pixels: Pixels, others: Arrays, spec: InputSpec) -> Arrays:
    inputs = {**others, "image": prepare(pixels, spec)}
    if "proposals" in inputs:
        down, across = np.divide(inputs["image"].shape[2:], pixels.shape[:2])
        inputs["proposals"] = geometry.scale(inputs["proposals"], across, down)
    return inputs


class CompiledModel:
    def __init__(
        self, folder: Path, threads: int, device: str = "cpu", cached: bool = False
    ) -> None:
        self.folder, self.info = folder, read_info(folder)
        self._graph = Graph(folder, threads, device, cached)

    def run(self, pixels: Pixels, inputs: Arrays, threads: int) -> Arrays:
        """The graph's outputs by name. Boxes go in and come out in the picture's own pixels."""
        height, width = pixels.shape[:2]
        inputs = graph_inputs(pixels, inputs, self.info.spec.input)
        across, down = width / inputs["image"].shape[3], height / inputs["image"].shape[2]
        outputs = self._graph.run(inputs, threads)
        for name in outputs.keys() & {"boxes", "proposals"}:
            outputs[name] = geometry.clip(
                geometry.scale(outputs[name], across, down), width, height
            )
        return outputs
