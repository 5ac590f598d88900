"""The `Detector`: pictures in, boxes out, on the compiled runtime."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Picture, name_of, read_pixels
from boxwright.core.specs import FasterRcnnSpec, FastRcnnSpec
from boxwright.engine.model import CompiledModel, OnError
from boxwright.engine.runtime import Graph
from boxwright.proposals import Proposer


class Detector:
    """A trained model, ready to run. Get one from `boxwright.load` or `boxwright.train`."""

    def __init__(
        self, folder: Path, threads: int | None = None, proposer: Proposer | None = None
    ) -> None:
        self._model = CompiledModel(folder, threads)
        self.folder, self.info, self._proposer = folder, self._model.info, proposer
        if isinstance(self.info.spec, FastRcnnSpec) and proposer is None:
            raise BoxwrightError(f"{folder}: is a Fast R-CNN, so it needs --proposals")
        if proposer is not None and not isinstance(self.info.spec, FastRcnnSpec):
            raise BoxwrightError(f"{folder}: only a Fast R-CNN takes --proposals")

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
        max_proposals: int | None = None,
    ) -> Detections:
        """Detect in a path, encoded bytes, a PIL image or an RGB array.

        `score` defaults to the threshold chosen in training; 0 keeps all that the model reports.
        Fewer proposals make a two-stage model faster and less accurate.
        """
        return self._work(score, nms_iou, max_detections, max_proposals)(self._model.graph, picture)

    def stream(
        self,
        pictures: Iterable[Picture],
        *,
        score: float | None = None,
        nms_iou: float | None = None,
        max_detections: int | None = None,
        max_proposals: int | None = None,
        on_error: OnError = None,
    ) -> Iterator[Detections]:
        """Detect in many pictures, in order, decoding some while others are in the network.

        An unreadable picture raises in its turn, or is passed to `on_error` and skipped.
        """
        if isinstance(pictures, str | bytes | Path):
            raise BoxwrightError("stream takes several pictures; call the detector for one")
        work = self._work(score, nms_iou, max_detections, max_proposals)
        return self._model.stream(work, pictures, on_error)

    def _work(
        self,
        score: float | None,
        nms_iou: float | None,
        max_detections: int | None,
        max_proposals: int | None,
    ) -> Callable[[Graph, Picture], Detections]:
        """Check the settings, and return what detects with them."""
        spec = self.info.spec
        for name, share in (("score", score), ("nms_iou", nms_iou)):
            if share is not None and not 0 <= share <= 1:
                raise BoxwrightError(f"{name} must be from 0 to 1, not {share}")
        for name, count in (("max_detections", max_detections), ("max_proposals", max_proposals)):
            if count is not None and not 1 <= count <= 1_000_000:
                raise BoxwrightError(f"{name} must be from 1 to 1000000, not {count}")
        if max_proposals and not isinstance(spec, FasterRcnnSpec | FastRcnnSpec):
            raise BoxwrightError(f"{self.folder}: has one stage, so max_proposals does not apply")
        limits = self._model.limits(
            max(self.info.score_threshold if score is None else score, spec.output.score_floor),
            spec.output.nms_iou if nms_iou is None else nms_iou,
            max_detections or spec.output.max_detections,
            max_proposals or spec.rpn.proposals if isinstance(spec, FasterRcnnSpec) else None,
        )

        def detect(graph: Graph, picture: Picture) -> Detections:
            pixels, name, inputs = read_pixels(picture), name_of(picture), dict(limits)
            if self._proposer and isinstance(spec, FastRcnnSpec):
                top = max_proposals or spec.proposals
                inputs["proposals"] = self._proposer.propose(pixels, name, top).boxes
            found = self._model.run(graph, pixels, inputs)
            labels = [self.classes[index] for index in found["classes"].tolist()]
            height, width = pixels.shape[:2]
            return Detections(found["boxes"], found["scores"], labels, width, height, name)

        return detect
