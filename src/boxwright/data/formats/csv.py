"""CSV with one box in each row: the TF tutorial's columns, or Open Images'.

A row with a picture and nothing else marks a negative.
"""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import read_lines, read_text
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source, number, start_of
from boxwright.data.formats.target import Target, plain
from boxwright.data.splits import split_named

LOSES = ("empty classes", "areas")
# Each column's headings, best first, in lower case and without punctuation.
_HEADINGS = {
    "picture": ("filename", "imagename", "imagepath", "imageid", "image", "file", "path"),
    "class": ("class", "classname", "labelname", "label", "category", "name"),
    "x1": ("xmin", "x1"),
    "y1": ("ymin", "y1"),
    "x2": ("xmax", "x2"),
    "y2": ("ymax", "y2"),
    "width": ("width", "imagewidth"),
    "height": ("height", "imageheight"),
    "split": ("split",),
    "difficult": ("difficult",),
    "crowd": ("isgroupof", "iscrowd"),
}
_CORNERS = ("x1", "y1", "x2", "y2")
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30
_MOST_SHARE = 1.5  # where no coordinate of a file is larger, they are shares of the picture


class _Row(NamedTuple):
    line: int
    cells: dict[str, str]
    box: tuple[float, ...] | None
    size: tuple[int, int] | None


def label_files(source: Source) -> list[Path]:
    def names_corners(path: Path) -> bool:
        return bool(re.search(rb"(?<![a-z0-9])(x[_ -]?min|x1)(?![a-z0-9])", start_of(path), re.I))

    return list(filter(names_corners, source.ending(".csv", ".tsv")))


def read(source: Source, files: list[Path], into: Collector) -> None:
    splits = {path: source.split_of_file(path) for path in files}
    in_a_split: set[str] = set()
    descriptions = _descriptions(source)
    for path in sorted(files, key=lambda path: splits[path] is None):
        rows = list(_rows(path))
        shares = not any(abs(value) > _MOST_SHARE for row in rows for value in row.box or ())
        by_picture: dict[tuple[str, str | None], list[_Row]] = {}
        for row in rows:
            split = split_named(row.cells.get("split", "")) or splits[path]
            by_picture.setdefault((row.cells["picture"], split), []).append(row)
        for row in rows:
            row.cells["class"] = descriptions.get(row.cells["class"], row.cells["class"])
        for (name, split), own in by_picture.items():
            picture = source.pictures.locate(name, path, split)
            if split:
                in_a_split.add(picture)
            elif picture in in_a_split:
                continue  # the tutorial keeps the whole list beside its parts
            _add(picture, split, own, shares, path, into)
    into.sort_classes()


def _descriptions(source: Source) -> dict[str, str]:
    """Open Images names classes by codes such as /m/01yrx, and explains them in another file."""
    names: dict[str, str] = {}
    for path in source.root.glob("*class-descriptions*.csv"):
        rows = (line.partition(",") for line in read_lines(path))
        names |= {code: name.strip('"') for code, _, name in rows if name}
    return names


def _add(
    picture: str, split: str | None, rows: list[_Row], shares: bool, path: Path, into: Collector
) -> None:
    if len(sizes := {row.size for row in rows if row.size}) > 1:
        raise BoxwrightError(
            f"{path}, line {rows[0].line}: {Path(picture).name} is given several sizes; "
            "width and height are the picture's, not a box's"
        )
    if (
        index := into.add_picture(
            picture, sizes.pop() if sizes else None, path, split, written=rows[0].cells["picture"]
        )
    ) is None:
        return
    across, down = into.size(index) if shares else (1, 1)
    for _, cells, box, _ in rows:
        if box:
            difficult, crowd = (
                cells.get(flag, "").lower() in ("1", "1.0", "true", "yes")
                for flag in ("difficult", "crowd")
            )
            corners = (box[0] * across, box[1] * down, box[2] * across, box[3] * down)
            into.add_box(index, cells["class"], corners, difficult=difficult, crowd=crowd)


def _rows(path: Path) -> Iterator[_Row]:
    text = read_text(path)
    try:
        delimiter, skipped, header = _header(text, path)
        columns = _columns(header)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for fields in islice(reader, skipped, None):
            if not "".join(fields).strip() or fields == header:
                continue
            place = f"{path}, line {reader.line_num}"
            if any(field.strip() for field in fields[len(header) :]):
                raise BoxwrightError(f"{place}: has {len(fields)} fields for {len(header)} columns")
            fields += [""] * (len(header) - len(fields))
            cells = {column: fields[index].strip() for column, index in columns.items()}
            yield _row(cells, reader.line_num, delimiter, place)
    except csv.Error as error:
        raise BoxwrightError(f"{path}: not valid CSV: {error}") from None


def _header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The delimiter, the number of rows up to and with the header, and the header."""
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text[:20_000]), delimiter=delimiter, skipinitialspace=True)
        for count, fields in enumerate(islice(reader, _TITLE_ROWS), start=1):
            if _columns(fields).keys() >= {"picture", "class", *_CORNERS}:
                if "x3" in (field.strip().lower() for field in fields):
                    raise BoxwrightError(f"{path}: has four corners for each box, not xmin to ymax")
                return delimiter, count, fields
    raise BoxwrightError(
        f"{path}: no row names the columns filename, class, xmin, ymin, xmax and ymax"
    )


def _columns(header: list[str]) -> dict[str, int]:
    headings = [re.sub(r"[\W_]", "", field).lower() for field in header]
    return {
        column: headings.index(name)
        for column, names in _HEADINGS.items()
        for name in reversed(names)
        if name in headings
    }


def _row(cells: dict[str, str], line: int, delimiter: str, place: str) -> _Row:
    def value(column: str) -> float:
        text = cells[column]
        if delimiter == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise BoxwrightError(f"{place}: the comma in {text} may mark thousands or decimals")
        return number(text)

    # Spreadsheets would run a name such as =1+1, so writers put an apostrophe before it.
    cells |= {key: re.sub(r"^'(?='*[=+@-])", "", cells[key]) for key in ("picture", "class")}
    has_box = any(cells[column] for column in ("class", *_CORNERS))
    for column in ("picture", "class") if has_box else ("picture",):
        if not cells[column]:
            raise BoxwrightError(f"{place}: names no {column}")
    size = None
    if cells.get("width") and cells.get("height"):
        width, height = value("width"), value("height")
        if not (width.is_integer() and height.is_integer()):
            raise BoxwrightError(f"{place}: a picture cannot be {width:g}×{height:g} pixels")
        size = (int(width), int(height)) if min(width, height) > 0 else None
    return _Row(line, cells, tuple(map(value, _CORNERS)) if has_box else None, size)


def write(target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]) -> None:
    def inert(text: str) -> str:
        return re.sub(r"^(?='*[=+@-])", "'", text)

    flags = [f for f in ("difficult", "crowd") if any(getattr(s, f).any() for s in target.names)]
    header = ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"]
    for split, samples in target.splits.items():
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow([*header, *(_HEADINGS[flag][-1] for flag in flags)])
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
