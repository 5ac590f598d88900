"""COCO JSON: one file, or one per split."""

import math
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from boxwright.core.boxes import Floats, Ints, from_xywh, to_xywh
from boxwright.core.errors import BoxwrightError, EncodingError
from boxwright.data.collector import Collector
from boxwright.data.formats.coco_shapes import Angled, Loose, add_angled, place_of
from boxwright.data.formats.json_files import UNREADABLE, read_json
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target, plain
from boxwright.data.numbers import numeric

Id = int | str

LOSES = ()
_CHUNK = 4096  # annotations decoded at a time, to bound memory
_TABLED = 1 << 22  # ids below this are looked up in an array, which is quicker
_SPENT = msgspec.Raw()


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
    name: Any
    supercategory: object = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str | int):
            raise TypeError("a category's name is neither text nor a whole number")
        self.name = str(self.name)


class Document(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[msgspec.Raw] = []


ANNOTATION = msgspec.json.Decoder(Annotation, strict=False)
_ANNOTATIONS = msgspec.json.Decoder(list[Annotation], strict=False)
_LOOSE = msgspec.json.Decoder(Loose, strict=False)


def label_files(source: Source) -> list[Path]:
    files = source.json_files["coco"]
    if len(files) > 1:  # the official download keeps other tasks' labels beside the boxes
        other_tasks = ("captions_", "person_keypoints_", "panoptic_", "stuff_")
        files = [path for path in files if not path.name.startswith(other_tasks)]
    return files


def read(source: Source, files: list[Path], into: Collector) -> None:
    parents: set[str] = set()
    for path, document in _without_detections(files, into):
        labels = _add_classes(document, path, source.split_of_file(path), into)
        pictures = _add_pictures(document, path, source, into)
        raw, angled = document.annotations, list[Angled]()
        for start in range(0, len(raw), _CHUNK):
            chunk = raw[start : start + _CHUNK]
            raw[start : start + _CHUNK] = [_SPENT] * len(chunk)
            if (rows := _plain_rows(chunk, pictures, labels)) is not None:
                into.add_rows(rows, {})
            else:
                angled += _add_one_by_one(chunk, start, pictures, labels, path, into)
        add_angled(angled, path, into)
        parents |= {str(c.supercategory) for c in document.categories if c.supercategory != c.name}
    into.drop_if_unused(parents)  # Roboflow lists the project as a class, and parent of the others


def _without_detections(files: list[Path], into: Collector) -> Iterator[tuple[Path, Document]]:
    """Beside labels, a file with scores is a model's output. If all have them, they are labels."""
    scored, has_labels = [], False
    parse = partial(read_json, kind=Document, title="COCO")
    for path, document in into.readable(files, parse, EncodingError):
        if any(map(_has_score, document.annotations[:1])):
            scored.append((path, document))
        else:
            has_labels = has_labels or bool(document.annotations)
            yield path, document
    for path, document in scored:
        if has_labels:
            into.report(path, "holds scores, so detections and not labels; left out")
        else:
            yield path, document


def _has_score(annotation: msgspec.Raw) -> bool:
    with suppress(*UNREADABLE):
        return _LOOSE.decode(annotation).score is not None
    return False


class _Numbers:
    """From a file's ids to our numbers, or -1. Some tools write 7 here and "7" there."""

    def __init__(self, by_id: Mapping[Id, int]) -> None:
        self._by_id: Mapping[Any, int] = by_id
        small = {key: n for key, n in by_id.items() if isinstance(key, int) and 0 <= key < _TABLED}
        self._table = np.full(max(small, default=0) + 2, -1, np.int32)  # the last is for all others
        self._table[list(small)] = list(small.values())

    def of(self, ids: list[Id]) -> Ints:
        try:
            found = self._table[
                np.minimum(array("Q", cast("list[int]", ids)), len(self._table) - 1)
            ]
        except (TypeError, OverflowError):  # text, or a negative number
            found = np.full(len(ids), -1)
        others = np.flatnonzero(found < 0).tolist()
        found[others] = [self.get(ids[index]) for index in others]
        return found

    def get(self, key: Id | float) -> int:
        if key in self._by_id:
            return self._by_id[key]
        other: Id | float = str(key)
        if isinstance(key, str) and len(key) < 20:
            other = int(key) if key.isdecimal() else numeric(key)
        return self._by_id.get(other, -1)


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
    pictures = {}
    files: dict[Id, str] = {}
    by_file: dict[str, int | None] = {}
    # In id order, as the reference evaluation breaks ties between scores.
    images = sorted(document.images, key=lambda i: (isinstance(i.id, str), i.id))
    places = source.place([image.file_name for image in images], path)
    for image, (picture, split) in zip(images, places, strict=True):
        if files.setdefault(image.id, image.file_name) != image.file_name:
            raise BoxwrightError(
                f"{path}: image id {image.id} is both {files[image.id]} and {image.file_name}, "
                "so its boxes could belong to either"
            )
        if image.file_name not in by_file:
            size = (image.width or 0, image.height or 0)
            by_file[image.file_name] = into.add_picture(
                picture, size, path, split, image.id, image.file_name
            )
        if (index := by_file[image.file_name]) is not None:
            pictures[image.id] = index
    return _Numbers(pictures)


def _plain_rows(raw: list[msgspec.Raw], pictures: _Numbers, labels: _Numbers) -> Floats | None:
    """The quick way, where every annotation is a sound upright box."""
    content, notes = b"[%b]" % b",".join(raw), []
    with suppress(*UNREADABLE):
        notes = _ANNOTATIONS.decode(content)
    if not notes or b"rotation" in content or b"angle" in content:
        return None
    rows = np.empty((len(notes), 9))
    rows[:, 0] = pictures.of([note.image_id for note in notes])
    rows[:, 1] = labels.of([note.category_id for note in notes])
    corners = np.fromiter(chain.from_iterable([note.bbox for note in notes]), float)
    rows[:, 2:6] = from_xywh(corners.reshape(-1, 4))
    rows[:, 6] = [note.area or np.nan for note in notes]
    rows[:, 7] = [note.difficult or 0.0 for note in notes]
    rows[:, 8] = [note.iscrowd or 0.0 for note in notes]
    return rows if (rows[:, :2] >= 0).all() and corners.reshape(-1, 4)[:, 2:].all() else None


def _add_one_by_one(
    raw: list[msgspec.Raw],
    start: int,
    pictures: _Numbers,
    labels: _Numbers,
    path: Path,
    into: Collector,
) -> list[Angled]:
    """Returns those whose angle has no unit, which takes the whole file to judge."""
    rows: list[tuple[float, ...]] = []
    turns, angled = {}, []
    for index, item in enumerate(raw, start):
        try:
            note = _LOOSE.decode(item)
        except UNREADABLE as error:
            into.report(path, f"annotation {index}: {error}; left out")
            continue
        if (picture := pictures.get(note.image_id)) < 0:
            into.report(path, f"a box has the unknown image {note.image_id!r}; left out")
            continue
        if not isinstance(note.category_id, Id | float):
            into.lose(picture, path, f"annotation {index} has no category_id")
            continue
        if (label := labels.get(note.category_id)) < 0:
            raise BoxwrightError(
                f"{path}: a box of image {note.image_id!r} has the category "
                f"{note.category_id!r}, which is not among the file's"
            )
        box, turn, extra = place_of(note)
        area, flags = numeric(note.area), (numeric(note.difficult), numeric(note.iscrowd))
        row = (picture, label, *box, area if 0 < area < math.inf else math.nan, *flags)
        if extra is not None:
            angled.append(Angled(row, extra, is_fifth=len(note.bbox or ()) == 5))
            continue
        if turn:
            turns[len(rows)] = turn
        rows.append(row)
    into.add_rows(np.array(rows, float), turns)
    return angled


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
