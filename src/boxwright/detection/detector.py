"""The `Detector`: pictures in, boxes out, on the compiled runtime."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict, Unpack

from boxwright.core import boxes as geometry
from boxwright.core.detections import Detections
from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Picture, Pixels, name_of, read_pixels, read_reduced, size_of
from boxwright.core.parallel import thread_count
from boxwright.core.specs import DeepBoxSpec, FasterRcnnSpec, FastRcnnSpec
from boxwright.detection.tiling import Found, check_tile, detect_in_tiles
from boxwright.engine.model import Arrays, CompiledModel, limits
from boxwright.engine.streaming import OnError, Work, stream
from boxwright.proposals import Proposer, remembered_proposer

MOST_DETECTIONS = 1_000_000


class Settings(TypedDict, total=False):
    """None, like leaving one out, means the model's own."""

    score: float | None
    """The lowest score reported. 0 keeps all."""
    nms_iou: float | None
    max_detections: int | None
    """In a picture. The model's own applies to each tile."""
    max_proposals: int | None
    """For two stages: fewer is faster and less accurate."""
    tile: int | None
    """The side of the tiles that a large picture is searched in; 0 for none."""


class Detector:
    """A trained model, ready to run. Get one from `boxwright.load` or `boxwright.train`."""

    def __init__(
        self,
        folder: Path,
        threads: int | None = None,
        proposer: Proposer | None = None,
        device: str = "auto",
        cached: bool = False,
    ) -> None:
        self.threads = thread_count(threads)
        self.compiled = CompiledModel(folder, self.threads, device, cached)
        self.folder, self.info = folder, self.compiled.info
        if isinstance(self.info.spec, DeepBoxSpec):
            raise BoxwrightError(f"{folder}: is a DeepBox, which proposes boxes: use propose")
        if isinstance(self.info.spec, FastRcnnSpec):
            proposer = proposer or remembered_proposer(folder, self.threads)
            if proposer is None:
                raise BoxwrightError(f"{folder}: was trained on a file's boxes; pass --proposals")
        elif proposer is not None:
            raise BoxwrightError(f"{folder}: only a Fast R-CNN takes --proposals")
        self.proposer = proposer

    @property
    def classes(self) -> tuple[str, ...]:
        return self.info.classes

    def __repr__(self) -> str:
        return f"<Detector {self.folder}, {len(self.classes)} classes>"

    def __call__(self, picture: Picture, **settings: Unpack[Settings]) -> Detections:
        """Detect in a path, encoded bytes, a PIL image or an RGB array."""
        return self.worker(**settings)(picture, self.threads)

    def stream(
        self, pictures: Iterable[Picture], *, on_error: OnError = None, **settings: Unpack[Settings]
    ) -> Iterator[Detections]:
        """Detect in many pictures, in order, decoding some while others are in the network.

        An unreadable picture raises in its turn, or is passed to `on_error` and skipped.
        """
        return stream(self.worker(**settings), pictures, self.threads, on_error)

    def worker(self, **settings: Unpack[Settings]) -> Work:
        """A function of a picture and a thread count, for callers with threads of their own."""
        _check(settings)
        spec = self.info.spec
        score, nms_iou, tile = settings.get("score"), settings.get("nms_iou"), settings.get("tile")
        nms_iou = spec.output.nms_iou if nms_iou is None else nms_iou
        tile, top = self.info.tile if tile is None else tile, settings.get("max_proposals")
        if top and not isinstance(spec, FasterRcnnSpec | FastRcnnSpec):
            raise BoxwrightError(f"{self.folder}: has one stage, so max_proposals does not apply")
        most = int(settings.get("max_detections") or 0) or None
        bounds = limits(
            max(self.info.score_threshold if score is None else score, spec.output.score_floor),
            nms_iou,
            most or spec.output.max_detections,
            top or spec.rpn.proposals if isinstance(spec, FasterRcnnSpec) else None,
        )
        # Some of a tile's best boxes are its neighbours' to report, so it needs more than `most`.
        tile_bounds = {
            **bounds,
            "max_detections": bounds["max_detections"].clip(spec.output.max_detections),
        }
        # Imported models repeat their framework's resize, which reads every pixel.
        exact = tile or self.proposer or spec.input.resize != "smooth"

        def run(pixels: Pixels, name: str | None, bounds: Arrays, threads: int) -> Found:
            inputs = dict(bounds)
            if self.proposer and isinstance(spec, FastRcnnSpec):
                count = top or spec.proposals
                inputs["proposals"] = self.proposer.propose(pixels, name, count, threads).boxes
            found = self.compiled.run(pixels, inputs, threads)
            return found["boxes"], found["scores"], found["classes"]

        def detect(picture: Picture, threads: int) -> Detections:
            name = name_of(picture)
            if exact:
                size = size_of(pixels := read_pixels(picture))
            else:
                pixels, size = read_reduced(picture, max(spec.input.size))
            if tile and max(size) > tile:
                found = detect_in_tiles(
                    lambda part: run(part, None, tile_bounds, 1), pixels, tile, nms_iou, threads
                )
                boxes, scores, classes = found[0][:most], found[1][:most], found[2][:most]
            else:
                boxes, scores, classes = run(pixels, name, bounds, threads)
                zoom = size[0] / pixels.shape[1], size[1] / pixels.shape[0]
                boxes = geometry.clip(geometry.scale(boxes, *zoom), *size)
            labels = [self.classes[index] for index in classes.tolist()]
            return Detections(
                boxes.astype("float32"),
                scores,
                labels,
                *size,
                name,
                source=picture,
                classes=self.classes,
            )

        return detect


def _check(settings: Settings) -> None:
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    for name in ("score", "nms_iou"):
        share: Any = settings.get(name)
        if share is not None and not 0 <= share <= 1:
            raise BoxwrightError(f"{name} must be from 0 to 1, not {share}")
    for name in ("max_detections", "max_proposals"):
        count: Any = settings.get(name)
        if count is not None and not 1 <= count <= MOST_DETECTIONS:
            raise BoxwrightError(f"{name} must be from 1 to {MOST_DETECTIONS}, not {count}")
    check_tile(settings.get("tile"))
