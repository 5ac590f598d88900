"""Pascal VOC: one XML file per picture, with splits in `ImageSets/Main` or in folder names.

Coordinates are taken as written, as labelling tools and converters do.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import MAX_SMALL_BYTES, read_lines
from boxwright.core.images import SUFFIXES, is_picture
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source, number, read_xml, start_of
from boxwright.data.formats.target import Target, plain
from boxwright.data.splits import split_named

LOSES = ("crowd flags", "empty classes", "areas")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_LISTS = ("trainval", "train", "valid", "val", "test")  # a later list overrules an earlier one


def label_files(source: Source) -> list[Path]:
    files = source.ending(".xml")
    return (
        files if any(re.search(rb"<annotation\b", start_of(path), re.I) for path in files) else []
    )


def read(source: Source, files: list[Path], into: Collector) -> None:
    listed = _read_lists(source)
    for path in files:
        root = read_xml(path, MAX_SMALL_BYTES)
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()
        if root.tag != "annotation":
            into.report(path, f"is <{root.tag}>, not a VOC <annotation>; left out")
            continue
        split = _listed_split(listed, path) or source.split_by_folder(path)
        # The XML file's own name comes first: <filename> goes stale when both are renamed.
        written = (root.findtext("filename") or "").strip() or f"{path.stem}.jpg"
        own = path.stem + (PureWindowsPath(written).suffix or ".jpg")
        picture = source.pictures.find(own, path, split)
        picture = picture or source.pictures.locate(written, path, split)
        size = number(root.findtext("size/width")), number(root.findtext("size/height"))
        if (index := into.add_picture(picture, size, path, split)) is None:
            continue
        for element in root.iterfind("object"):
            x1, y1, x2, y2 = (number(element.findtext(f"bndbox/{tag}")) for tag in _CORNERS)
            difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
            name = (element.findtext("name") or "").strip()
            into.add_box(index, name, (x1, y1, x2, y2), difficult=difficult)

    into.sort_classes()
    into.report_unlabelled(source.root, source.ending(*SUFFIXES))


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
    if unfit := [name for name in classes if re.search("[\x00-\x1f\ufffe\uffff]", name)]:
        raise BoxwrightError(f"XML cannot hold the class {unfit[0]!r}; --rename it")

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
