"""A Faster R-CNN's first stage as a proposer."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Picture, name_of, read_pixels
from boxwright.core.model_folder import read_info
from boxwright.core.specs import FasterRcnnSpec
from boxwright.engine.model import CompiledModel, OnError
from boxwright.engine.runtime import Graph
from boxwright.proposals.proposer import DEFAULT_TOP, LABEL, Proposer, checked_top


class RpnProposer(Proposer):
    def __init__(self, folder: Path, threads: int | None = None) -> None:
        if not isinstance(read_info(folder).spec, FasterRcnnSpec):
            raise BoxwrightError(f"{folder}: has no region proposal network; use a Faster R-CNN")
        self._model = CompiledModel(folder, threads)

    def propose(self, picture: Picture, name: str | None, top: int) -> Detections:
        return self._run(self._model.graph, picture, name, top)

    def stream(
        self, pictures: Iterable[Picture], *, top: int = DEFAULT_TOP, on_error: OnError = None
    ) -> Iterator[Detections]:
        checked_top(top)
        return self._model.stream(lambda g, p: self._run(g, p, name_of(p), top), pictures, on_error)

    def _run(self, graph: Graph, picture: Picture, name: str | None, top: int) -> Detections:
        pixels = read_pixels(picture)
        limits = self._model.limits(score=1, nms_iou=1, max_detections=0, max_proposals=top)
        found = self._model.run(graph, pixels, limits)
        boxes, scores = found["proposals"], found["objectness"]
        height, width = pixels.shape[:2]
        return Detections(boxes, scores, [LABEL] * len(boxes), width, height, name)
