"""The JSON Lines that `detect` and `propose` write."""

import codecs
from pathlib import Path

import msgspec

from boxwright.core.errors import BoxwrightError


class Entry(msgspec.Struct, gc=False):
    box: tuple[float, float, float, float]
    label: str
    score: float


class Record(msgspec.Struct):
    image: str
    detections: list[Entry]
    width: int | None = None
    height: int | None = None


def parse_record(line: bytes, path: Path, number: int) -> Record:
    try:
        return msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=Record)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BoxwrightError(f"{path}, line {number}: not a line of boxes: {error}") from None
