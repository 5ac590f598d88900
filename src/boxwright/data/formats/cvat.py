"""CVAT's own XML, "CVAT for images". Every shape with an area is read as its bounding box."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import MAX_LABEL_BYTES
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source, number, read_xml, start_of
from boxwright.data.splits import split_named


def label_files(source: Source) -> list[Path]:
    return [path for path in source.ending(".xml") if b"<annotations" in start_of(path, 1024)]


def read(source: Source, files: list[Path], into: Collector) -> None:
    for path in files:
        root = read_xml(path, MAX_LABEL_BYTES // 4)
        if root.find("track") is not None:
            raise BoxwrightError(f'{path}: holds video tracks; export as "CVAT for images"')
        into.declare(name.text for name in root.iterfind("meta//labels/label/name") if name.text)
        for image in root.iterfind("image"):
            name = image.get("name", "")
            split = split_named(image.get("subset", "")) or source.split_of_file(path)
            size = number(image.get("width")), number(image.get("height"))
            picture = source.pictures.find(
                f"{image.get('subset', '')}/{name}".lstrip("/"), path, split
            )
            picture = picture or source.pictures.locate(name, path, split)
            index = into.add_picture(picture, size, path, split, written=name)
            for shape in image if index is not None else ():
                if (box := _box(shape)) and index is not None:
                    flags = {(a.get("name"), (a.text or "").lower()) for a in shape}
                    into.add_box(
                        index, shape.get("label", ""), box, difficult=("difficult", "true") in flags
                    )
                elif shape.tag != "tag":
                    into.report(path, f"a {shape.tag} of {name} has no area; left out")


def _box(shape: Element) -> tuple[float, float, float, float] | None:
    def numbers(*names: str) -> list[float]:
        return [number(shape.get(name)) for name in names]

    turn = math.radians(number(shape.get("rotation", "0")) % 360)
    cosine, sine = abs(math.cos(turn)), abs(math.sin(turn))
    if shape.tag == "box":
        x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
        if turn == 0:
            return x1, y1, x2, y2
        x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
        across, down = a * cosine + b * sine, a * sine + b * cosine
    elif shape.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        across, down = math.hypot(a * cosine, b * sine), math.hypot(a * sine, b * cosine)
    elif shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    elif shape.tag == "polygon":
        points = [point.partition(",") for point in shape.get("points", "").split(";")]
        xs, ys = ([number(point[axis]) for point in points] for axis in (0, 2))
        return min(xs), min(ys), max(xs), max(ys)
    else:
        return None
    return x - across, y - down, x + across, y + down
