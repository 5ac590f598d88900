"""A page of labelled pictures, to see at a glance whether the labels were read aright."""

from pathlib import Path

import numpy as np

from boxwright.core.outputs import SHEET
from boxwright.data.dataset import Dataset
from boxwright.data.summary import Summary
from boxwright.evaluation.report.page import thumbnail, write_page

_PICTURES = 48
_MOST_BOXES = 300


def write_contact_sheet(data: Dataset, summary: Summary, path: Path) -> None:
    """One picture of each class comes first, and then a seeded draw."""
    order = np.random.default_rng(0).permutation(len(data)).tolist()
    examples = {int(label): index for index in order[::-1] for label in data[index].classes}
    chosen = list(dict.fromkeys([*(examples[label] for label in sorted(examples)), *order]))
    pictures = [
        {
            "sample": sample,
            "url": thumbnail(sample),
            "note": sample.split or "",
            "boxes": [
                (box, "label", data.classes[label])
                for box, label in zip(sample.boxes.tolist(), sample.classes, strict=True)
            ][:_MOST_BOXES],
        }
        for sample in map(data.__getitem__, chosen[:_PICTURES])
    ]
    name = data.source.absolute().name
    write_page(path, SHEET, "contact_sheet.html", name=name, summary=summary, pictures=pictures)
