"""Pascal VOC: one XML file per picture, with splits in `ImageSets/Main` or in folder names.

Coordinates are taken as written, as labelling tools and converters do.
"""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from boxwright.core.files import MAX_SMALL_BYTES, read_lines, start_of
from boxwright.core.images import is_picture
from boxwright.data.class_names import legible
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target, plain, refuse_in_xml
from boxwright.data.formats.xml_files import read_xml
from boxwright.data.numbers import box_from, number, side
from boxwright.data.shapes import Shape, around_points, from_centre
from boxwright.data.splits import split_named

LOSES = ("crowd flags", "empty classes", "areas")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NO_BNDBOX: Sequence[Element | None] = (None,)
_LISTS = ("trainval", "train", "valid", "val", "test")  # a later list overrules an earlier one


def label_files(source: Source) -> list[Path]:
    files = source.ending(".xml")
    first = next((p for p in files if re.search(rb"<annotation\b", start_of(p), re.I)), None)
    return [first, *(path for path in files if path is not first)] if first else []


def read(source: Source, files: list[Path], into: Collector) -> None:
    listed = _read_lists(source)
    source.expect_own(files)
    for path, root in into.readable(files, _parse):
        if root.tag != "annotation":
            into.report(path, f"is <{root.tag}>, not a VOC <annotation>; left out")
            continue
        split = _listed_split(listed, path) or source.split_by_folder(path)
        name, folder, full = (_text(root, tag) for tag in ("filename", "folder", "path"))
        paths = [full, f"{folder}/{name}"] if folder else [full]
        picture = source.pictures.locate_own(path, split, name, paths)
        size = side(root.findtext("size/width")), side(root.findtext("size/height"))
        index = into.add_picture(picture, size, path, split or source.split_of_pair(path, picture))
        if index is not None:
            objects = (own for own in root.iterfind("object") if own.findtext("deleted") != "1")
            # Some converters put all the boxes of a class into one object.
            boxes = ((own, box) for own in objects for box in own.findall("bndbox") or _NO_BNDBOX)
            into.add(index, (_shape(own, box, into.size(index)) for own, box in boxes))

    into.sort_classes()
    into.report_unlabelled(source.root, source.picture_files())


def _parse(path: Path) -> Element:
    root = read_xml(path, MAX_SMALL_BYTES)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    for element in root.findall("object"):
        legible(_text(element, "name"), path)
    return root


def _text(element: Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _shape(element: Element, upright: Element | None, size: tuple[int, int]) -> Shape:
    name, difficult = _text(element, "name"), _text(element, "difficult").lower() in ("1", "true")
    turned = element.find("robndbox")
    if turned is not None and turned.findtext("cx"):  # roLabelImg's, in radians
        x, y, width, height, turn = (
            number(turned.findtext(tag)) for tag in ("cx", "cy", "w", "h", "angle")
        )
        return Shape(name, from_centre(x, y, width, height), difficult, turn=turn)
    if upright is not None and upright.findtext("xmin"):
        box = box_from([upright.findtext(tag) for tag in _CORNERS], size)
        given = (own.findtext(tag) for own in (upright, element) for tag in ("angle", "rotation"))
        if angle := next(filter(None, given), None):
            return Shape(name, box, difficult, angle=number(angle))
    else:  # a polygon or a mask, whose tags are x, x1 or xmin, as the tool has it
        outlines = [own for own in element if own.tag in ("polygon", "segm", "bndbox", "robndbox")]
        tags = [tag for outline in outlines for tag in outline.iter()]
        xs, ys = (
            [number(t.text) for t in tags if re.fullmatch(rf"{a}(\d*|min|max|_\w+)", t.tag)]
            for a in "xy"
        )
        box = around_points(xs, ys)
    return Shape(name, box, difficult, turn=math.radians(_degrees(element)))


def _degrees(element: Element) -> float:
    """CVAT keeps a box's turn among its attributes: as elements in VOC, as text in LabelMe XML."""
    if (attributes := element.find("attributes")) is None:
        return 0
    pairs = [own.strip().split("=", 1) for own in (attributes.text or "").split(",") if "=" in own]
    pairs += [[_text(own, "name"), _text(own, "value")] for own in attributes]
    degrees = number(dict(pairs).get("rotation"))
    return degrees if math.isfinite(degrees) else 0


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
            for key in (stem, f"{entry.parent.name}/{stem}"):
                listed.setdefault(home, {})[key] = split_named(path.stem)
    return listed


def _listed_split(listed: dict[Path, dict[str, str | None]], path: Path) -> str | None:
    own = next((listed[home] for home in path.parents if home in listed), {})
    return own.get(f"{path.parent.name}/{path.stem}") or own.get(path.stem)


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    refuse_in_xml(classes)

    def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, value in children.items():
            ElementTree.SubElement(element, name).text = str(value)
        return element

    for sample, name in target.names.items():
        root = ElementTree.Element("annotation")
        add(root, "filename").text = str(name)
        add(root, "size", width=sample.width, height=sample.height, depth=3)
        for label, box, hard in zip(
            sample.classes, sample.boxes.tolist(), sample.difficult, strict=True
        ):
            found = add(
                root,
                "object",
                name=classes[label],
                pose="Unspecified",
                truncated=0,
                difficult=int(hard),
            )
            add(found, "bndbox", **dict(zip(_CORNERS, map(plain, box), strict=True)))
        ElementTree.indent(root)
        target.write(f"Annotations/{name.stem}.xml", ElementTree.tostring(root, "unicode") + "\n")
        target.add_picture(sample, "JPEGImages")
    for split, samples in target.splits.items():
        if split:
            stems = "".join(f"{target.names[sample].stem}\n" for sample in samples)
            target.write(f"ImageSets/Main/{split}.txt", stems)
