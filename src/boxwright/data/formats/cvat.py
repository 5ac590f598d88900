"""CVAT's own XML, "CVAT for images". Every shape with an area is read as its bounding box."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from boxwright.core.errors import BoxwrightError, EncodingError
from boxwright.core.files import MAX_LABEL_BYTES, start_of
from boxwright.data.class_names import legible
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source
from boxwright.data.formats.xml_files import read_xml
from boxwright.data.numbers import number, side
from boxwright.data.shapes import Box, Shape, around_ellipse, around_points, from_corner
from boxwright.data.splits import split_named


def label_files(source: Source) -> list[Path]:
    return [path for path in source.ending(".xml") if b"<annotations" in start_of(path, 1024)]


def read(source: Source, files: list[Path], into: Collector) -> None:
    for path, root in into.readable(files, _parse, EncodingError):
        into.declare(name.text for name in root.iterfind("meta//labels/label/name") if name.text)
        source.pictures.expect(image.get("name", "") for image in root.iterfind("image"))
        for image in root.iterfind("image"):
            name, subset = image.get("name", ""), image.get("subset", "")
            split = split_named(subset) or source.split_of_file(path)
            size = side(image.get("width")), side(image.get("height"))
            picture = source.pictures.locate_in_subset(subset, name, path, split)
            index = into.add_picture(picture, size, path, split, written=name)
            into.add(index, (_shape(element) for element in image if element.tag != "tag"))


def _parse(path: Path) -> Element:
    root = read_xml(path, MAX_LABEL_BYTES // 4)
    if root.find("track") is not None:
        raise BoxwrightError(f'{path}: holds video tracks; export as "CVAT for images"')
    for element in root.iterfind("image/*"):
        legible(element.get("label", ""), path)
    return root


def _shape(element: Element) -> Shape:
    flags = {(attribute.get("name"), (attribute.text or "").lower()) for attribute in element}
    turn = math.radians(number(element.get("rotation", "0")) % 360)
    return Shape(
        element.get("label", ""),
        _box(element, turn),
        difficult=("difficult", "true") in flags,
        turn=turn if element.tag == "box" else 0,
    )


def _box(shape: Element, turn: float) -> Box | None:
    def numbers(*names: str) -> Box:
        a, b, c, d = (number(shape.get(name)) for name in names)
        return a, b, c, d

    if shape.tag == "box":
        return numbers("xtl", "ytl", "xbr", "ybr")
    if shape.tag == "ellipse":
        return around_ellipse(*numbers("cx", "cy", "rx", "ry"), turn)
    if shape.tag == "mask":
        return from_corner(*numbers("left", "top", "width", "height"))
    if shape.tag == "polygon":
        points = [point.partition(",") for point in shape.get("points", "").split(";")]
        return around_points(*([number(point[axis]) for point in points] for axis in (0, 2)))
    return None
