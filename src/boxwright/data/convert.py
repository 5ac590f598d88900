"""Writing a data set in another format."""

import os
from pathlib import Path

import numpy as np

from boxwright.core.boxes import area
from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import is_partial, naming, staging_in
from boxwright.core.images import exists
from boxwright.core.inputs import mark_own_set
from boxwright.core.interrupts import uninterrupted
from boxwright.core.outputs import check_folder
from boxwright.data.archive import is_archive
from boxwright.data.dataset import Dataset
from boxwright.data.formats import WRITERS, format_named
from boxwright.data.formats.target import Target
from boxwright.data.model_labels import DETECTIONS, record_model_labels, uncorrected


def check_format(name: str) -> str:
    if format_named(name) not in WRITERS:
        raise BoxwrightError(f"cannot write {name}; choose from {', '.join(WRITERS)}")
    return format_named(name)


def convert(data: Dataset, to: str, out: Path, pictures: bool = True) -> list[str]:
    """Write labels and pictures to `out`, replacing nothing. Returns what was lost or changed."""
    to = check_format(to)
    if to == "tfrecord" and not pictures:
        raise BoxwrightError("a TFRecord holds its pictures, so leave out --no-pictures")
    if not data:
        raise BoxwrightError(f"{data.source}: none of the pictures can be used")
    check_folder(out)
    is_new = all(map(is_partial, out.glob("*")))
    with naming(out), staging_in(out) as staging:
        target = Target(staging, list(data), pictures)
        WRITERS[to].write(target, data.classes, data.class_ids)
        if stems := {sample: target.names[sample].stem for sample in uncorrected(data)}:
            record_model_labels(staging, stems, data.classes)
        if data.format == DETECTIONS or (is_new and _lies_within(out, data)):
            mark_own_set(staging)
        written = sorted(staging.iterdir())
        if there := [path.name for path in written if os.path.lexists(out / path.name)]:
            raise BoxwrightError(f"{out}: already holds {some(there, 3)}; choose another folder")
        with uninterrupted():
            for path in written:
                path.rename(out / path.name)

    counts = _counts(data)
    notes = [
        f"{to} cannot hold {what}: {counts[what]}" for what in WRITERS[to].LOSES if counts[what]
    ]
    if renamed := [
        f"{s.path.name} as {n}" for s, n in target.names.items() if s.path.name != n.name
    ]:
        notes.append(f"Renamed, to be safe and distinct: {some(renamed, 3)}")
    if missing := [sample.path.name for sample in data if pictures and not exists(sample.file)]:
        notes.append(f"Missing, so only their labels are written: {some(missing, 3)}")
    return notes


def _lies_within(out: Path, data: Dataset) -> bool:
    """Whether `out` is under the folder that holds the set's labels and its pictures."""
    if is_archive(data.source):
        return False
    named = data.source if data.source.is_dir() else data.source.parent
    around = (named.resolve(), *named.resolve().parents)
    picture = data[0].path.parent.resolve()
    return out.resolve().is_relative_to(next(filter(picture.is_relative_to, around), around[0]))


def _counts(data: Dataset) -> dict[str, str]:
    """How much of each thing that a format may lack is in this set; empty for none."""

    def counted(count: int, unit: str) -> str:
        return f"{count} {unit}" if count else ""

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(sample, field) for sample in data])

    used = set(joined("classes").tolist())
    masks = np.abs(joined("areas") - area(joined("boxes"))) > 1
    return {
        "difficult flags": counted(joined("difficult").sum(), "objects become ordinary"),
        "crowd flags": counted(joined("crowd").sum(), "crowds become single objects"),
        "areas": counted(masks.sum(), "objects get their box's area"),
        "empty classes": some(name for n, name in enumerate(data.classes) if n not in used),
        "pictures in no split": counted(sum(s.split is None for s in data), "are put in train"),
    }
