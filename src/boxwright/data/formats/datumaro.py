"""Datumaro's JSON, as CVAT exports it: one file for each subset."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from boxwright.core.errors import EncodingError
from boxwright.data import shapes
from boxwright.data.collector import Collector
from boxwright.data.formats.coco_shapes import Mask
from boxwright.data.formats.json_files import read_json
from boxwright.data.formats.source import Source
from boxwright.data.masks import around_coco_mask
from boxwright.data.numbers import numeric

_TAGS = ("label", "caption")  # these describe the whole picture


class Annotation(msgspec.Struct):
    type: str
    label_id: int | None = None
    bbox: tuple[Any, Any, Any, Any] | None = None
    points: list[Any] = []
    rle: Mask | None = None
    attributes: dict[str, Any] = {}


class Image(msgspec.Struct):
    path: str = ""
    size: tuple[int, int] = (0, 0)
    """Height first."""


class Item(msgspec.Struct):
    id: str
    annotations: list[Annotation] = []
    image: Image = msgspec.field(default_factory=Image)


class Label(msgspec.Struct):
    name: str
    parent: str = ""
    """The skeleton that it is a keypoint of."""


class Category(msgspec.Struct):
    labels: list[Label] = []


class Document(msgspec.Struct):
    categories: dict[str, Category]
    items: list[Item]


def label_files(source: Source) -> list[Path]:
    return source.json_files["datumaro"]


def read(source: Source, files: list[Path], into: Collector) -> None:
    parse = partial(read_json, kind=Document, title="Datumaro")
    for path, document in into.readable(files, parse, EncodingError):
        labels = document.categories.get("label", Category()).labels
        into.declare(label.name for label in labels if not label.parent)
        classes: dict[int | None, str] = {n: label.name for n, label in enumerate(labels)}
        for item in document.items:
            name, split = item.image.path or f"{item.id}.jpg", source.split_of_file(path)
            file = source.pictures.locate_in_subset(path.stem, name, path, split)
            index = into.add_picture(file, item.image.size[::-1], path, split, written=name)
            notes = (note for note in item.annotations if note.type not in _TAGS)
            into.add(index, (_shape(note, classes.get(note.label_id, "")) for note in notes))


def _shape(note: Annotation, name: str) -> shapes.Shape:
    turn = math.radians(numeric(note.attributes.get("rotation") or 0))
    difficult = numeric(note.attributes.get("difficult")) > 0
    return shapes.Shape(name, _box(note, turn), difficult, turn=turn if note.bbox else 0)


def _box(note: Annotation, turn: float) -> shapes.Box | None:
    if note.bbox:
        return shapes.from_corner(*map(numeric, note.bbox))
    if note.rle:
        return around_coco_mask(note.rle.counts, note.rle.size[0])
    if note.type not in ("polygon", "ellipse"):
        return None
    points = list(map(numeric, note.points))
    x1, y1, x2, y2 = box = shapes.around_points(points[::2], points[1::2])
    if note.type == "polygon":
        return box
    return shapes.around_ellipse((x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2, turn)
