"""Pascal VOC: one XML file per picture, with splits in `ImageSets/Main` or in folder names.

Coordinates are taken as written, as labelling tools and converters do.
"""

import math
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from boxwright.core.errors import BoxwrightError, PictureError, some
from boxwright.core.files import read_lines
from boxwright.core.images import is_picture, read_size
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source
from boxwright.data.splits import split_named

_LISTS = ("trainval", "train", "valid", "val", "test")  # a later list overrules an earlier one


def label_files(source: Source) -> list[Path]:
    files = source.ending(".xml")
    return files if any(b"<annotation" in _start(path) for path in files) else []


def read(source: Source, files: list[Path], into: Collector) -> None:
    listed = _read_lists(source)
    labelled, names = set(), set()
    objects = []
    for path in files:
        try:
            root = ElementTree.parse(path).getroot()
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise BoxwrightError(f"{path}: not valid XML: {error}") from None
        if root.tag != "annotation":
            into.report(path, f"is <{root.tag}>, not a VOC <annotation>; left out")
            continue
        split = _listed_split(listed, path) or source.split_by_folder(path)
        # The XML file's own name comes first: <filename> goes stale when both are renamed.
        written = (root.findtext("filename") or "").strip() or f"{path.stem}.jpg"
        own = path.stem + (PureWindowsPath(written).suffix or ".jpg")
        find = source.pictures.find
        picture = find(own, path, split) or find(written, path, split)
        picture = picture or source.pictures.expected(written)
        labelled.add(picture)
        try:
            size = _declared_size(root) or read_size(picture)
        except PictureError as error:
            into.report(path, f"{error}; left out")
            continue
        index = into.add_picture(picture, size, path, split)
        for number, element in enumerate(root.iterfind("object"), start=1):
            if name := (element.findtext("name") or "").strip():
                names.add(name)
                objects.append((index, name, _box(element), _is_difficult(element)))
            else:
                into.report(path, f"object {number} has no <name>; left out")

    into.declare(sorted(names))
    for index, name, box, difficult in objects:
        into.add_box(index, name, box, difficult=difficult)
    if unlabelled := [p.name for p in source.files if is_picture(p) and p not in labelled]:
        into.report(source.root, f"no XML file labels {some(unlabelled)}; left out")


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024).replace(b"<annotations", b"")


def _read_lists(source: Source) -> dict[Path, dict[str, str | None]]:
    """For each folder that has split lists, the split of each stem."""
    listed: dict[Path, dict[str, str | None]] = {}
    files = [path for path in source.ending(".txt") if path.stem.lower() in _LISTS]
    for path in sorted(files, key=lambda p: _LISTS.index(p.stem.lower())):
        folders = [part.lower() for part in path.parent.parts[-2:]]
        if folders[0] == "imagesets" and folders[-1] != "main":
            continue  # the lists of another task, such as Segmentation
        home = (
            path.parents[2 - folders.index("imagesets")] if "imagesets" in folders else path.parent
        )
        for line in read_lines(path):
            entry = PureWindowsPath(line)
            stem = entry.stem if is_picture(Path(line)) or entry.suffix == ".xml" else entry.name
            listed.setdefault(home, {})[stem] = split_named(path.stem)
    return listed


def _listed_split(listed: dict[Path, dict[str, str | None]], path: Path) -> str | None:
    return next((listed[home].get(path.stem) for home in path.parents if home in listed), None)


def _number(text: str | None) -> float:
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return math.nan


def _declared_size(root: ElementTree.Element) -> tuple[int, int] | None:
    width, height = (_number(root.findtext(f"size/{side}")) for side in ("width", "height"))
    return (int(width), int(height)) if 1 <= width < math.inf and 1 <= height < math.inf else None


def _box(element: ElementTree.Element) -> tuple[float, float, float, float]:
    tags = ("xmin", "ymin", "xmax", "ymax")
    x1, y1, x2, y2 = (_number(element.findtext(f"bndbox/{tag}")) for tag in tags)
    return x1, y1, x2, y2


def _is_difficult(element: ElementTree.Element) -> bool:
    return (element.findtext("difficult") or "").strip().lower() in ("1", "true")
