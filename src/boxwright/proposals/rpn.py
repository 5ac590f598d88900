"""A Faster R-CNN's first stage as a proposer."""

from pathlib import Path

from boxwright.core.detections import Detections
from boxwright.core.images import Picture, read_pixels, size_of
from boxwright.engine.model import CompiledModel, limits
from boxwright.proposals.proposer import Proposer, proposals


class RpnProposer(Proposer):
    def __init__(self, folder: Path, threads: int) -> None:
        self._model, self.threads = CompiledModel(folder, threads), threads
        self.folder, self.info = folder, self._model.info

    def propose(self, picture: Picture, name: str | None, top: int, threads: int) -> Detections:
        pixels = read_pixels(picture)
        inputs = limits(score=1, nms_iou=1, max_detections=0, max_proposals=top)
        found = self._model.run(pixels, inputs, threads)
        return proposals(found["proposals"], found["objectness"], size_of(pixels), name)

    def save(self, folder: Path) -> None:
        self._model.save(folder)
