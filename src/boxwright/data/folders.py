"""Whether a folder of pictures is the one that a label means. Folders are tuples of names here."""

import re
from collections.abc import Iterable
from functools import cache

from boxwright.data.splits import ROLE, other_words, split_named

Folder = tuple[str, ...]


@cache
def parts_of(folder: str) -> Folder:
    """With either kind of slash, and in lower case."""
    return tuple(part for part in re.split(r"[/\\]", folder.casefold()) if part.strip("."))


def subject(folder: Folder) -> Folder:
    """What a folder is about, which its partner shares: `EvalImages` and `eval_labels`."""
    return tuple(filter(None, (re.sub(r"[\W_]", "", ROLE.sub("", part)) for part in folder)))


def is_particular(name: str) -> bool:
    """Whether the name says more than a kind of file and a split, as `cam1` does."""
    return bool(other_words(name)) or (bool(subject((name,))) and not split_named(name))


def shared_tail(first: Folder, second: Folder) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


def are_numbered_apart(first: Iterable[str], second: Iterable[str]) -> bool:
    """Whether one has a name such as `cam1` where the other has `cam2`."""
    ours, theirs = set(first), set(second)
    series = [{re.sub(r"\d+", "0", name) for name in own} for own in (ours - theirs, theirs - ours)]
    return bool(series[0] & series[1])
