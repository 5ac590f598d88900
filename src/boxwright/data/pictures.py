"""Finding the picture that a label file speaks of. Paths are text here, which is far quicker."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.images import SUFFIXES, exists
from boxwright.core.inputs import walk_names
from boxwright.data.splits import split_named, split_of

_FOLDERS = ("images", "jpegimages")
_LEVELS_UP = 3


class PictureFinder:
    """Looks in `images` if given; else in the data's folder, then in picture folders near it."""

    def __init__(self, root: Path, files: list[str] | None, images: Path | None) -> None:
        self._root, self._files, self._images = root, files, images
        self._home = os.path.join(images or root, "")  # noqa: PTH118
        self._folder_split = cache(self._split_by_name)

    def find(
        self, name: str, label_file: Path, split: str | None = None, *, guessed: bool = False
    ) -> str | None:
        """The picture called `name`, whose folders and extension may be stale, or `guessed`."""
        absolute = name[:1] in "/\\" or name[1:2] == ":"
        if absolute and self._images is None and exists(name):
            return name
        stem, _ = _stem(name)
        found = self._inside.get(stem) or ([] if self._images else self._nearby.get(stem, []))
        if found and split and (own := self._split_of(label_file)):
            # A namesake in another split's folder is another picture.
            found = [path for path in found if self._split_of(path) in (None, own)]
        if len(found) < 2:
            return found[0] if found else None
        written = PureWindowsPath(name)  # reads both kinds of slash

        def likeness(candidate: str) -> tuple[int, ...]:
            path = Path(candidate)
            folders = [part.casefold() for part in reversed(path.parent.parts)]
            return (
                _common(folders, [part.casefold() for part in reversed(written.parent.parts)]),
                split is not None and split_of(path.parent.parts) == split,
                len(set(path.parent.parts) & set(label_file.parent.parts)),
                path.name == written.name and not guessed,
                path.parent == label_file.parent or path.parent.name.casefold() in _FOLDERS,
                -len(path.parts),
            )

        ranks = list(map(likeness, found))
        closest = [path for path, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
        if len(closest) > 1:
            raise BoxwrightError(
                f"{label_file}: {name} could be any of {some(closest)}; "
                "rename one, or say where the pictures are with --images"
            )
        return closest[0]

    def locate(self, name: str, label_file: Path, split: str | None = None) -> str:
        """The picture, or else where to report it missing."""
        return self.find(name, label_file, split) or self._home + name.replace("\\", "/").lstrip(
            "/"
        )

    def all(self) -> list[str]:
        return [path for paths in self._inside.values() for path in paths]

    def _split_of(self, path: Path | str) -> str | None:
        return self._folder_split(os.fspath(path).rpartition(os.sep)[0])

    def _split_by_name(self, folder: str) -> str | None:
        inside = Path(folder).is_relative_to(self._root)
        return split_of(Path(folder).relative_to(self._root).parts) if inside else None

    @cached_property
    def _inside(self) -> dict[str, list[str]]:
        if self._images is None and self._files is not None:
            return _by_stem(self._files)
        return _by_stem(walk_names(self._images or self._root))

    @cached_property
    def _nearby(self) -> dict[str, list[str]]:
        for parent in self._root.parents[:_LEVELS_UP]:
            folders = [
                parent / name
                for name in next(os.walk(parent), ("", [], []))[1]
                if name.casefold() in _FOLDERS
                or (parent == self._root.parent and split_named(name) and name.isalnum())
            ]
            if found := _by_stem(path for folder in folders for path in walk_names(folder)):
                return found
        return {}


def _stem(path: str) -> tuple[str, bool]:
    """The name in a form that survives macOS and Windows, and whether it is a picture's."""
    name = unicodedata.normalize("NFC", path.replace("\\", "/").rpartition("/")[2]).casefold()
    stem, dot, suffix = name.rpartition(".")
    return (stem, True) if dot + suffix in SUFFIXES else (name, False)


def _by_stem(files: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in files:
        stem, is_picture = _stem(path)
        if is_picture:
            found[stem].append(path)
    return found


def _common(first: list[str], second: list[str]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))
