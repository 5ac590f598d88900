"""Detections from a file: our JSON Lines, COCO results, or a COCO data set with scores."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from boxwright.core.boxes import Floats
from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import read_text
from boxwright.core.records import Entry, parse_record
from boxwright.data.dataset import Dataset
from boxwright.data.formats import coco
from boxwright.data.picture_names import ByPictureName
from boxwright.data.sample import Sample

log = logging.getLogger(__name__)


_Found = tuple[Sample | None, object, list[Entry]]  # the picture, as named, what is in it


def read_detections(
    path: Path, data: Dataset, part: Dataset
) -> tuple[list[tuple[Floats, Floats, list[str]]], tuple[str, ...]]:
    """Boxes, scores and labels for each picture of `part`, which is some of `data`.

    With them comes a caveat, if the file does not mention every picture.
    """
    if not path.is_file():
        raise BoxwrightError(f"{path}: no such detections file")
    found: dict[Sample, list[Entry]] = defaultdict(list)
    strangers = {}
    for sample, name, detections in _entries(path, _Pictures(data, part, path.parent), part):
        if sample is None:
            strangers[name] = True
        else:
            found[sample] += detections
    if (found or strangers) and not any(sample in found for sample in part):
        raise BoxwrightError(
            f"{path}: none of its pictures is among those being scored; check the data and --split"
        )
    if strangers:
        log.warning("%s: not in the data set, so not scored: %s", path, some(strangers))
    caveats = _unmentioned(path, [s.path.name for s in part if s not in found], len(part))
    return [
        (
            np.array([d.box for d in found[sample]]).reshape(-1, 4),
            np.array([d.score for d in found[sample]]),
            [d.label for d in found[sample]],
        )
        for sample in part
    ], caveats


def _unmentioned(path: Path, names: list[str], total: int) -> tuple[str, ...]:
    if not names:
        return ()
    return (
        f"{len(names)} of the {total} pictures have no line in {path.name} ({some(names, 3)}), and "
        "count as pictures where nothing was found. If the file was cut short, write it again.",
    )


class _Pictures:
    """Finds a data set's picture by id or by name; those being scored have first claim."""

    def __init__(self, data: Dataset, part: Dataset, home: Path) -> None:
        self._by_id = {str(s.source_id): s for s in (*data, *part) if s.source_id is not None}
        self.named = ByPictureName(((str(s.path), s) for s in (*part, *data)), home).get

    def with_id(self, source_id: coco.Id) -> Sample | None:
        """Where the data has no ids, results name a picture by its stem."""
        if self._by_id:
            return self._by_id.get(str(source_id))
        return self.named(f"{source_id}.jpg")


def _entries(path: Path, pictures: _Pictures, data: Dataset) -> Iterator[_Found]:
    text = read_text(path)
    try:
        if text.lstrip().startswith("["):
            names = {str(key): name for key, name in data.class_ids.items()}
            for note in msgspec.json.decode(text, type=list[coco.Annotation], strict=False):
                yield (
                    pictures.with_id(note.image_id),
                    note.image_id,
                    [_from_coco(note, names, path)],
                )
        elif '"annotations":' in text and '"detections":' not in text:
            document = msgspec.json.decode(text, type=coco.Document, strict=False)
            names = {str(category.id): category.name for category in document.categories}
            files = {image.id: image.file_name for image in document.images}
            yield from ((pictures.named(name), name, []) for name in files.values())
            for note in map(coco.ANNOTATION.decode, document.annotations):
                name = files.get(note.image_id, str(note.image_id))
                yield pictures.named(name), name, [_from_coco(note, names, path)]
        else:
            for number, line in enumerate(text.split("\n"), start=1):
                if line.strip():
                    record = parse_record(line.encode(), path, number)
                    yield pictures.named(record.image), record.image, record.detections
    except (msgspec.DecodeError, RecursionError) as error:
        raise BoxwrightError(f"{path}: not a detections file: {error}") from None


def _from_coco(note: coco.Annotation, names: dict[str, str], path: Path) -> Entry:
    if note.score is None:
        raise BoxwrightError(f"{path}: its boxes have no score, so they are not detections")
    if str(note.category_id) not in names:
        raise BoxwrightError(f"{path}: the data set has no class with the id {note.category_id}")
    x, y, width, height = note.bbox
    return Entry((x, y, x + width, y + height), names[str(note.category_id)], note.score)
