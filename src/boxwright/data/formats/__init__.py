"""One module per label format. Each can recognise its files and read them; most can write."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from boxwright.data.collector import Collector
from boxwright.data.formats import coco, csv, cvat, labelme, tfrecord, voc, yolo
from boxwright.data.formats.source import Source
from boxwright.data.formats.target import Target


class Reader(Protocol):
    def label_files(self, source: Source) -> list[Path]: ...

    def read(self, source: Source, files: list[Path], into: Collector) -> None: ...


class Writer(Protocol):
    @property
    def LOSES(self) -> tuple[str, ...]: ...

    def write(
        self, target: Target, classes: Sequence[str], class_ids: Mapping[int | str, str]
    ) -> None: ...


_BOTH = {
    "coco": coco,
    "voc": voc,
    "yolo": yolo,
    "labelme": labelme,
    "csv": csv,
    "tfrecord": tfrecord,
}
READERS: dict[str, Reader] = {**_BOTH, "cvat": cvat}
WRITERS: dict[str, Writer] = {**_BOTH}
DERIVED = ("csv", "tfrecord")
"""Each is made from other label files and kept beside them, so is read only in their absence."""
