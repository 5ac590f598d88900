"""Matching classes by name."""

from collections.abc import Iterable, Sequence


def match_classes(names: Iterable[str], known: Sequence[str]) -> dict[str, int]:
    """The position in `known` of each name that has one: the same text, else in another case."""
    exact = {name: index for index, name in enumerate(known)}
    folded = {name.casefold(): index for name, index in exact.items()}
    found = {name: exact.get(name, folded.get(name.casefold())) for name in names}
    return {name: index for name, index in found.items() if index is not None}
