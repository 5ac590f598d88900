"""What `data check` says of a data set."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from boxwright.core.boxes import area
from boxwright.data.checks import check_pictures, without_leaks
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Problem

_PERCENTILES = {"smallest": 0, "5%": 5, "median": 50, "95%": 95, "largest": 100}


@dataclass(frozen=True)
class Summary:
    """Counts are of what is usable, after repairs."""

    format: str
    pictures: int
    boxes: int
    negatives: int
    """Pictures without objects."""
    splits: dict[str, dict[str, int]]
    """Pictures and boxes in each split; "none" is for pictures in no split."""
    classes: dict[str, dict[str, int]]
    """Each class's boxes in each split."""
    box_sides: dict[str, float]
    """Percentiles of the square root of a box's area, in pixels."""
    problems: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))


def summarise(data: Dataset) -> tuple[Summary, Dataset]:
    """Runs every check. Also returns the usable pictures."""
    data = without_leaks(check_pictures(data, decode=True))
    counts, pictures = {}, {}
    for split in (*data.splits, None):
        if own := [sample.classes for sample in data if sample.split == split]:
            counts[split or "none"] = np.bincount(np.concatenate(own), minlength=len(data.classes))
            pictures[split or "none"] = len(own)
    sides = np.sqrt(area(np.concatenate([np.zeros((0, 4)), *(sample.boxes for sample in data)])))
    summary = Summary(
        format=data.format,
        pictures=len(data),
        boxes=len(sides),
        negatives=sum(len(sample.boxes) == 0 for sample in data),
        splits={s: {"pictures": pictures[s], "boxes": int(counts[s].sum())} for s in counts},
        classes={
            name: {split: int(counts[split][label]) for split in counts}
            for label, name in enumerate(data.classes)
        },
        box_sides={
            name: round(float(np.percentile(sides, share)), 1)
            for name, share in _PERCENTILES.items()
            if len(sides)
        },
        problems=list(dict.fromkeys(data.problems)),
    )
    return summary, data
