"""One module per label format. Each can recognise its files and read them; most can write."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from boxwright.data.collector import Collector
from boxwright.data.formats import (
    coco,
    createml,
    csv,
    cvat,
    datumaro,
    dota,
    keras,
    label_studio,
    labelme,
    tfrecord,
    via,
    voc,
    yolo,
)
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
    "label-studio": label_studio,
    "csv": csv,
    "tfrecord": tfrecord,
}
_READ_ONLY = {
    "cvat": cvat,
    "datumaro": datumaro,
    "createml": createml,
    "via": via,
    "dota": dota,
    "keras": keras,
}
READERS: dict[str, Reader] = {**_BOTH, **_READ_ONLY}
WRITERS: dict[str, Writer] = {**_BOTH}
DERIVED = ("csv", "keras", "tfrecord")
"""Each is made from other label files and kept beside them, so is read only in their absence."""
DOUBTS: dict[str, Callable[[Source], bool]] = {
    "yolo": yolo.is_stray,
    "dota": dota.is_stray,
    "labelme": labelme.is_stray,
}
"""Whether a format's files only resemble labels. Such a format gives way to any other."""
IN_SHARES = ("yolo", "label-studio", "tfrecord")
"""These hold shares of the picture. The others should hold pixels, and are checked for that."""


def format_named(name: str) -> str:
    """A format's name as it is listed here, from any spelling."""
    bare = "".join(filter(str.isalpha, name.lower()))
    return next((known for known in READERS if known.replace("-", "") == bare), name)
