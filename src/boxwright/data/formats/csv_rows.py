"""The rows of a CSV label file, however its columns are named, ordered and parted."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import open_text, start_of
from boxwright.data.numbers import side

# Each column's headings, best first, in lower case and without punctuation.
HEADINGS = {
    "picture": ("filename", "imagename", "imagepath", "imageid", "image", "file", "path"),
    "class": ("class", "classname", "labelname", "label", "category", "name", "classid"),
    "x1": ("xmin", "x1", "bboxx"),
    "y1": ("ymin", "y1", "bboxy"),
    "x2": ("xmax", "x2"),
    "y2": ("ymax", "y2"),
    **{key: (key,) for key in ("x3", "y3", "x4", "y4", "split", "difficult")},
    "across": ("bboxwidth",),
    "down": ("bboxheight",),
    "angle": tuple(
        a + b for a in ("angle", "rotation", "theta") for b in ("", "deg", "degrees", "rad")
    ),
    "width": ("width", "imagewidth"),
    "height": ("height", "imageheight"),
    "crowd": ("isgroupof", "iscrowd"),
}
CORNERS = ("x1", "y1", "x2", "y2")
CORNER_AND_SIZE = ("x1", "y1", "across", "down")
_HEADING = re.compile(rb"(?<![a-z0-9])(x[_ -]?min|x1|bbox[_ -]?x)(?![a-z0-9])", re.I)
_PICTURE, _NUMBER, _WORD = r"[^\0]+\.[a-zA-Z]\w{2,3}", r"-?\d[\d.,eE+-]*", r"[^\W\d][^\0]*"
# Files without a header are known by a row, whose fields are here parted by a zero.
_BARE = {
    # RetinaNet's with one more number, which is a confidence or an angle
    ("picture", *CORNERS, "class", "extra"): rf"{_PICTURE}(\0{_NUMBER}){{4}}\0{_WORD}\0{_NUMBER}",
    ("picture", *CORNERS, "extra", "class"): rf"{_PICTURE}(\0{_NUMBER}){{5}}\0{_WORD}",
    ("picture", *CORNERS, "class"): rf"{_PICTURE}(\0{_NUMBER}){{4}}\0[^\0]+",  # RetinaNet
    ("class", *CORNER_AND_SIZE, "picture", "width", "height"): (  # makesense.ai's older export
        rf"[^\0]+(\0{_NUMBER}){{4}}\0{_PICTURE}(\0\d+){{2}}"
    ),
}
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    has_box: bool
    size: tuple[int, int] | None


class _Layout(NamedTuple):
    delimiter: str
    skipped: int
    """Rows up to and with the header."""
    header: list[str]
    columns: dict[str, int]


def holds_boxes(path: Path) -> bool:
    start = start_of(path, 1 << 15)
    lines = start.decode(errors="replace").splitlines()
    return bool(_HEADING.search(start[:4096])) or _bare_layout(lines) is not None


def read_rows(path: Path) -> Iterator[Row]:
    try:
        with open_text(path) as file:
            start = file.read(1 << 15).splitlines()
            layout = _headed_layout(start) or _bare_layout(start)
            if layout is None:
                raise BoxwrightError(
                    f"{path}: no row names the columns filename, class, xmin, ymin, xmax and ymax"
                )
            delimiter, skipped, header, columns = layout
            file.seek(0)
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            for fields in islice(reader, skipped, None):
                if not "".join(fields).strip() or fields == header:
                    continue
                place = f"{path}, line {reader.line_num}"
                if any(field.strip() for field in fields[len(header) :]):
                    raise BoxwrightError(
                        f"{place}: has {len(fields)} fields for {len(header)} columns"
                    )
                fields += [""] * (len(header) - len(fields))
                cells = {column: fields[index].strip() for column, index in columns.items()}
                yield _row(cells, reader.line_num, place)
    except csv.Error as error:
        raise BoxwrightError(f"{path}: not valid CSV: {error}") from None


def _ways_to_part(lines: list[str]) -> Iterator[tuple[str, int, list[str]]]:
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        yield from ((delimiter, count, fields) for count, fields in enumerate(reader, start=1))


def _headed_layout(lines: list[str]) -> _Layout | None:
    for delimiter, count, fields in _ways_to_part(lines[:_TITLE_ROWS]):
        headings = [re.sub(r"[\W_]", "", field).lower() for field in fields]
        columns = {
            column: headings.index(name)
            for column, names in HEADINGS.items()
            for name in reversed(names)
            if name in headings
        }
        if any(columns.keys() >= {"picture", "class", *box} for box in (CORNERS, CORNER_AND_SIZE)):
            return _Layout(delimiter, count, fields, columns)
    return None


def _bare_layout(lines: list[str]) -> _Layout | None:
    """Only where the first row names a picture: other headings could mean other things."""
    lines = [line for line in lines if re.search(r"\w", line)]
    if not lines or not re.search(r"\w\.[a-zA-Z]", lines[0]):
        return None
    for delimiter, _, fields in _ways_to_part(lines):
        row = "\0".join(field.strip() for field in fields).rstrip("\0")
        for columns, pattern in _BARE.items():
            if re.fullmatch(pattern, row):
                return _Layout(delimiter, 0, list(columns), {c: n for n, c in enumerate(columns)})
    return None


def _row(cells: dict[str, str], line: int, place: str) -> Row:
    # Spreadsheets would run a name such as =1+1, so writers put an apostrophe before it.
    for key in ("picture", "class"):
        if cells[key].startswith("'"):
            cells[key] = re.sub(r"^'(?='*[=+@-])", "", cells[key])
    has_box = any(map(cells.get, ("class", *CORNERS)))
    for column in ("picture", "class") if has_box else ("picture",):
        if not cells[column]:
            raise BoxwrightError(f"{place}: names no {column}")
    size = None
    if cells.get("width") and cells.get("height"):
        width, height = side(cells["width"]), side(cells["height"])
        if not (width.is_integer() and height.is_integer()):
            raise BoxwrightError(f"{place}: a picture cannot be {width:g}×{height:g} pixels")
        size = (int(width), int(height)) if min(width, height) > 0 else None
    return Row(line, cells, has_box, size)
