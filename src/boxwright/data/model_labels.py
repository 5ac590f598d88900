"""The record of labels that a model made, and which of them nobody has corrected since."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from boxwright.core.files import write_bytes
from boxwright.data.dataset import Dataset
from boxwright.data.sample import Sample

DETECTIONS = "detections"
"""The `format` of a data set that comes straight from a model."""

_RECORD = ".model-labelled.json"
_LEVELS = 3  # a picture lies at most this deep in a set that Boxwright wrote
_ROUNDING = 1.01  # pixels: some labelling tools round every box when they save

_Box = tuple[str, float, float, float, float]


def record_model_labels(folder: Path, stems: Mapping[Sample, str], classes: Sequence[str]) -> None:
    """Note the boxes of these pictures, by the stem that each has in `folder`."""
    record = {stem: _boxes(sample, classes) for sample, stem in stems.items()}
    write_bytes(folder / _RECORD, msgspec.json.encode(record))


def uncorrected(data: Dataset) -> list[Sample]:
    """The pictures whose labels are still as a model wrote them.

    Boxes are compared, and not files, since one file may label a whole set.
    """
    if data.format == DETECTIONS:
        return list(data)
    places = {os.path.dirname(s.file) for s in data if isinstance(s.file, str)}  # noqa: PTH120
    folders = {data.source, data.source.parent}
    folders.update(f for place in places for f in (Path(place), *Path(place).parents)[:_LEVELS])
    records = [_read(folder / _RECORD) for folder in folders if (folder / _RECORD).is_file()]
    return [
        sample
        for sample in (data if records else ())
        if any(
            _same(_boxes(sample, data.classes), record[stem], data.classes)
            for record in records
            if (stem := sample.path.stem) in record
        )
    ]


def _boxes(sample: Sample, classes: Sequence[str]) -> list[_Box]:
    rows = zip(sample.classes.tolist(), sample.boxes.tolist(), strict=True)
    return [(classes[label], x1, y1, x2, y2) for label, (x1, y1, x2, y2) in rows]


def _read(path: Path) -> dict[str, list[_Box]]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[_Box]])
    except msgspec.DecodeError:  # the labels themselves are none the worse
        return {}


def _same(now: list[_Box], made: list[_Box], classes: Sequence[str]) -> bool:
    """A class that the set no longer has was renamed or left out, which corrects nothing."""
    new, old = (np.array([box[1:] for box in boxes]).reshape(-1, 4) for boxes in (now, made))
    gone = np.array([box[0] not in classes for box in made], bool)
    named = np.array([a[0] == b[0] for a in now for b in made], bool).reshape(len(now), len(made))
    pairs = (np.abs(new[:, None] - old) < _ROUNDING).all(axis=2) & (named | gone)
    return bool(pairs.any(axis=1).all() and (pairs.any(axis=0) | gone).all())
