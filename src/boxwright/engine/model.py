"""A model folder, ready to run on one picture or on many."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxwright.core import boxes as geometry
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.images import Picture, Pixels
from boxwright.core.model_folder import read_info
from boxwright.core.parallel import cores, ordered_map
from boxwright.engine.preprocess import prepare
from boxwright.engine.runtime import Graph

Arrays = Mapping[str, NDArray[Any]]
OnError = Callable[[PictureError], object] | None

_MAX_WORKERS = 4  # each holds one picture's activations
_FEW = 8  # fewer pictures than this do not repay compiling the graph a second time


class CompiledModel:
    def __init__(self, folder: Path, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise BoxwrightError(f"threads must be at least 1, not {threads}")
        self.folder, self.info = folder, read_info(folder)
        self._threads = threads or cores()
        self._workers = min(self._threads, _MAX_WORKERS)
        self.graph = Graph(folder, self._threads)

    def limits(
        self, score: float, nms_iou: float, max_detections: int, max_proposals: int | None
    ) -> Arrays:
        limits: dict[str, NDArray[Any]] = {
            "score_floor": np.array([score], np.float32),
            "nms_iou": np.array([nms_iou], np.float32),
            "max_detections": np.array([max_detections], np.int64),
        }
        if max_proposals is not None:
            limits["max_proposals"] = np.array([max_proposals], np.int64)
        return limits

    def run(self, graph: Graph, pixels: Pixels, inputs: Arrays) -> Arrays:
        """The graph's outputs by name. Boxes go in and come out in the picture's own pixels."""
        height, width = pixels.shape[:2]
        image = prepare(pixels, self.info.spec.input)
        across, down = width / image.shape[3], height / image.shape[2]
        inputs = {**inputs, "image": image}
        if "proposals" in inputs:
            inputs["proposals"] = geometry.scale(inputs["proposals"], 1 / across, 1 / down)
        outputs = graph.run(inputs)
        for name in outputs.keys() & {"boxes", "proposals"}:
            outputs[name] = geometry.clip(
                geometry.scale(outputs[name], across, down), width, height
            )
        return outputs

    def stream(
        self,
        work: Callable[[Graph, Picture], Detections],
        pictures: Iterable[Picture],
        on_error: OnError,
    ) -> Iterator[Detections]:
        """`work` on each picture, in order, with some decoding while others are in the network."""
        # A video reader may fill one array again and again.
        rest = (p.copy() if isinstance(p, np.ndarray) else p for p in pictures)
        first = list(islice(rest, _FEW))
        many = len(first) == _FEW and self._workers > 1
        graph = self._shared_graph if many else self.graph
        workers = self._workers if many else 0
        yield from each_picture(lambda p: work(graph, p), chain(first, rest), workers, on_error)

    @cached_property
    def _shared_graph(self) -> Graph:
        """Several pictures at once, each on a share of the cores, beats one at a time on all."""
        return Graph(self.folder, self._threads // self._workers)


def each_picture(
    work: Callable[[Picture], Detections],
    pictures: Iterable[Picture],
    workers: int,
    on_error: OnError,
) -> Iterator[Detections]:
    """An unreadable picture raises in its turn, or is passed to `on_error` and skipped."""

    def attempt(picture: Picture) -> Detections | PictureError:
        try:
            return work(picture)
        except PictureError as error:
            return error

    for result in ordered_map(attempt, pictures, workers):
        if isinstance(result, Detections):
            yield result
        elif on_error is None:
            raise result
        else:
            on_error(result)
