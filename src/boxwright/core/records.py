"""The JSON Lines that `detect` and `propose` write, and finding a picture's line by its name."""

import codecs
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Generic, TypeVar

import msgspec

from boxwright.core.errors import BoxwrightError

T = TypeVar("T")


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


class ByPictureName(Generic[T]):
    """Looks things up by a picture's path, which may have been written from another folder."""

    def __init__(self, items: Iterable[tuple[str, T]]) -> None:
        self._by_stem = defaultdict(list)
        for name, item in items:
            path = PureWindowsPath(name)  # reads both kinds of slash
            self._by_stem[path.stem].append((path.parts[::-1], item))

    def get(self, name: str) -> T | None:
        """The item whose path ends most like `name`; of several, the first given."""
        path = PureWindowsPath(name)
        if path.stem not in self._by_stem:
            return None
        return max(
            self._by_stem[path.stem],
            key=lambda pair: [a == b for a, b in zip(pair[0], path.parts[::-1], strict=False)],
        )[1]
