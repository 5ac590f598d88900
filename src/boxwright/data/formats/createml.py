"""Apple's Create ML: a JSON list of pictures, with each box's centre and size in pixels."""

from functools import partial
from pathlib import Path

import msgspec

from boxwright.core.errors import EncodingError
from boxwright.data.collector import Collector
from boxwright.data.formats.json_files import read_json
from boxwright.data.formats.source import Source
from boxwright.data.numbers import numeric
from boxwright.data.shapes import Shape, from_centre


class Annotation(msgspec.Struct):
    label: str | int = ""
    coordinates: dict[str, float | None] = {}


class Image(msgspec.Struct):
    """Apple's documents and the labelling tools spell two of the keys differently."""

    image: str = ""
    imagefilename: str = ""
    annotations: list[Annotation] = []
    annotation: list[Annotation] = []


def label_files(source: Source) -> list[Path]:
    return source.json_files["createml"]


def read(source: Source, files: list[Path], into: Collector) -> None:
    parse = partial(read_json, kind=list[Image], title="Create ML")
    for path, images in into.readable(files, parse, EncodingError):
        names = [image.image or image.imagefilename for image in images]
        for image, name, (file, split) in zip(
            images, names, source.place(names, path), strict=True
        ):
            index = into.add_picture(file, None, path, split, written=name)
            into.add(index, map(_shape, image.annotations or image.annotation))
    into.sort_classes()


def _shape(note: Annotation) -> Shape:
    given = (numeric(note.coordinates.get(key)) for key in ("x", "y", "width", "height"))
    return Shape(str(note.label), from_centre(*given))
