"""The one rule for when two names mean the same class."""

import unicodedata
from collections.abc import Iterable, Sequence

COCO_NAME_OF_VOC = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
"""VOC's other 14 classes have the same names in COCO."""


def class_key(name: str) -> str:
    """Names with one key are one class: letter case and spacing do not count.

    A single letter keeps its case, which is the whole point where letters are the classes.
    """
    bare = "".join(unicodedata.normalize("NFC", name).split())
    return bare if len(bare) == 1 else bare.casefold()


def match_classes(names: Iterable[str], known: Sequence[str]) -> dict[str, int]:
    """The position in `known` of each name that has one. The very same text is preferred."""
    exact = {name: index for index, name in enumerate(known)}
    alike = {class_key(name): index for name, index in exact.items()}
    found = {name: exact.get(name, alike.get(class_key(name))) for name in names}
    return {name: index for name, index in found.items() if index is not None}


def joined_classes(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """`first`, then those of `second` that it lacks."""
    shared = match_classes(second, first)
    return [*first, *(name for name in second if name not in shared)]
