"""CSV with one box in each row: the TF tutorial's, Open Images', makesense.ai's or RetinaNet's.

A row with a picture and nothing else marks a negative.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from boxwright.core.errors import BoxwrightError, EncodingError, some
from boxwright.core.files import read_lines
from boxwright.data.collector import Collector
from boxwright.data.formats.csv_rows import (
    CORNER_AND_SIZE,
    CORNERS,
    HEADINGS,
    Row,
    holds_boxes,
    read_rows,
)
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target, plain
from boxwright.data.numbers import box_from, number
from boxwright.data.shapes import Shape, are_scores, around_points, from_corner
from boxwright.data.splits import split_named

LOSES = ("empty classes", "areas")


def label_files(source: Source) -> list[Path]:
    return list(filter(holds_boxes, source.ending(".csv", ".tsv")))


def read(source: Source, files: list[Path], into: Collector) -> None:
    in_a_split: set[str] = set()
    files = sorted(files, key=lambda path: source.split_of_file(path) is None)
    for path, rows in into.readable(files, lambda p: _rows(p, source, into), EncodingError):
        descriptions = _descriptions(source, path)
        by_picture: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
        for row in rows:
            row.cells["class"] = descriptions.get(row.cells["class"], row.cells["class"])
            by_picture[row.cells["picture"], split_named(row.cells.get("split", ""))].append(row)
        source.pictures.expect(name for name, _ in by_picture)
        of_file = source.split_of_file(path)
        for (name, split), own in by_picture.items():
            picture = source.pictures.locate(name, path, split := split or of_file)
            if split:
                in_a_split.add(picture)
            elif picture in in_a_split:
                continue  # the tutorial keeps the whole list beside its parts
            split = split or source.pictures.splits.of(picture, sure=True)
            index = into.add_picture(picture, _size(own, path), path, split, written=name)
            if index is not None:
                into.add(index, (_shape(r.cells, into.size(index)) for r in own if r.has_box))
    into.sort_classes()


def _rows(path: Path, source: Source, into: Collector) -> list[Row]:
    """Open Images lists millions of pictures, of which people download a few."""
    rows, is_there = [], cache(source.pictures.knows)
    missing: dict[str, None] = {}
    for row in read_rows(path):
        if row.size or is_there(row.cells["picture"]):
            rows.append(row)
        else:
            missing[row.cells["picture"]] = None
    if missing:
        advice = "if they lie elsewhere, say where with --images"
        into.report(path, f"the pictures {some(missing, 3)} are missing ({advice}); left out")
    extras = [row.cells for row in rows if row.cells.get("extra")]
    if not are_scores(number(cells["extra"]) for cells in extras):
        into.report(path, "the number that comes with each box is taken for its angle")
        for cells in extras:
            cells["angle"] = cells["extra"]
    return rows


def _descriptions(source: Source, path: Path) -> dict[str, str]:
    """Open Images names classes by codes such as /m/01yrx, and explains them in another file."""
    fiftyone = path.parent.parent.glob("metadata/classes.csv")
    lines = (read_lines(p) for p in (*source.root.glob("*class-descriptions*.csv"), *fiftyone))
    rows = (line.partition(",") for own in lines for line in own)
    return {code: name.strip('"') for code, _, name in rows if name}


def _size(rows: list[Row], path: Path) -> tuple[int, int] | None:
    if len(sizes := {row.size for row in rows if row.size}) > 1:
        raise BoxwrightError(
            f"{path}, line {rows[0].line}: {rows[0].cells['picture']} is given several sizes; "
            "width and height are the picture's, not a box's"
        )
    return sizes.pop() if sizes else None


def _shape(cells: dict[str, str], size: tuple[int, int]) -> Shape:
    angle = 0 if "x3" in cells else number(cells.get("angle") or "0")
    if "x3" in cells:
        box = around_points(*([number(cells.get(f"{a}{n}")) for n in "1234"] for a in "xy"))
    elif cells.keys() >= set(CORNERS):
        box = box_from([cells[key] for key in CORNERS], size)
    else:
        box = box_from([cells[key] for key in CORNER_AND_SIZE], size, from_corner)
    difficult, crowd = (
        cells.get(flag, "").lower() in ("1", "1.0", "true", "yes")
        for flag in ("difficult", "crowd")
    )
    return Shape(cells["class"], box, difficult, crowd, angle=angle)


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    def inert(text: str) -> str:
        return re.sub(r"^(?='*[=+@-])", "'", text)

    flags = [f for f in ("difficult", "crowd") if any(getattr(s, f).any() for s in target.names)]
    header = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"]
    for split, samples in target.splits.items():
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow([*header, *(HEADINGS[flag][-1] for flag in flags)])
        for sample in samples:
            start = [inert(str(target.names[sample])), sample.width, sample.height]
            rows = [
                [*start, inert(classes[label]), *map(plain, box)]
                + [int(getattr(sample, flag)[row]) for flag in flags]
                for row, (label, box) in enumerate(
                    zip(sample.classes, sample.boxes.tolist(), strict=True)
                )
            ]
            writer.writerows(rows or [start + [""] * (5 + len(flags))])
            target.add_picture(sample, "images")
        target.write(f"{split}_labels.csv" if split else "labels.csv", text.getvalue())
