"""DOTA: one text file per picture. A line is four corners in pixels, a class, and a difficulty."""

import re
from pathlib import Path

from boxwright.core.files import MAX_SMALL_BYTES, read_text
from boxwright.data.collector import Collector
from boxwright.data.formats.source import Source
from boxwright.data.formats.text_files import DOTA_ROW
from boxwright.data.numbers import number
from boxwright.data.shapes import Shape, around_points

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?):", re.I)


def label_files(source: Source) -> list[Path]:
    return source.text_files.label_files("dota")


def is_stray(source: Source) -> bool:
    return not any(map(source.has_picture, source.text_files.with_rows("dota")))


def read(source: Source, files: list[Path], into: Collector) -> None:
    source.expect_own(files)
    files = [p for p in files if source.has_picture(p) or source.text_files.has_rows(p, "dota")]
    for path, text in into.readable(files, lambda path: read_text(path, MAX_SMALL_BYTES)):
        picture = source.pictures.locate_own(path, source.split_by_folder(path), "")
        split = source.split_of_pair(path, picture)
        if (index := into.add_picture(picture, None, path, split)) is None:
            continue
        for line_number, line in enumerate(map(str.strip, text.splitlines()), start=1):
            if row := DOTA_ROW.fullmatch(line):
                values = list(map(number, row["corners"].split()))
                box = around_points(values[::2], values[1::2])
                into.add(index, [Shape(row["name"], box, row["difficult"] in ("1", "2"))])
            elif line and not _HEADER.match(line):
                reason = f"expected 8 numbers and a class, found {line[:60]!r}"
                into.lose(index, f"{path}, line {line_number}", reason)
    into.sort_classes()
    into.report_unlabelled(source.root, source.picture_files())
