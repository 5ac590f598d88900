"""The `Detector`: pictures in, boxes out, on the compiled runtime."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from boxwright.core import boxes as geometry
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError, PictureError
from boxwright.core.files import StrPath
from boxwright.core.images import Picture, name_of, read_pixels
from boxwright.core.model_folder import find_model, read_info
from boxwright.core.parallel import cores, ordered_map
from boxwright.engine.preprocess import prepare
from boxwright.engine.runtime import Graph

_MAX_WORKERS = 4  # each holds one picture's activations
_FEW = 8  # fewer pictures than this do not repay compiling the graph a second time


class Detector:
    """A trained model, ready to run. Get one from `boxwright.load` or `boxwright.train`."""

    def __init__(self, folder: Path, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise BoxwrightError(f"threads must be at least 1, not {threads}")
        self.folder = folder
        self.info = read_info(folder)
        self._threads = threads or cores()
        self._workers = min(self._threads, _MAX_WORKERS)
        self._graph = Graph(folder, self._threads)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.info.classes

    def __repr__(self) -> str:
        return f"<Detector {self.folder}, {len(self.classes)} classes>"

    def __call__(
        self,
        picture: Picture,
        *,
        score: float | None = None,
        nms_iou: float | None = None,
        max_detections: int | None = None,
    ) -> Detections:
        """Detect in a path, encoded bytes, a PIL image or an RGB array.

        `score` defaults to the threshold chosen in training; 0 keeps all that the model reports.
        """
        return self._detect(self._graph, picture, self._limits(score, nms_iou, max_detections))

    def stream(
        self,
        pictures: Iterable[Picture],
        *,
        score: float | None = None,
        nms_iou: float | None = None,
        max_detections: int | None = None,
        on_error: Callable[[PictureError], object] | None = None,
    ) -> Iterator[Detections]:
        """Detect in many pictures, in order, decoding some while others are in the network.

        An unreadable picture raises in its turn, or is passed to `on_error` and skipped.
        """
        if isinstance(pictures, str | bytes | Path):
            raise BoxwrightError("stream takes several pictures; call the detector for one")
        return self._stream(pictures, self._limits(score, nms_iou, max_detections), on_error)

    def _stream(
        self,
        pictures: Iterable[Picture],
        limits: dict[str, np.ndarray],
        on_error: Callable[[PictureError], object] | None,
    ) -> Iterator[Detections]:
        # A video reader may fill one array again and again.
        rest = (p.copy() if isinstance(p, np.ndarray) else p for p in pictures)
        first = list(islice(rest, _FEW))
        many = len(first) == _FEW and self._workers > 1
        graph = self._shared_graph if many else self._graph

        def attempt(picture: Picture) -> Detections | PictureError:
            try:
                return self._detect(graph, picture, limits)
            except PictureError as error:
                return error

        for result in ordered_map(attempt, chain(first, rest), self._workers if many else 0):
            if isinstance(result, Detections):
                yield result
            elif on_error is None:
                raise result
            else:
                on_error(result)

    @cached_property
    def _shared_graph(self) -> Graph:
        """Several pictures at once, each on a share of the cores, beats one at a time on all."""
        return Graph(self.folder, self._threads // self._workers)

    def _limits(
        self, score: float | None, nms_iou: float | None, max_detections: int | None
    ) -> dict[str, np.ndarray]:
        output = self.info.spec.output
        score = self.info.score_threshold if score is None else score
        nms_iou = output.nms_iou if nms_iou is None else nms_iou
        max_detections = output.max_detections if max_detections is None else max_detections
        for name, value in (("score", score), ("nms_iou", nms_iou)):
            if not 0 <= value <= 1:
                raise BoxwrightError(f"{name} must be from 0 to 1, not {value}")
        if max_detections < 1:
            raise BoxwrightError(f"max_detections must be at least 1, not {max_detections}")
        return {
            "score_floor": np.array([max(score, output.score_floor)], np.float32),
            "nms_iou": np.array([nms_iou], np.float32),
            "max_detections": np.array([max_detections], np.int64),
        }

    def _detect(self, graph: Graph, picture: Picture, limits: dict[str, np.ndarray]) -> Detections:
        pixels = read_pixels(picture)
        height, width = pixels.shape[:2]
        image = prepare(pixels, self.info.spec.input)
        boxes, scores, classes = graph.run({"image": image, **limits})
        boxes = geometry.scale(boxes, width / image.shape[3], height / image.shape[2])
        return Detections(
            boxes=geometry.clip(boxes, width, height).astype(np.float32, copy=False),
            scores=scores,
            labels=[self.classes[index] for index in classes.tolist()],
            width=width,
            height=height,
            image=name_of(picture),
        )


def load(model: StrPath | None = None, *, threads: int | None = None) -> Detector:
    """Open a model folder or a named model; the embedded one by default."""
    return Detector(find_model(model), threads)
