"""One module per label format. Each has `label_files` to recognise it, and `read`."""

from pathlib import Path
from typing import Protocol

from boxwright.data.collector import Collector
from boxwright.data.formats import coco, csv, voc, yolo
from boxwright.data.formats.source import Source


class Format(Protocol):
    def label_files(self, source: Source) -> list[Path]: ...

    def read(self, source: Source, files: list[Path], into: Collector) -> None: ...


FORMATS: dict[str, Format] = {"coco": coco, "voc": voc, "yolo": yolo, "csv": csv}
DERIVED = ("csv",)
"""Made from other label files and kept beside them, so read only where those are absent."""
