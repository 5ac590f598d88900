"""Finding a picture's entry in a file of boxes, which may have been written in another folder."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, product
from pathlib import Path, PureWindowsPath
from typing import Generic, TypeVar

from boxwright.core.images import exists
from boxwright.data.splits import split_of

T = TypeVar("T")


class ByPictureName(Generic[T]):
    """Looks things up by a picture's path. `home` is the folder of the file that lists them."""

    def __init__(self, items: Iterable[tuple[str, T]], home: Path) -> None:
        self._home, self._by_stem = home, defaultdict(list)
        for name, item in items:
            path = PureWindowsPath(name)  # reads both kinds of slash
            self._by_stem[path.stem].append((path, item))

    def get(self, name: str) -> T | None:
        """The item for this picture; of several, the first given."""
        return next(iter(self.matches(name).values()), None)

    def matches(self, name: str) -> dict[str, T]:
        """Of the paths that can mean this picture, those that end most like it."""
        path = PureWindowsPath(name)

        def likeness(pair: tuple[PureWindowsPath, T]) -> list[bool]:
            return [a == b for a, b in zip(pair[0].parts[::-1], path.parts[::-1], strict=False)]

        namesakes = sorted(self._by_stem.get(path.stem, ()), key=likeness, reverse=True)
        for _, alike in groupby(namesakes, likeness):
            found: dict[str, T] = {}
            for other, item in alike:
                if _can_be_one(Path(path.as_posix()), Path(other.as_posix()), self._home):
                    found.setdefault(other.as_posix(), item)
            if found:
                return found
        return {}


def _can_be_one(first: Path, second: Path, home: Path) -> bool:
    """Whether two paths with one stem can mean one picture.

    Where both lead to files, the bytes decide. Otherwise the pictures are taken to have moved,
    unless the folders' names say that they are different ones.
    """
    if first == second:
        return True
    files = [[p for p in (path, home / path) if exists(str(p))] for path in (first, second)]
    if all(files):
        return _any_equal(*files)
    # Folders from the innermost, and the first place where the two differ.
    folders = [[p for p in path.parent.parts[::-1] if p != ".."] for path in (first, second)]
    fork = next((n for n, (a, b) in enumerate(zip(*folders, strict=False)) if a != b), None)
    if fork is None:
        return True
    splits = [split_of(own[: fork + 2][::-1]) for own in folders]
    if all(splits) and splits[0] != splits[1]:
        return False
    for here, lost, names in ((files[0], second, folders[1]), (files[1], first, folders[0])):
        for parent in here[0].absolute().parents[fork + 1 :][:1] if here else ():
            if (parent / names[fork]).is_dir():  # as cam1 lies beside cam2
                twin = parent.joinpath(*names[fork::-1], lost.name)
                return exists(str(twin)) and _any_equal(here, [twin])
    return True


def _any_equal(these: list[Path], those: list[Path]) -> bool:
    pairs = product(these, those)
    return any(a.samefile(b) or filecmp.cmp(a, b, shallow=False) for a, b in pairs)
