"""The many names of the three splits."""

import re
from collections.abc import Iterable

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


def split_named(name: str) -> str | None:
    """The split that a name such as `valid` or `instances_train2017` speaks of."""
    found = {_WORDS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in _WORDS}
    return found.pop() if len(found) == 1 else None


def split_of(names: Iterable[str]) -> str | None:
    """The split that the innermost of a path's parts speaks of."""
    return next(filter(None, map(split_named, reversed(list(names)))), None)
