"""COCO JSON: one file, or one per split."""

import codecs
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from boxwright.core.boxes import Ints, from_xywh, to_xywh
from boxwright.core.errors import BoxwrightError
from boxwright.core.files import read_bytes
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source, looks_like
from boxwright.data.formats.target import Target, plain

Id = int | str

LOSES = ()
_CHUNK = 4096  # annotations decoded at a time, to bound memory
_SPENT = msgspec.Raw()
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: bool | float | None = None
    difficult: bool | float | None = None
    score: float | None = None


class Category(msgspec.Struct):
    id: Id
    name: str
    supercategory: object = None


class Document(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[msgspec.Raw] = []


ANNOTATION = msgspec.json.Decoder(Annotation, strict=False)
_ANNOTATIONS = msgspec.json.Decoder(list[Annotation], strict=False)


def label_files(source: Source) -> list[Path]:
    files = source.ending(".json")
    if len(files) > 1:  # the official download keeps other tasks' labels beside the boxes
        other_tasks = ("captions_", "person_keypoints_", "panoptic_", "stuff_")
        files = [path for path in files if not path.name.startswith(other_tasks)]
    return [
        path
        for path in files
        if looks_like(path, b'"images"') and looks_like(path, b'"annotations"', b'"categories"')
    ]


def read(source: Source, files: list[Path], into: Collector) -> None:
    parents: set[str] = set()
    for path in files:
        try:
            content = read_bytes(path).removeprefix(codecs.BOM_UTF8)
            document = msgspec.json.decode(content, type=Document, strict=False)
        except _UNREADABLE as error:
            raise BoxwrightError(f"{path}: not valid COCO JSON: {error}") from None
        if len(files) > 1 and any(b'"score"' in bytes(item) for item in document.annotations[:1]):
            into.report(path, "holds scores, so detections and not labels; left out")
            continue
        labels = _add_classes(document, path, source.split_of_file(path), into)
        pictures = _add_pictures(document, path, source, into)
        for start in range(0, len(document.annotations), _CHUNK):
            notes = _decode(document.annotations[start : start + _CHUNK], start, path, into)
            document.annotations[start : start + _CHUNK] = [_SPENT] * min(
                _CHUNK, len(document.annotations) - start
            )
            _add_boxes(notes, pictures, labels, path, into)
        parents |= {str(c.supercategory) for c in document.categories if c.supercategory != c.name}
    into.drop_if_unused(parents)  # Roboflow lists the project as a class, and parent of the others


class _Numbers:
    """From a file's ids to our numbers, or -1. Some tools write 7 here and "7" there."""

    def __init__(self, by_id: Mapping[Id, int]) -> None:
        self._by_id = by_id
        whole = [(key, n) for key, n in by_id.items() if isinstance(key, int) and abs(key) < 2**62]
        self._keys, self._numbers = np.array([*sorted(whole), (2**62, -1)]).T.copy()

    def of(self, ids: list[Id]) -> Ints:
        found = np.full(len(ids), -1)
        if set(map(type, ids)) == {int} and (keys := np.array(ids)).dtype == np.int64:
            places = np.searchsorted(self._keys[:-1], keys)
            found = np.where(self._keys[places] == keys, self._numbers[places], -1)
        for index in np.flatnonzero(found < 0).tolist():
            key = ids[index]
            other = (
                int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 20 else str(key)
            )
            found[index] = self._by_id.get(key, self._by_id.get(other, -1))
        return found


def _add_classes(document: Document, path: Path, split: str | None, into: Collector) -> _Numbers:
    names: dict[Id, str] = {}
    for category in document.categories:
        if not category.name.strip():
            raise BoxwrightError(f"{path}: category id {category.id} has no name")
        if names.setdefault(category.id, category.name) != category.name:
            raise BoxwrightError(f"{path}: category id {category.id} is given two names")
    into.declare(names.values())
    into.class_ids |= names
    into.split_class_ids[split or ""] = dict(names)
    return _Numbers({key: into.classes[name] for key, name in names.items()})


def _add_pictures(document: Document, path: Path, source: Source, into: Collector) -> _Numbers:
    split, pictures = source.split_of_file(path), {}
    files: dict[Id, str] = {}
    by_file: dict[str, int | None] = {}
    # In id order, as the reference evaluation breaks ties between scores.
    for image in sorted(document.images, key=lambda i: (isinstance(i.id, str), i.id)):
        if files.setdefault(image.id, image.file_name) != image.file_name:
            raise BoxwrightError(
                f"{path}: image id {image.id} is both {files[image.id]} and {image.file_name}, "
                "so its boxes could belong to either"
            )
        if image.file_name not in by_file:
            picture = source.pictures.locate(image.file_name, path, split)
            size = (image.width or 0, image.height or 0)
            by_file[image.file_name] = into.add_picture(
                picture, size, path, split, image.id, image.file_name
            )
        if (index := by_file[image.file_name]) is not None:
            pictures[image.id] = index
    return _Numbers(pictures)


def _decode(
    raw: Sequence[msgspec.Raw], start: int, path: Path, into: Collector
) -> list[Annotation]:
    with suppress(*_UNREADABLE):
        return _ANNOTATIONS.decode(b"[%b]" % b",".join(raw))
    notes = []
    for index, item in enumerate(raw, start):
        try:
            notes.append(ANNOTATION.decode(item))
        except _UNREADABLE as error:
            into.report(path, f"annotation {index}: {error}; left out")
    return notes


def _add_boxes(
    notes: list[Annotation],
    pictures: _Numbers,
    labels: _Numbers,
    path: Path,
    into: Collector,
) -> None:
    rows = np.empty((len(notes), 9))
    rows[:, 0] = pictures.of([note.image_id for note in notes])
    rows[:, 1] = labels.of([note.category_id for note in notes])
    corners = np.fromiter(chain.from_iterable([note.bbox for note in notes]), float)
    rows[:, 2:6] = from_xywh(corners.reshape(-1, 4))
    rows[:, 6] = [note.area or np.nan for note in notes]
    rows[:, 7] = [note.difficult or 0.0 for note in notes]
    rows[:, 8] = [note.iscrowd or 0.0 for note in notes]
    for index in np.flatnonzero((rows[:, :2] < 0).any(axis=1)):
        note = notes[index]
        if rows[index, 0] >= 0:
            raise BoxwrightError(
                f"{path}: a box of image {note.image_id!r} has the category "
                f"{note.category_id!r}, which is not among the file's"
            )
        into.report(path, f"a box has the unknown image {note.image_id!r}; left out")
    into.add_rows(rows[rows[:, 0] >= 0])


def write(target: Target, classes: Sequence[str], class_ids: Mapping[Id, str]) -> None:
    """Ids are kept where they are whole numbers from 1 that tell things apart."""
    known = {name: key for key, name in class_ids.items()}
    categories = _usable_ids([known.get(name) for name in classes])
    for split, samples in target.splits.items():
        images = []
        notes: list[dict[str, object]] = []
        for key, sample in zip(_usable_ids([s.source_id for s in samples]), samples, strict=True):
            name = str(target.names[sample])
            images.append(Image(key, name, sample.width, sample.height))
            target.add_picture(sample, "images")
            columns = (to_xywh(sample.boxes), sample.classes, sample.areas, sample.crowd)
            for (box, label, area, crowd), hard in zip(
                zip(*(column.tolist() for column in columns), strict=True),
                sample.difficult.tolist(),
                strict=True,
            ):
                notes.append(
                    {"id": len(notes) + 1, "image_id": key, "category_id": categories[label]}
                    | {"bbox": list(map(plain, box)), "area": plain(area), "iscrowd": int(crowd)}
                    | ({"difficult": 1} if hard else {})
                )
        listed = [{"id": key, "name": name} for key, name in zip(categories, classes, strict=True)]
        content = {"info": {}, "images": images, "categories": listed, "annotations": notes}
        target.path(f"{split or 'annotations'}.json").write_bytes(msgspec.json.encode(content))


def _usable_ids(given: list[Id | None]) -> list[int]:
    whole = [key for key in given if isinstance(key, int) and key > 0]
    return whole if len(set(whole)) == len(given) else list(range(1, len(given) + 1))
