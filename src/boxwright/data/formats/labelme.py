"""LabelMe: one JSON file per picture. Every shape with an area is read as its bounding box."""

import codecs
import math
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

import msgspec

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import MAX_SMALL_BYTES, read_bytes
from boxwright.core.images import SUFFIXES
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source, looks_like
from boxwright.data.formats.target import Target, plain

LOSES = ("empty classes", "areas")
_NOT_CLASSES = ("__ignore__", "_background_")
_NO_AREA = ("point", "points", "line", "linestrip")


class Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    group_id: int | str | None = None
    shape_type: str | None = "polygon"
    flags: dict[str, object] | None = {}


class Document(msgspec.Struct, rename="camel", kw_only=True):
    version: str = "5.0.0"
    flags: object = {}
    shapes: list[Shape]
    image_path: str = ""
    image_data: msgspec.Raw = msgspec.Raw(b"null")
    image_height: int | None = None
    image_width: int | None = None


def label_files(source: Source) -> list[Path]:
    return [path for path in source.ending(".json") if looks_like(path, b'"shapes"')]


def read(source: Source, files: list[Path], into: Collector) -> None:
    for path in files:
        try:
            content = read_bytes(path, 8 * MAX_SMALL_BYTES).removeprefix(codecs.BOM_UTF8)
            document = msgspec.json.decode(content, type=Document, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BoxwrightError(f"{path}: not valid LabelMe JSON: {error}") from None
        split, written = source.split_by_folder(path), document.image_path
        own = path.stem + (PureWindowsPath(written).suffix or ".jpg")
        picture = source.pictures.find(own, path, split)
        picture = picture or source.pictures.locate(written or own, path, split)
        size = (document.image_width or 0, document.image_height or 0)
        if (index := into.add_picture(picture, size, path, split)) is None:
            continue
        for number, shape in enumerate(_instances(document.shapes), start=1):
            if shape.shape_type in _NO_AREA or len(shape.points) < 2:
                into.report(path, f"shape {number}, a {shape.shape_type}, has no area; left out")
                continue
            difficult, crowd = (bool((shape.flags or {}).get(f)) for f in ("difficult", "crowd"))
            into.add_box(index, shape.label, _box(shape), difficult=difficult, crowd=crowd)
    into.sort_classes()
    into.report_unlabelled(source.root, source.ending(*SUFFIXES))


def _instances(shapes: list[Shape]) -> list[Shape]:
    """Polygons of one label and group are the visible pieces of one object."""
    objects: dict[object, Shape] = {}
    for number, shape in enumerate(shapes):
        grouped = shape.group_id is not None and shape.shape_type in ("polygon", None)
        whole = objects.setdefault((shape.label, shape.group_id) if grouped else number, shape)
        whole.points += [] if whole is shape else shape.points
    return [shape for shape in objects.values() if shape.label not in _NOT_CLASSES]


def _box(shape: Shape) -> tuple[float, float, float, float]:
    if shape.shape_type == "circle":
        (x, y), radius = shape.points[0], math.dist(*shape.points[:2])
        return x - radius, y - radius, x + radius, y + radius
    xs, ys = zip(*shape.points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    for sample, name in target.names.items():
        shapes = [
            Shape(
                classes[label],
                [(plain(x1), plain(y1)), (plain(x2), plain(y2))],
                shape_type="rectangle",
                flags={flag: True for flag in ("difficult", "crowd") if getattr(sample, flag)[row]},
            )
            for row, (label, (x1, y1, x2, y2)) in enumerate(
                zip(sample.classes, sample.boxes.tolist(), strict=True)
            )
        ]
        document = Document(
            shapes=shapes,
            image_path=str(name),
            image_height=sample.height,
            image_width=sample.width,
        )
        content = msgspec.json.format(msgspec.json.encode(document))
        target.path(sample.split or "", name.with_suffix(".json")).write_bytes(content)
        target.add_picture(sample, sample.split or "")
