"""The many names of the three splits, and which folders stand for them."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

SPLITS = ("train", "val", "test")
_WORDS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
ROLE = re.compile(
    "jpeg|png|images?|imgs?|pictures?|pics?|photos?|annotations?|annots?|anns?|labels?"
    "|xmls?|txts?|jsons?|datasets?|data|sets?|splits?|yolo|voc"
)
"""Words that say what kind of files a folder holds, and not which."""


def split_named(name: str) -> str | None:
    """The split that a name such as `valid` or `instances_train2017` speaks of."""
    found = {_WORDS[word] for word in _words(name) if word in _WORDS}
    return found.pop() if len(found) == 1 else None


def split_of(names: Iterable[str]) -> str | None:
    """The split that the innermost of a path's parts speaks of. `FolderSplits` knows better."""
    return next(filter(None, map(split_named, reversed(list(names)))), None)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def other_words(name: str) -> list[str]:
    """What a name says besides a split and a kind of file: `tube` in `test_tube_images`."""
    return [word for word in _words(name) if word not in _WORDS and ROLE.sub("", word)]


class FolderSplits:
    """The split of each folder under a root. A class may be called `train` or `test_tube` too."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._in_a_split = bool(split_named(root.name)) and not other_words(root.name)
        self._judged, self._rivals = cache(self._judge), cache(self._find_rivals)

    def of(self, file: Path | str, *, sure: bool = False) -> str | None:
        """With `sure`, a folder counts only if one for another split, named alike, is beside it."""
        split, is_sure = self._judged(str(file).rpartition(os.sep)[0])
        return split if is_sure or not sure else None

    def _judge(self, name: str) -> tuple[str | None, bool]:
        if not (folder := Path(name)).is_relative_to(self._root):
            return None, False
        levels = (folder, *folder.parents)[: len(folder.parts) - len(self._root.parts)]
        named = [level for level in reversed(levels) if split_named(level.name)]
        for level in named:
            if other_words(level.name) in map(other_words, self._rivals(level)):
                return split_named(level.name), True
        plain = [level for level in named if not other_words(level.name)]
        if named and self._rivals(named[0]) and not (self._in_a_split and self._is_class(named[0])):
            return split_named(named[0].name), False
        # A lone folder: inside another split's, `train` and `test_tube` are classes.
        outer = [] if self._in_a_split else (plain[:1] or named[-1:])
        chosen = [*outer, *(level for level in plain if not self._is_class(level))]
        return (split_named(chosen[-1].name) if chosen else None), False

    def _is_class(self, level: Path) -> bool:
        return level.name.lower() == "train" or bool(other_words(level.name))

    def _find_rivals(self, level: Path) -> list[str]:
        """The folders beside this one that name another split."""
        beside = next(os.walk(level.parent), ("", [], []))[1]
        return [name for name in beside if split_named(name) not in (None, split_named(level.name))]
