"""A proposer's boxes kept on disk, so that training computes them once and holds none."""

import hashlib
import io
import os
from pathlib import Path

import numpy as np

from boxwright.core.detections import Detections
from boxwright.core.files import write_bytes
from boxwright.core.images import Picture
from boxwright.proposals.proposer import Proposer, proposals

_STEPS = np.iinfo(np.uint16).max  # corners are stored in 16 bits, as shares of the picture


class StoredProposer(Proposer):
    def __init__(self, inner: Proposer, folder: Path) -> None:
        self._inner, self._folder, self.threads = inner, folder, inner.threads

    def propose(self, picture: Picture, name: str | None, top: int, threads: int) -> Detections:
        if name is None:
            return self._inner.propose(picture, name, top, threads)
        path = self._folder / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}-{top}.npz"
        if not path.exists():
            found = self._inner.propose(picture, name, top, threads)
            size, content = np.array([found.width, found.height]), io.BytesIO()
            corners = np.rint(found.boxes / np.tile(size, 2) * _STEPS).astype(np.uint16)
            np.savez(content, size=size, corners=corners, scores=found.scores)
            write_bytes(path, content.getvalue())
        with np.load(path) as stored:
            width, height = stored["size"].tolist()
            boxes = stored["corners"] * (np.array([width, height] * 2) / _STEPS)
            return proposals(boxes, stored["scores"], (width, height), name)

    def save(self, folder: Path) -> None:
        self._inner.save(folder)
