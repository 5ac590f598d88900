"""Edge Boxes (Zitnick and Dollár, 2014): a box is promising if it wholly encloses contours."""

from pathlib import Path

import cv2
import msgspec
import numpy as np

from boxwright.core import boxes as geometry
from boxwright.core.detections import Detections
from boxwright.core.files import write_bytes
from boxwright.core.images import Picture, Pixels, read_pixels, size_of
from boxwright.core.integrity import has_hole
from boxwright.core.model_folder import EDGE_BOXES_SETTINGS, EMBEDDED_MODELS, GRAPH, damaged
from boxwright.core.specs import EdgeBoxesSpec
from boxwright.engine.preprocess import as_input, resize
from boxwright.engine.runtime import Graph, Source
from boxwright.proposals.edge_boxes.search import search
from boxwright.proposals.edge_boxes.thinning import thin
from boxwright.proposals.proposer import Proposer, proposals

EDGES = EMBEDDED_MODELS / "edges"

_NEARBY = np.ones((9, 9), np.uint8)
_SMALLEST = 8  # a narrower picture has no room for a box


class EdgeBoxes(Proposer):
    """`folder` holds the edge detector."""

    def __init__(self, spec: EdgeBoxesSpec, threads: int, folder: Path = EDGES) -> None:
        self.spec, self.threads, self._graph = spec, threads, (folder / GRAPH).read_bytes()
        if has_hole(self._graph):
            raise damaged(folder, f"part of {GRAPH} is zeros")
        self._edges = Graph(Source(folder, self._graph), threads)

    def edges(self, pixels: Pixels, threads: int) -> tuple[geometry.Floats, geometry.Floats]:
        """Thinned edge strengths from 0 to 1, and the angles of their normals."""
        soft = self._edges.run({"image": as_input(pixels)}, threads)["edges"]
        # The network's padding looks like a faint edge, even where nothing changes nearby.
        spread = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, _NEARBY)
        soft *= cv2.cvtColor(spread, cv2.COLOR_RGB2GRAY) > 0
        return thin(soft, self.spec.edge_min_magnitude)

    def propose(self, picture: Picture, name: str | None, top: int, threads: int) -> Detections:
        pixels = read_pixels(picture)
        width, height = size = size_of(pixels)
        shrink = min(1, self.spec.max_side / max(size))
        rows, columns = round(height * shrink), round(width * shrink)
        if min(rows, columns) < _SMALLEST:
            return proposals(np.zeros((0, 4)), np.zeros(0), size, name)
        edges, angles = self.edges(resize(pixels, rows, columns), threads)
        boxes, scores = search(edges, angles, self.spec, top, threads)
        return proposals(geometry.scale(boxes, width / columns, height / rows), scores, size, name)

    def save(self, folder: Path) -> None:
        write_bytes(folder / GRAPH, self._graph)
        write_bytes(
            folder / EDGE_BOXES_SETTINGS, msgspec.json.format(msgspec.json.encode(self.spec))
        )
