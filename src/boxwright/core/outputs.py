"""The kinds of file that Boxwright writes, and the guard that lets each replace only its like.

A kind is told by content, since a name says nothing of who wrote a file.
"""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import MAX_SMALL_BYTES, StrPath, mentions

MARK = "Drawn by Boxwright"
"""In each drawing's metadata."""

_START = 8192


class Kind(NamedTuple):
    name: str
    matches: Callable[[StrPath], bool]
    """Whether Boxwright wrote this file, as this kind."""
    streams: bool = False
    """Whether it can go to a pipe or a device."""


def check_output(path: Path, kind: Kind, inputs: Iterable[StrPath | None] = ()) -> Path:
    """Refuse unless `path` is free or holds earlier output of this kind, and is none of `inputs`.

    Returns where to write: a link is followed. Call it before the work, so that none is wasted.
    """
    if path.is_file():
        if any(given and Path(given).exists() and path.samefile(given) for given in inputs):
            raise BoxwrightError(f"{path}: is also an input; choose another place to write")
        # An empty text file is the label of a picture without objects.
        blank = path.stat().st_size == 0 and path.resolve().suffix.lower() != ".txt"
        if not (blank or kind.matches(path)):
            raise BoxwrightError(
                f"{path}: writing would replace this file, which is not {kind.name} that "
                "Boxwright wrote; choose another place, or move the file"
            )
    elif path.exists():
        if path.is_dir() or not kind.streams:
            raise BoxwrightError(f"{path}: is not a file, so cannot hold {kind.name}; name a file")
        return path
    check_folder(path.parent)
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be made, because a file is in the way."""
    if blocking := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise BoxwrightError(f"{blocking}: is a file, where a folder is needed; choose another")


def _start(path: StrPath) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path would double the cost)
        return file.read(_START)


def _starts(pattern: bytes) -> Callable[[StrPath], bool]:
    return lambda path: re.match(pattern, _start(path), re.S) is not None


def _has_keys(*choices: set[str]) -> Callable[[StrPath], bool]:
    """A JSON object with all the keys of one of `choices`."""

    def matches(path: StrPath) -> bool:
        start = _start(path)  # so that no large label file is parsed
        if not any(f'"{key}":'.encode() in start for keys in choices for key in keys):
            return False
        with Path(path).open("rb") as file:
            try:
                found = msgspec.json.decode(file.read(MAX_SMALL_BYTES), type=dict[str, msgspec.Raw])
            except (ValueError, msgspec.DecodeError, RecursionError):
                return False
        return any(keys <= found.keys() for keys in choices)

    return matches


def _page(title: bytes) -> Callable[[StrPath], bool]:
    return _starts(
        rb'<!doctype html>.{0,500}<link rel="icon" href="data:,">\s*<title>[^<]*: %b</title>'
        % title
    )


def _is_drawing(path: StrPath) -> bool:
    start = _start(path)
    if start[4:12] == b"ftypisom":  # a video's metadata follows its index, which may be long
        return mentions(Path(path), MARK.encode())
    return MARK.encode() in start


BOXES = Kind(
    "a list of boxes",
    _starts(
        rb'\{"image": "[^\n]*?", ("frame": \d+, "time": [^,]+, )?"width": \d+, "height": \d+, '
        rb'"detections": \[(\]|\{"box": \[[^]]*\], "label": "[^\n]*?", "score": )'
    ),
    streams=True,
)
SCORES = Kind(
    "a file of scores",
    _has_keys(
        {"ap", "voc_ap_11_point", "best_threshold", "per_class"},
        {"recall", "average_recall", "auc", "pictures"},
    ),
    streams=True,
)
SUMMARY = Kind(
    "a summary of a data set",
    _has_keys({"format", "negatives", "box_sides", "problems"}),
    streams=True,
)
REPORT = Kind("a report", _page(b"detection report"))
SHEET = Kind("a contact sheet", _page(b"labelled pictures"))
DRAWING = Kind("a drawing", _is_drawing)
MODEL = Kind("the description of a model", _has_keys({"format_version", "classes", "spec"}))
METRICS = Kind("a run's metrics", _starts(rb'\{"step":\d+,"epoch":[^,]+,"seconds":|\Z'))
