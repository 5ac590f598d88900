"""Finding the picture that a label file speaks of."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.files import walk
from boxwright.core.images import is_picture
from boxwright.data.splits import split_named, split_of

_FOLDERS = ("images", "jpegimages")
_LEVELS_UP = 3


class PictureFinder:
    """Looks in `images` if given; else in the data's folder, then in picture folders near it."""

    def __init__(self, root: Path, files: list[Path] | None, images: Path | None) -> None:
        self._root, self._files, self._images = root, files, images

    def find(self, name: str, label_file: Path, split: str | None = None) -> Path | None:
        """The picture called `name`, whose folders and extension may be stale."""
        written = PureWindowsPath(name)  # reads both kinds of slash
        if self._images is None and Path(name).is_absolute() and Path(name).is_file():
            return Path(name)
        stem = (written.stem if is_picture(Path(name)) else written.name).casefold()
        found = self._inside.get(stem) or ([] if self._images else self._nearby.get(stem, []))
        if len(found) < 2:
            return found[0] if found else None

        def likeness(path: Path) -> tuple[int, ...]:
            folders = [part.casefold() for part in reversed(path.parent.parts)]
            return (
                _common(folders, [part.casefold() for part in reversed(written.parent.parts)]),
                split is not None and split_of(path.parent.parts) == split,
                len(set(path.parent.parts) & set(label_file.parent.parts)),
                path.name == written.name,
                path.parent == label_file.parent or path.parent.name.casefold() in _FOLDERS,
                -len(path.parts),
            )

        best = max(map(likeness, found))
        closest = [path for path in found if likeness(path) == best]
        if len(closest) > 1:
            raise BoxwrightError(
                f"{label_file}: {name} could be any of {some(closest)}; "
                "rename one, or say where the pictures are with --images"
            )
        return closest[0]

    def expected(self, name: str) -> Path:
        """Where to report a missing picture."""
        return (self._images or self._root) / PureWindowsPath(name).as_posix()

    def all(self) -> list[Path]:
        return [path for paths in self._inside.values() for path in paths]

    @cached_property
    def _inside(self) -> dict[str, list[Path]]:
        if self._images is None and self._files is not None:
            return _by_stem(self._files)
        return _by_stem(walk(self._images or self._root))

    @cached_property
    def _nearby(self) -> dict[str, list[Path]]:
        for parent in self._root.parents[:_LEVELS_UP]:
            folders = [
                parent / name
                for name in next(os.walk(parent), ("", [], []))[1]
                if name.casefold() in _FOLDERS
                or (parent == self._root.parent and split_named(name) and name.isalnum())
            ]
            if found := _by_stem(path for folder in folders for path in walk(folder)):
                return found
        return {}


def _by_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in filter(is_picture, files):
        found[path.stem.casefold()].append(path)
    return found


def _common(first: list[str], second: list[str]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))
