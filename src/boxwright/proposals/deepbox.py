"""DeepBox as a proposer: another proposer's boxes, ranked by a network."""

from pathlib import Path

import numpy as np

from boxwright.core.detections import Detections
from boxwright.core.images import Picture, read_pixels, size_of
from boxwright.core.model_folder import INNER
from boxwright.core.specs import DeepBoxSpec
from boxwright.engine.model import CompiledModel
from boxwright.proposals.proposer import Proposer, proposals

_WARPED_PIXELS = 1 << 20  # in one pass of the network, to bound its memory


class Reranker(Proposer):
    def __init__(self, folder: Path, inner: Proposer, threads: int) -> None:
        self._model, self._inner, self.threads = CompiledModel(folder, threads), inner, threads
        self.folder, self.info = folder, self._model.info
        assert isinstance(self.info.spec, DeepBoxSpec)
        self._spec = self.info.spec

    def propose(self, picture: Picture, name: str | None, top: int, threads: int) -> Detections:
        spec, pixels = self._spec, read_pixels(picture)
        boxes = self._inner.propose(pixels, name, max(top, spec.proposals), threads).boxes
        step = max(1, _WARPED_PIXELS // spec.warp**2 if spec.warp else len(boxes))
        parts = [
            self._model.run(pixels, {"proposals": boxes[start : start + step]}, threads)
            for start in range(0, len(boxes), step)
        ]
        scores = np.concatenate([np.zeros(0), *(part["objectness"] for part in parts)])
        order = np.argsort(-scores, kind="stable")[:top]
        return proposals(boxes[order], scores[order], size_of(pixels), name)

    def save(self, folder: Path) -> None:
        self._inner.save(folder / INNER)
        self._model.save(folder)
