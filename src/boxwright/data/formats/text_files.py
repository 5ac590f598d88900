"""Telling the formats that lie in `.txt` files apart, by their rows."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from boxwright.core.files import start_of
from boxwright.data.numbers import unwrapped

_NUMBER = r"[-+]?[\d.][\d.eE+-]*+"
DOTA_ROW = re.compile(
    rf"(?P<corners>(?:{_NUMBER}\s++){{8}})(?P<name>\S.*?)(?:\s+(?P<difficult>[\d.]+))?"
)
_ROWS = {
    "keras": re.compile(rf".*\.[a-zA-Z]\w{{2,3}}(\s++({_NUMBER},){{4,5}}{_NUMBER})+(\s\S*)?"),
    # With a class that is a number, DOTA's row differs from a polygon's in having pixels first.
    "dota": re.compile(
        rf"({_NUMBER}\s++){{8}}(?!nan\b|inf\b)[^\W\d].*|(\d+(\.\d+)?\s++)(?!0?\.|[01]\b)"
        rf"({_NUMBER}\s++){{7}}\d+\s+[012]"
    ),
    "yolo": re.compile(rf"\W*+\d[\d.eE+]*+([ \t,;]++{_NUMBER}){{4,}}[\s,;]*+(#.*)?"),
}
_NAME_LISTS = ("classes.txt", "_classes.txt", "labels.txt", "_darknet.labels")
_SAMPLED = 50  # files that are looked at for a second format, once one has been found


def is_class_list(path: Path) -> bool:
    name = path.name.lower()
    is_named = name in _NAME_LISTS or name.endswith(".names")
    return is_named and path.is_file() and _format_of(path) is None  # labels.txt may hold boxes


def first_lines(path: Path) -> list[str]:
    text = start_of(path).decode(errors="ignore").lstrip("\ufeff")
    return [unwrapped(line).strip() for line in text.splitlines()]


def _format_of(path: Path) -> str | None:
    rows = (name for line in first_lines(path) for name in _ROWS if _ROWS[name].fullmatch(line))
    return next(rows, None)


class TextFiles:
    """There may be one for each picture, so no more of them are opened than it takes."""

    def __init__(self, files: list[Path]) -> None:
        self._files = [path for path in files if not is_class_list(path)]
        self._format = cache(_format_of)
        self._present: set[str | None] = set()
        seen: dict[str, int] = {}  # files with rows, by folder
        for path in self._files:
            folder = str(path)[: -len(path.name)]
            if seen.get(folder, 0) < _SAMPLED or path.name.startswith("_"):
                self._present.add(found := self._format(path))
                seen[folder] = seen.get(folder, 0) + bool(found)

    def has_rows(self, path: Path, name: str) -> bool:
        return self._format(path) == name

    def with_rows(self, name: str) -> Iterator[Path]:
        return (path for path in self._files if name in self._present and self.has_rows(path, name))

    def label_files(self, name: str) -> list[Path]:
        """All of them, since an empty one is a label too, led by one with this format's rows."""
        first = next(self.with_rows(name), None)
        return [first, *(path for path in self._files if path is not first)] if first else []
