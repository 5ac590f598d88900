"""A model folder, ready to run on a picture."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxwright.core import boxes as geometry
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Pixels
from boxwright.core.model_folder import (
    GRAPH,
    INFO,
    ModelFiles,
    read_info,
    read_model,
    weights_file,
    write_model,
)
from boxwright.core.specs import InputSpec
from boxwright.engine import cache
from boxwright.engine.preprocess import prepare
from boxwright.engine.runtime import Graph, Source, fill_cache, on_cpu, onnxruntime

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
    """The model that was in `folder` when it was loaded, whatever happens there later."""

    def __init__(
        self, folder: Path, threads: int, device: str = "cpu", cached: bool = False
    ) -> None:
        self.folder, self.info = folder, read_info(folder)
        self._files: ModelFiles | None = None
        self._place = folder.resolve()  # the working folder may change
        if cached and on_cpu(device):
            with suppress(Exception):  # whatever is wrong with the cache, the model can do without
                self._stamps = _stamps(self._place)
                self._graph = Graph(self._from_cache(), threads, device)
                return
        self._files = read_model(folder)
        self.info, weights, graph = self._files
        self._graph = Graph(Source(folder, graph, weights), threads, device)

    def _from_cache(self) -> Source:
        """The files are checked when an entry is made, so a later load need not read them."""
        runtime = onnxruntime.__version__
        entry = cache.entry_for(self._place, self._stamps, self.info.checksums, runtime)
        if not cache.is_whole(entry):
            _, weights, graph = self._read_again()
            fill_cache(entry, Source(self.folder, graph, weights))
        return Source(self.folder, *cache.held(entry), entry)

    def _read_again(self) -> ModelFiles:
        if (self._place / INFO).is_file():
            files = read_model(self._place)
            same = files.info.checksums == self.info.checksums
            if same and (self.info.checksums or _stamps(self._place) == self._stamps):
                return files
        raise BoxwrightError(f"{self.folder}: has changed since it was loaded; load it again")

    def save(self, folder: Path) -> None:
        _, weights, graph = self._files or self._read_again()
        write_model(folder, self.info, weights, graph)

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


def _stamps(folder: Path) -> list[tuple[int, ...]]:
    return [cache.stamp(folder / GRAPH), cache.stamp(weights_file(folder))]
