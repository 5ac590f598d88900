"""Label Studio's JSON and JSON-MIN exports, whose coordinates are per cent of the picture."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit
from xml.etree import ElementTree

import msgspec

from boxwright.core.errors import BoxwrightError, EncodingError, some
from boxwright.core.images import is_picture
from boxwright.data import shapes
from boxwright.data.collector import Collector
from boxwright.data.formats.json_files import read_json
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target, refuse_in_xml
from boxwright.data.masks import around_brush
from boxwright.data.numbers import numeric

LOSES = ("difficult flags", "crowd flags", "empty classes", "areas")
_LOCAL_FILES = "/data/local-files/?d="
_OUTLINES = {"x", "points", "rle"}  # a region has one of these; a choice or a note has none

_Json = dict[str, Any]
_Task = tuple[str, list[_Json] | None]  # a picture, and its regions unless it awaits labelling


def label_files(source: Source) -> list[Path]:
    return source.json_files["label-studio"]


def read(source: Source, files: list[Path], into: Collector) -> None:
    parse: Any = partial(read_json, kind=list[_Json] | _Json, title="Label Studio")  # type: ignore[arg-type]
    for path, content in into.readable(files, parse, EncodingError):
        try:
            tasks = list(map(_task, content if isinstance(content, list) else [content]))
            if waiting := [name for name, regions in tasks if regions is None]:
                into.report(path, f"no annotation was submitted for {some(waiting)}; left out")
            _add([task for task in tasks if task[1] is not None], path, source, into)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            raise BoxwrightError(f"{path}: not valid Label Studio JSON: {error!r}") from None
    into.sort_classes()


def _add(tasks: list[_Task], path: Path, source: Source, into: Collector) -> None:
    places = source.place([name for name, _ in tasks], path)
    for (name, regions), (file, split) in zip(tasks, places, strict=True):
        first = regions[0] if regions else {}
        size = numeric(first.get("original_width")), numeric(first.get("original_height"))
        if (index := into.add_picture(file, size, path, split, written=name)) is not None:
            into.add(index, (_shape(region, *into.size(index)) for region in regions or ()))


def _task(task: _Json) -> _Task:
    data = task.get("data", task)
    names = [_file_name(value) for value in data.values() if isinstance(value, str)]
    name = next((n for n in names if is_picture(Path(n))), None) or _file_name(data["image"])
    if "data" not in task:  # JSON-MIN has each tool's regions beside the picture
        values = [v for own in task.values() if isinstance(own, list) for v in own]
        regions = [v for v in values if isinstance(v, dict) and v.keys() & _OUTLINES]
        return name, regions if regions or task.get("annotation_id") else None
    notes = task.get("annotations") or task.get("completions") or []
    if not (notes := [n for n in notes if not (n.get("was_cancelled") or n.get("skipped"))]):
        return name, None
    latest = max(
        reversed(notes),
        key=lambda n: (
            bool(n.get("ground_truth")),
            str(n.get("updated_at") or n.get("created_at")),
        ),
    )
    return name, list(_regions(latest["result"]))


def _file_name(address: str) -> str:
    if not address.startswith("/data/") and "://" not in address:
        return address
    parts = urlsplit(address)
    # A plus in a file's name is often left as it is.
    return parse_qs(parts.query.replace("+", "%2B")).get("d", [unquote(parts.path)])[0]


def _regions(results: list[_Json]) -> Iterator[_Json]:
    """Results with one id are one region: its outline, its class, and notes on it."""
    regions: dict[object, _Json] = {}
    for number, result in enumerate(results):
        regions.setdefault(result.get("id") or number, {}).update(result, **result.get("value", {}))
    return (region for region in regions.values() if region.keys() & _OUTLINES)


def _shape(region: _Json, width: int, height: int) -> shapes.Shape:
    names = next((v for key, v in region.items() if key.endswith("labels") and v), None)
    names = names or region.get("choices") or [""]  # a bare rectangle with a choice for its class
    return shapes.Shape(str(names[0]), _box(region, width, height))


def _box(region: _Json, width: int, height: int) -> shapes.Box | None:
    def pixels(*keys: str) -> list[float]:
        given = (numeric(region.get(key)) for key in keys)
        return [n * side / 100 for n, side in zip(given, (width, height) * 2, strict=True)]

    turn = math.radians(numeric(region.get("rotation") or 0))
    if "rle" in region:
        return around_brush(bytes(region["rle"]), width)
    if "points" in region:
        xs, ys = ([numeric(point[axis]) for point in region["points"]] for axis in (0, 1))
        return shapes.scaled(shapes.around_points(xs, ys), width / 100, height / 100)
    if "radiusX" in region:
        x, y, a, b = pixels("x", "y", "radiusX", "radiusY")
        return shapes.around_ellipse(x, y, a, b, turn)
    if "height" not in region:  # a keypoint
        return None
    box = shapes.from_corner(*pixels("x", "y", "width", "height"))
    return shapes.around_turned_at_corner(box, turn) if turn else box


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    refuse_in_xml(classes)
    for split, samples in target.splits.items():
        tasks = []
        for sample in samples:
            common = {"type": "rectanglelabels", "from_name": "label", "to_name": "image"}
            size = {"original_width": sample.width, "original_height": sample.height}
            boxes = (sample.boxes * 100 / ([sample.width, sample.height] * 2)).tolist()
            values = [
                {"x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1, "rotation": 0}
                | {"rectanglelabels": [classes[label]]}
                for label, (x1, y1, x2, y2) in zip(sample.classes, boxes, strict=True)
            ]
            result = [{"id": f"box{n}", **common, **size, "value": v} for n, v in enumerate(values)]
            address = _LOCAL_FILES + quote(f"images/{target.names[sample]}")
            tasks.append({"data": {"image": address}, "annotations": [{"result": result}]})
            target.add_picture(sample, "images")
        target.path(f"{split or 'tasks'}.json").write_bytes(msgspec.json.encode(tasks))

    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image")
    tool = ElementTree.SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in classes:
        ElementTree.SubElement(tool, "Label", value=name)
    ElementTree.indent(view)
    target.write("label_config.xml", ElementTree.tostring(view, "unicode") + "\n")
