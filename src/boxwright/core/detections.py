"""What a detector found in one picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
    """The picture's path, where it came from a file."""

    def __len__(self) -> int:
        return len(self.labels)

    def to_dict(self) -> dict[str, Any]:
        """The record that `boxwright detect --json` writes."""
        boxes = self.boxes.astype(np.float64).round(3).tolist()
        scores = self.scores.astype(np.float64).round(6).tolist()
        return {
            "image": self.image,
            "width": self.width,
            "height": self.height,
            "detections": [
                {"box": box, "label": label, "score": score}
                for box, label, score in zip(boxes, self.labels, scores, strict=True)
            ],
        }
