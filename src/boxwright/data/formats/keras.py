"""YOLO Keras, as in Roboflow's `_annotations.txt`.

A line is a picture, then x1,y1,x2,y2,class for each of its boxes, in pixels.
"""

import re
from pathlib import Path

from boxwright.core.errors import EncodingError
from boxwright.core.files import read_text
from boxwright.data.collector import Collector
from boxwright.data.formats.class_lists import class_name, listed_names
from boxwright.data.formats.source import Source
from boxwright.data.numbers import number
from boxwright.data.shapes import Shape

_FIRST_BOX = re.compile(r"\s(?=-?[\d.]+,\S*,)")  # a picture's name may hold spaces


def label_files(source: Source) -> list[Path]:
    return list(source.text_files.with_rows("keras"))


def read(source: Source, files: list[Path], into: Collector) -> None:
    classes = listed_names(source)
    into.declare(classes.values())
    into.class_ids.update(classes.items())
    for path, text in into.readable(files, read_text, EncodingError):
        lines = {
            line_number: [*_FIRST_BOX.split(line.strip(), maxsplit=1), ""]
            for line_number, line in enumerate(text.splitlines(), start=1)
            if line.strip()
        }
        places = source.place([line[0].strip() for line in lines.values()], path)
        for (line_number, line), (file, split) in zip(lines.items(), places, strict=True):
            place = f"{path}, line {line_number}"
            if (index := into.add_picture(file, None, path, split, written=line[0])) is None:
                continue
            for box in line[1].split():
                values = list(map(number, box.split(",")))
                has_score = len(values) == 6 and values[4].is_integer() and 0 < values[5] <= 1
                if len(values) == 5 or has_score:
                    x1, y1, x2, y2, label = values[:5]
                    into.add(index, [Shape(class_name(label, classes, place), (x1, y1, x2, y2))])
                else:
                    into.lose(index, place, f"expected x1,y1,x2,y2,class, found {box[:60]!r}")
    if not classes:
        into.sort_classes()
