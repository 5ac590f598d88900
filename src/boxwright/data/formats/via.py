"""The VGG Image Annotator: its JSON or CSV export, or a saved project."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from boxwright.core.errors import BoxwrightError, EncodingError, some
from boxwright.core.files import read_text, start_of
from boxwright.data.collector import Collector
from boxwright.data.formats import via3
from boxwright.data.formats.json_files import decode_json, read_json
from boxwright.data.formats.source import Source
from boxwright.data.numbers import numeric
from boxwright.data.shapes import Box, Shape, around_ellipse, around_points, from_corner

# People name the attribute that holds the class. These are the usual names, best first.
_CLASS_KEYS = ("class", "label", "category", "type", "object", "name")
_UNLABELLED = "{count} have no regions ({names}), so may not be labelled yet; left out"


class Region(msgspec.Struct):
    shape_attributes: dict[str, Any]
    region_attributes: dict[str, Any] = {}


class Image(msgspec.Struct):
    filename: str
    regions: list[Region] | dict[str, Region] = []


def label_files(source: Source) -> list[Path]:
    tables = [p for p in source.ending(".csv") if b"region_shape_attributes" in start_of(p)]
    return source.json_files["via"] or tables


def read(source: Source, files: list[Path], into: Collector) -> None:
    for path, images in into.readable(files, _parse, EncodingError):
        key = _class_key((region for _, regions in images for region in regions), path)
        # VIA lists every picture that was loaded, whether or not anyone looked at it.
        empty = [name for name, regions in images if not regions]
        if not into.are_negatives(path, empty, len(images), _UNLABELLED):
            images = [image for image in images if image[1]]
        places = source.place([name for name, _ in images], path)
        for (name, regions), (file, split) in zip(images, places, strict=True):
            index = into.add_picture(file, None, path, split, written=name)
            into.add(index, (Shape(_class(r, key), _box(r.shape_attributes)) for r in regions))
    into.sort_classes()


def _parse(path: Path) -> list[tuple[str, list[Region]]]:
    if path.suffix.lower() == ".csv":
        return _parse_table(path)
    content = read_json(path, dict[str, msgspec.Raw], "VIA")
    listed = bytes(content.get("_via_img_metadata") or msgspec.json.encode(content))
    if "view" in content:
        listed = msgspec.json.encode(via3.as_version_2(listed, path))
    return [
        (image.filename, list(own.values()) if isinstance(own := image.regions, dict) else own)
        for image in decode_json(listed, path, dict[str, Image], "VIA").values()
    ]


def _parse_table(path: Path) -> list[tuple[str, list[Region]]]:
    """One row for each region, with JSON in its last two cells."""
    images: dict[str, list[Region]] = {}
    try:
        for name, *_, outline, attributes in filter(
            None, csv.reader(read_text(path).split("\n")[1:])
        ):
            text = f'{{"shape_attributes": {outline}, "region_attributes": {attributes}}}'
            region = decode_json(text, path, Region, "VIA")
            images.setdefault(name, []).extend([region] if region.shape_attributes else [])
    except (csv.Error, ValueError) as error:
        raise BoxwrightError(f"{path}: not valid VIA CSV: {error}") from None
    return list(images.items())


def _class_key(regions: Iterable[Region], path: Path) -> str | None:
    used = sorted(
        {key for region in regions for key in region.region_attributes if _class(region, key)}
    )
    usual = [key for word in _CLASS_KEYS for key in used if word in key.lower()]
    if len(used) > 1 and not usual:
        raise BoxwrightError(
            f"{path}: any of the region attributes {some(used)} could be the class; "
            "rename the right one to class"
        )
    return next(iter(usual or used), None)


def _class(region: Region, key: str | None) -> str:
    if key is None:  # one kind of object needs no attribute
        return "object"
    value = region.region_attributes.get(key)
    if isinstance(value, dict):  # tick boxes
        return "+".join(sorted(name for name, ticked in value.items() if ticked))
    return "" if value is None else str(value).strip()


def _box(shape: dict[str, Any]) -> Box | None:
    def numbers(*keys: str) -> list[float]:
        return [numeric(shape.get(key)) for key in keys]

    if (kind := shape.get("name")) == "rect":
        return from_corner(*numbers("x", "y", "width", "height"))
    if kind == "circle":
        return around_ellipse(*numbers("cx", "cy", "r", "r"))
    if kind == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        return around_ellipse(x, y, a, b, numeric(shape.get("theta", 0)))
    given = (shape.get("all_points_x"), shape.get("all_points_y"))
    xs, ys = (list(map(numeric, own)) if isinstance(own, list) else [] for own in given)
    # People often outline an object with a polyline.
    return around_points(xs, ys) if kind == "polygon" or len(xs) > 2 else None
