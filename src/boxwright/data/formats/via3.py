"""A project of VIA 3, put into the form of VIA 2's export."""

from pathlib import Path
from typing import Any

import msgspec

from boxwright.core.errors import BoxwrightError
from boxwright.data.formats.json_files import decode_json

# The first number of a region says which shape the others describe.
_SHAPES = {
    2: ("rect", "x", "y", "width", "height"),
    3: ("circle", "cx", "cy", "r"),
    4: ("ellipse", "cx", "cy", "rx", "ry"),
}
_OUTLINES = (6, 7, 8)  # a polyline, a polygon, and a box by its four extreme points


class Attribute(msgspec.Struct):
    aname: str
    options: dict[str, str] = {}


class File(msgspec.Struct):
    fname: str


class View(msgspec.Struct):
    fid_list: list[int | str]


class Note(msgspec.Struct):
    vid: int | str
    z: list[float] = []
    """Times in a video."""
    xy: list[float | None] = []
    av: dict[str, Any] = {}


class Project(msgspec.Struct):
    file: dict[str, File]
    view: dict[str, View]
    attribute: dict[str, Attribute] = {}
    metadata: dict[str, Note] = {}


def as_version_2(content: bytes, path: Path) -> dict[str, Any]:
    project = decode_json(content, path, Project, "VIA")
    regions: dict[str, list[object]] = {key: [] for key in project.file}
    for key, note in project.metadata.items():
        if note.z:
            raise BoxwrightError(f"{path}: labels a video; only VIA's picture projects are read")
        if not note.xy:  # it describes the whole picture
            continue
        files = project.view.get(str(note.vid), View([])).fid_list
        if len(files) != 1 or str(files[0]) not in regions:
            raise BoxwrightError(f"{path}: the region {key} does not belong to one of its pictures")
        values = _values(note, project.attribute)
        regions[str(files[0])].append(
            {"shape_attributes": _shape(*note.xy), "region_attributes": values}
        )
    return {key: {"filename": project.file[key].fname, "regions": regions[key]} for key in regions}


def _values(note: Note, attributes: dict[str, Attribute]) -> dict[str, str]:
    """A choice is stored as its option's key, and tick boxes as several with commas."""
    return {
        own.aname: "+".join(own.options.get(k, k) for k in str(note.av[key]).split(","))
        for key, own in attributes.items()
        if key in note.av
    }


def _shape(kind: float | None, *numbers: float | None) -> dict[str, object]:
    if kind in _OUTLINES:
        return {"all_points_x": numbers[::2], "all_points_y": numbers[1::2]}
    name, *keys = _SHAPES.get(int(kind or 0), ("point",))
    return {"name": name, **dict(zip(keys, numbers, strict=False))}
