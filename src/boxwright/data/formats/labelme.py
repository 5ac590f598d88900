"""LabelMe: one JSON file per picture. Every shape with an area is read as its bounding box."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from boxwright.core.files import MAX_SMALL_BYTES, mentions, read_text
from boxwright.data.class_names import legible
from boxwright.data.collector import Collector
from boxwright.data.formats.json_files import decode_json
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target, plain
from boxwright.data.shapes import Box, Shape, around_ellipse, around_points

LOSES = ("empty classes", "areas")
_NOT_CLASSES = ("__ignore__", "_background_")
_NO_AREA = ("point", "points", "line", "linestrip")


class Outline(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    group_id: int | str | None = None
    shape_type: str | None = "polygon"
    flags: dict[str, object] | None = {}
    difficult: bool | msgspec.UnsetType | None = msgspec.UNSET
    """X-AnyLabeling keeps it here, and not among the flags."""


class Document(msgspec.Struct, rename="camel", kw_only=True):
    version: str = "5.0.0"
    flags: object = {}
    shapes: list[Outline]
    image_path: str = ""
    image_data: msgspec.Raw = msgspec.Raw(b"null")
    image_height: int | None = None
    image_width: int | None = None


def label_files(source: Source) -> list[Path]:
    return source.json_files["labelme"]


def is_stray(source: Source) -> bool:
    return not any(mentions(path, b'"points"', b'"imagePath"') for path in label_files(source))


def read(source: Source, files: list[Path], into: Collector) -> None:
    source.expect_own(files)
    for path, document in into.readable(files, _parse):
        picture = source.pictures.locate_own(
            path, source.split_by_folder(path), document.image_path
        )
        size = (document.image_width or 0, document.image_height or 0)
        index = into.add_picture(picture, size, path, source.split_of_pair(path, picture))
        into.add(index, map(_shape, _instances(document.shapes)))
    into.sort_classes()
    into.report_unlabelled(source.root, source.picture_files())


def _parse(path: Path) -> Document:
    text = read_text(path, 8 * MAX_SMALL_BYTES, errors="replace")
    document = decode_json(text, path, Document, "LabelMe")
    for shape in document.shapes:
        legible(shape.label, path)
    return document


def _instances(shapes: list[Outline]) -> list[Outline]:
    """Polygons of one label and group are the visible pieces of one object."""
    objects: dict[object, Outline] = {}
    for number, shape in enumerate(shapes):
        grouped = shape.group_id is not None and shape.shape_type in ("polygon", None)
        whole = objects.setdefault((shape.label, shape.group_id) if grouped else number, shape)
        whole.points += [] if whole is shape else shape.points
    return [shape for shape in objects.values() if shape.label not in _NOT_CLASSES]


def _shape(shape: Outline) -> Shape:
    flags = shape.flags or {}
    difficult = bool(shape.difficult or flags.get("difficult"))
    return Shape(shape.label, _box(shape), difficult, bool(flags.get("crowd")))


def _box(shape: Outline) -> Box | None:
    if shape.shape_type in _NO_AREA or len(shape.points) < 2:
        return None
    if shape.shape_type == "circle":
        radius = math.dist(*shape.points[:2])
        return around_ellipse(*shape.points[0], radius, radius)
    return around_points(*zip(*shape.points, strict=True))


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    for sample, name in target.names.items():
        shapes = [
            Outline(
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
