"""What a detector found in one picture."""

import io
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from boxwright.core.boxes import scale
from boxwright.core.classes import match_classes
from boxwright.core.errors import BoxwrightError, some
from boxwright.core.images import Picture, read_pixels, read_reduced

_NOTEBOOK_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes in pixels of the original picture, best first."""

    boxes: NDArray[np.float32]
    """N×4: x1, y1, x2, y2."""
    scores: NDArray[np.float32]
    labels: list[str]
    width: int
    height: int
    image: str | None = None
    """The path of the picture or video, where it came from a file."""
    frame: int | None = None
    """In a video: the frame's number from 0, and its `time` in seconds."""
    time: float | None = None
    source: Picture | None = field(default=None, repr=False)
    """What the detector was given, kept for drawing."""
    classes: tuple[str, ...] = field(default=(), repr=False)
    """All that the model knows."""

    def __len__(self) -> int:
        return len(self.labels)

    def filter(
        self, classes: str | Collection[str] | None = None, score: float = 0
    ) -> "Detections":
        """Those of these classes, with at least this score."""
        wanted = set(self.labels)
        if classes is not None:
            names = [classes] if isinstance(classes, str) else list(classes)
            known = self.classes or self.labels
            matched = match_classes(map(str, names), known)
            if self.classes and (unknown := [name for name in names if str(name) not in matched]):
                raise BoxwrightError(
                    f"the model has no class {unknown[0]!r}; choose from {some(known, 100)}"
                )
            wanted = {known[index] for index in matched.values()}
        rows = [
            i for i, label in enumerate(self.labels) if label in wanted and self.scores[i] >= score
        ]
        labels = [self.labels[row] for row in rows]
        return replace(self, boxes=self.boxes[rows], scores=self.scores[rows], labels=labels)

    def to_dict(self) -> dict[str, Any]:
        """The record that `boxwright detect --json` writes."""
        boxes = self.boxes.astype(np.float64).round(3).tolist()
        scores = self.scores.astype(np.float64).round(6).tolist()
        return {
            "image": self.image,
            **({} if self.frame is None else {"frame": self.frame, "time": self.time}),
            "width": self.width,
            "height": self.height,
            "detections": [
                {"box": box, "label": label, "score": score}
                for box, label, score in zip(boxes, self.labels, scores, strict=True)
            ],
        }

    def draw(self, longest: int | None = None) -> Image.Image:
        """The picture with these boxes, reduced to `longest` pixels if that is given."""
        from boxwright.core.drawing import draw_boxes

        if self.source is None:
            raise BoxwrightError("these detections have no picture to draw on")
        if longest is None or longest >= max(self.width, self.height):
            return draw_boxes(read_pixels(self.source), self.boxes, self.labels, self.scores)
        image = Image.fromarray(read_reduced(self.source, longest // 2)[0])
        image.thumbnail((longest, longest))
        boxes = scale(self.boxes, image.width / self.width, image.height / self.height)
        return draw_boxes(np.asarray(image), boxes, self.labels, self.scores)

    def _repr_png_(self) -> bytes | None:
        if self.source is None:
            return None
        buffer = io.BytesIO()
        self.draw(_NOTEBOOK_SIDE).save(buffer, "PNG", compress_level=1)
        return buffer.getvalue()
